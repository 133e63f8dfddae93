/*
 * unpacked.h: random access to one compressed content. One pass in the background makes an inflated
 * copy if the cache has room for it, and checkpoints if not.
 */
#ifndef DAEMON_UNPACKED_H
#define DAEMON_UNPACKED_H

#include "daemon/store/cache/checkpoints.h"
#include "daemon/store/cache/copy.h"
#include "daemon/store/shard.h"

/* Asks that the pass reach `end_offset` of the stream that `facts` describe. */
struct unpack_waiter {
    const struct facts *facts;
    uint64_t end_offset;
    struct task task; /* posted to POOL_INFLATE then, or if the pass has ended short of it */
};

struct unpacked {
    struct copy copy;
    struct checkpoints points;
    _Atomic uint64_t explored; /* the checkpoints, however few, are all in place up to here */
    _Atomic uint64_t retry_copy_ns;
    atomic_bool is_distrusted; /* a read has found the cache damaged */

    /* Guarded by the lock of unpacked.c. */
    uint64_t content_id;
    struct table_node node;
    unsigned refs;
    struct list waiters;
    bool is_passing; /* `task` is queued or running, and owns the rest */
    uint64_t file_size;
    uint64_t stream_size;
    bool ends_cleanly;
    uint64_t counted_size; /* what the pass has added to the progress as still to do */

    struct shard *shard;
    rec_codec codec;
    struct task task;
    bool is_loaded;
    bool is_copying;
    struct prefix prefix;
    rec_file *file;
    rec_inflater *inflater;
    uint8_t resume[64]; /* a checkpoint at the clean end, which spares keeping the inflater */
    size_t resume_size;
};

/* A new reference. It touches no file yet. The caller keeps a reference to the shard as long. */
struct unpacked *unpacked_for(struct shard *shard, const struct facts *facts);
/* Accepts NULL. */
void unpacked_unref_blocking(struct unpacked *unpacked);
bool unpacked_reaches(const struct unpacked *unpacked, uint64_t end_offset);
void unpacked_await(struct unpacked *unpacked, struct unpack_waiter *waiter,
                    void (*run)(struct task *));
/* For a read that has had to inflate: now and then, sees whether a copy would fit by now. */
void unpacked_retry_copy(struct unpacked *unpacked);
/* Deletes what the cache has of a content that is gone. */
void unpacked_forget_blocking(uint64_t content_id);

#endif
