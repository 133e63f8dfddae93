/*
 * cursors.h: readers parked inside compressed files. With one, a client that reads in order
 * inflates each byte once.
 */
#ifndef DAEMON_CURSORS_H
#define DAEMON_CURSORS_H

#include "daemon/store/facts.h"

struct cursor;

/* The parked cursor that is nearest before `offset`, or else a new one. */
rec_status cursor_take(int fd, const struct facts *facts, uint64_t offset, struct cursor **cursor,
                       rec_error *err);
/* Like rec_reader_read(), for a record of any size. */
rec_status cursor_read_blocking(struct cursor *cursor, uint64_t offset, rec_record *record,
                                rec_error *err);
/* Accepts NULL. */
void cursor_park(struct cursor *cursor);
void cursors_forget(uint64_t content_id);
void cursors_fini(void);

#endif
