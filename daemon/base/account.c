#include "daemon/base/account.h"

#include <inttypes.h>

#include "daemon/base/budget.h"

static rec_status fail_too_large(rec_error *err)
{
    return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                    "this reply needs more memory than the %" PRIu64
                    " bytes of --memory can spare; ask for less, or use recordctl on the file",
                    budget_size());
}

rec_status account_refuse(const struct account *account, uint64_t more, rec_error *err)
{
    if (account->held + account->besides + more > budget_size())
        return fail_too_large(err);
    return budget_fail_busy(err);
}

static rec_status take(void *context, size_t size, rec_error *err)
{
    struct account *account = context;
    /* The other half is for the job's input and output. */
    if (size > budget_size() / 2 - account->held)
        return fail_too_large(err);
    if (!budget_take(size))
        return account_refuse(account, size, err);
    account->held += size;
    return REC_OK;
}

static void give(void *context, size_t size)
{
    struct account *account = context;
    account->held -= size;
    budget_give(size);
}

void account_init(struct account *account)
{
    *account = (struct account){.budget = {take, give, account}};
}
