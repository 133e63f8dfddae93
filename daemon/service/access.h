/* access.h: tokens, and what each allows. */
#ifndef DAEMON_ACCESS_H
#define DAEMON_ACCESS_H

#include "record.h"

enum access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_WRITE
};

/* Reads lines "read TOKEN" and "write TOKEN". Until then, everyone has full access. */
rec_status access_load(const char *path, rec_error *err);
void access_fini(void);
bool access_needs_token(void);
/* Takes the same time however much of `token` is right. */
enum access access_of(const char *token, size_t size);

#endif
