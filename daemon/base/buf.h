/*
 * buf.h: byte buffers whose size a client decides. They count against the memory budget, and a loop
 * reuses them while it is busy, since fresh pages cost more than filling them.
 */
#ifndef DAEMON_BUF_H
#define DAEMON_BUF_H

#include "daemon/base/budget.h"
#include "record.h"

/* A zeroed one is empty. */
struct buf {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void bufs_init(uint64_t budget_bytes);
/* On each loop. */
void bufs_start(void);
void bufs_stop(void);

/* Makes room for `capacity` bytes in all. REC_BUSY if the budget is spent for now. */
rec_status buf_reserve(struct buf *buf, size_t capacity, rec_error *err);
/* The same for an empty buffer, whatever the budget says: see budget_overdraw(). */
void buf_insist(struct buf *buf, size_t capacity);
/* Makes room for `more` bytes after the content, growing in proportion, up to about `limit`. */
rec_status buf_grow(struct buf *buf, size_t more, size_t limit, rec_error *err);
void buf_fini(struct buf *buf);

/* For a request's memory that is not in a buffer. Adds `bytes` to *held, for budget_give(). */
rec_status bufs_hold(uint64_t *held, uint64_t bytes, rec_error *err);

static inline struct buf buf_take(struct buf *from)
{
    struct buf taken = *from;
    *from = (struct buf){0};
    return taken;
}

#endif
