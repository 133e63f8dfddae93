/* listener.h: the listening sockets. Loop 0 accepts, and hands connections to the loops in turn. */
#ifndef DAEMON_LISTENER_H
#define DAEMON_LISTENER_H

#include "proto/address.h"

enum protocol {
    PROTOCOL_HTTP,
    PROTOCOL_BINARY
};

#define MAX_LISTENERS 32

/* Binds every address that `text` stands for. Without `may_be_public`, only local ones. */
rec_status listener_add(enum protocol protocol, const char *text, bool may_be_public,
                        rec_error *err);
/* Whether listener_add() would accept the address. It binds nothing. */
rec_status listener_check(enum protocol protocol, const char *text, bool may_be_public,
                          rec_error *err);
/* Takes over a socket that listens already. Adding its address later does nothing. */
rec_status listener_inherit(enum protocol protocol, int fd, bool may_be_public, rec_error *err);
bool listener_exists(enum protocol protocol);
/* The address of listener `number`, with the port that it got; NULL past the last. */
const struct address *listener_address(unsigned number, enum protocol *protocol);

/* NULL unless it is a Unix socket. */
const char *listener_unix_path(const struct address *address);

/* On loop 0. Past `max_connections`, new clients are turned away. */
void listeners_start(unsigned max_connections);
void listeners_stop(void);
/* Closes the sockets of listeners that never started. */
void listeners_abandon(void);

#endif
