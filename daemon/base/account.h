/* account.h: charges the working memory of one job in librecord to the budget. */
#ifndef DAEMON_ACCOUNT_H
#define DAEMON_ACCOUNT_H

#include "record_decode.h"

struct account {
    rec_budget budget; /* to pass to the library */
    uint64_t held;
    uint64_t besides; /* what else the job holds, such as its input and its output */
};

/* `account` must stay in place. */
void account_init(struct account *account);
/* Explains why the job cannot have `more`. Nobody is told to retry what would not fit even alone.
 */
rec_status account_refuse(const struct account *account, uint64_t more, rec_error *err);

#endif
