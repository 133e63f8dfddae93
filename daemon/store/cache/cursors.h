/*
 * cursors.h: inflaters parked inside compressed files. With one, a client that reads in order
 * inflates each byte once.
 */
#ifndef DAEMON_CURSORS_H
#define DAEMON_CURSORS_H

#include "daemon/store/cache/checkpoints.h"
#include "daemon/store/facts.h"

struct cursor;

/* The parked cursor that is nearest before `offset`, or else one at the stream's start. */
struct cursor *cursor_take(const struct facts *facts, uint64_t offset);
/* How much it would have to inflate and throw away to get to `offset`. */
uint64_t cursor_distance(const struct cursor *cursor, uint64_t offset);
/*
 * Reads from the stream, by way of a checkpoint if `points` has a nearer one. On failure too, `got`
 * is set. REC_STALE means a damaged checkpoint.
 */
rec_status cursor_read_blocking(struct cursor *cursor, int fd, struct checkpoints *points,
                                uint64_t offset, struct iovec into, uint64_t *got, rec_error *err);
void cursor_park(struct cursor *cursor);
void cursors_forget(uint64_t content_id);

#endif
