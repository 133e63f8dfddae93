/* access.h: tokens, and what each allows. Any thread may ask, also while they are replaced. */
#ifndef DAEMON_ACCESS_H
#define DAEMON_ACCESS_H

#include "record.h"

enum access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_WRITE
};

/* What a connection keeps of the token that it showed. */
struct pass {
    uint64_t token_id; /* 0 for no known token */
    uint64_t edition;  /* of the tokens, when `access` was looked up */
    enum access access;
};

/*
 * Replaces the tokens with the file's lines "read TOKEN" and "write TOKEN"; a failure changes
 * nothing. Until the first success, everyone has full access. One thread at a time may call it.
 */
rec_status access_load_blocking(const char *path, rec_error *err);
void access_fini(void);
bool access_needs_token(void);

/* These take the same time however much of `token` is right. */
enum access access_of(const char *token, size_t size);
struct pass access_pass_for(const char *token, size_t size);
/* What the pass's token allows now. It costs one load, unless the tokens were replaced. */
enum access access_of_pass(struct pass *pass);

#endif
