/* fetch.h: copies records out of files and verifies the copies. */
#ifndef DAEMON_FETCH_H
#define DAEMON_FETCH_H

#include "daemon/base/timeline.h"
#include "daemon/store/fetch/extent.h"

struct fetch {
    struct extent *extents;
    size_t count;
    struct timeline *timeline; /* or NULL */
    size_t done;               /* extents before this one are read and sound; start with 0 */
    size_t first_failed;       /* afterwards: `count` if none did */
    rec_error error;           /* of the first that failed */

    struct task task;
    void (*finish)(struct fetch *fetch);
    struct extent **order;
    atomic_size_t parts_left;
};

/* On a loop: reads what is in the page cache. Returns whether that was all, and all is sound. */
bool fetch_cached(struct fetch *fetch);
/*
 * Reads the rest in the pools, and calls `finish` from one of them. It alone reports failures, so
 * whatever fails on a loop is read a second time.
 */
void fetch_start(struct fetch *fetch, void (*finish)(struct fetch *));

/* For fetch_inflated.c: the extents of one compressed file are a part that runs on its own. */
void fetch_inflated(struct fetch *fetch, struct extent **extents, size_t count);
void fetch_fail(struct fetch *fetch, struct extent *extent, const rec_error *error);
/* Copies the result of the extent before, if it is for the same record. */
bool fetch_repeats(struct extent **extents, size_t place);
void fetch_end_part(struct fetch *fetch);
/* Rises when the calling thread has to wait for the disk. */
long fetch_blocks_read(void);

#endif
