#include "daemon/base/account.h"

#include <inttypes.h>

#include "daemon/base/buf.h"

static rec_status take(void *context, size_t size, rec_error *err)
{
    struct account *account = context;
    /* The other half is for the job's input and output: a retry would not help. */
    uint64_t most = budget_size() / 2;
    if (size > most - account->held)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "decoding this needs over %" PRIu64
                        " bytes, which is half of --memory; read it with format=raw",
                        most);
    if (!budget_take(size))
        return rec_fail(err, REC_BUSY, REC_NO_OFFSET,
                        "other requests hold all the memory that --memory allows; retry shortly");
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
