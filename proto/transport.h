/*
 * transport.h: a client's socket, where every wait has a deadline and nothing raises a signal.
 *
 * Functions that return an int give 0 or an errno value: ETIMEDOUT once the deadline has passed,
 * and ECONNRESET if the peer has closed.
 */
#ifndef PROTO_TRANSPORT_H
#define PROTO_TRANSPORT_H

#include "proto/address.h"

/* The deadline that is `ms` from now, on the monotonic clock. */
uint64_t transport_deadline(uint64_t ms);

/* Tries each address in turn. */
int transport_connect(const struct address *addresses, size_t count, uint64_t deadline, int *fd);
/* Sends all of `parts`, and uses them up. On failure, at least the last byte is unsent. */
int transport_send(int fd, struct iovec *parts, size_t count, uint64_t deadline);
/* Receives at least one byte. */
int transport_receive(int fd, void *into, size_t capacity, uint64_t deadline, size_t *done);
/* Whether the peer has neither closed nor sent anything. */
bool transport_is_quiet(int fd);

#endif
