/*
 * notices.h: learns from inotify which files have changed. A batch over hundreds of shards then
 * needs one system call, not one for each.
 */
#ifndef DAEMON_NOTICES_H
#define DAEMON_NOTICES_H

#include <stdatomic.h>

#include "daemon/base/list.h"
#include "daemon/base/table.h"

struct notice {
    _Atomic uint64_t count; /* rises with every change that has been caught up with; never 0 */

    /*
     * Openings since the watch began that are not closed yet. A write is reported only when it has
     * ended, so `count` says nothing while there are any.
     */
    atomic_uint openings;

    int watch;
    unsigned refs;
    struct table_node node;
    struct list link;
};

/* NULL if the system has no more watches to give. */
struct notice *notice_for_blocking(int fd);
/* Accepts NULL. */
void notice_unref_blocking(struct notice *notice);
/* Afterwards, the counts include every change made before the call. It never waits for a disk. */
void notices_catch_up(void);

#endif
