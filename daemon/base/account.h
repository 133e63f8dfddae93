/* account.h: charges the working memory of one job in librecord to the budget. */
#ifndef DAEMON_ACCOUNT_H
#define DAEMON_ACCOUNT_H

#include "record_decode.h"

struct account {
    rec_budget budget; /* to pass to the library */
    uint64_t held;
};

/* `account` must stay in place. */
void account_init(struct account *account);

#endif
