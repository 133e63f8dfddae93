/* append.h: one request to append, as it passes from a loop to a commit and back. */
#ifndef DAEMON_APPEND_H
#define DAEMON_APPEND_H

#include "daemon/base/loop.h"
#include "record.h"

struct append {
    const char *name;      /* may be empty, for the only file */
    const uint8_t *frames; /* verified */
    size_t size;
    uint32_t count;
    uint64_t expect_offset; /* or REC_NO_OFFSET */
    void (*done)(struct append *append);

    rec_error error; /* its status is REC_OK once the records are durable */
    uint64_t offset;
    uint64_t index;
    uint64_t generation;

    struct task task; /* task.link also holds its place in a queue or a group */
    struct loop *home;
};

#define APPEND_OF(node) CONTAINER_OF(node, struct append, task.link)

#endif
