/* indexer.h: builds each shard's index once, in slices, so that files take turns. */
#ifndef DAEMON_INDEXER_H
#define DAEMON_INDEXER_H

#include "daemon/store/shard.h"

struct index_waiter {
    struct goal goal;
    /* Called once, on any thread but a loop, perhaps before indexer_await() returns. */
    void (*done)(struct index_waiter *waiter);

    rec_status status;
    struct facts facts; /* on success; the owner finishes them */
    rec_error error;    /* on failure */

    struct list link;
    uint64_t serial;
};

/*
 * Waits for facts that reach the goal and are no older than the shard's are now. The caller keeps
 * a reference to the examined shard meanwhile. A scan that has begun goes on to the file's end.
 */
void indexer_await(struct shard *shard, struct index_waiter *waiter);
/* Starts the scan, if one is needed, without waiting for it. From any thread. */
void indexer_begin(struct shard *shard);
/* Ends all scans soon; their waiters, and later ones, get REC_BUSY. */
void indexer_stop(void);
bool indexer_is_stopping(void);
/* For any work in slices: makes the caller an opener of the shard, unless all is stopping. */
rec_status indexer_begin_slice_blocking(struct shard *shard, rec_error *err);

#endif
