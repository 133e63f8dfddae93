/*
 * shard.h: one file, whatever names it has, shared by all threads.
 *
 * A reference keeps the shard. An opener also keeps its descriptor, of which there may be too few
 * for all. An unused shard keeps its facts, index included, until the least recent make room.
 */
#ifndef DAEMON_SHARD_H
#define DAEMON_SHARD_H

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/base/loop.h"
#include "daemon/base/table.h"
#include "daemon/store/facts.h"
#include "daemon/store/mapping.h"
#include "daemon/store/root.h"
#include "daemon/store/scan.h"

struct identity {
    uint64_t filesystem; /* its type */
    uint64_t device;
    uint64_t inode;
    uint64_t birth; /* inode numbers are reused; 0 where the filesystem does not say */
};

/* Names a file in the cache. */
uint64_t identity_key(const struct identity *identity);

struct usage {
    uint64_t last_request; /* so that a batch counts as one read of each file */
    uint64_t reads;
    uint64_t records_read;
    uint64_t bytes_read;
    uint64_t appends;
    uint64_t records_appended;
};

struct shard {
    /* Loops read these on every request, so they are written only when they change. */
    _Atomic uint64_t content_id; /* that of the facts */
    _Atomic uint64_t serial;     /* likewise */
    struct warmth warmth;
    atomic_bool is_writing; /* what lies past facts.stamp.size is ours, and not yet durable */

    /* Constant. */
    struct identity identity;
    bool is_remote; /* on NFS, FUSE or the like, where even fstat may wait */

    /* Guarded by the registry's lock; `fd` is constant for an opener. */
    struct table_node node;
    struct list recent;
    struct list unused;
    unsigned refs;
    unsigned openers;
    int fd;
    char *name; /* the latest that it was opened by */

    /* Held by the one thread that compares the file with the facts. Loops never take it. */
    pthread_mutex_t examining;
    /* Held from the start of a commit to its end; before `examining`. */
    pthread_mutex_t committing;
    unsigned claims;
    rec_journal *journal; /* while it is claimed, or has a write that is not settled */
    bool is_name_durable;
    bool is_ours;       /* this process created it */
    atomic_bool is_new; /* and has stored nothing in it yet */
    bool is_discarded;  /* so its journal is of no more use */

    pthread_mutex_t lock; /* guards this group; never held across I/O */
    struct facts facts;
    rec_index *trusted_index; /* while facts.doubtful: the index from before the rewrite */
    struct mapping *mapping;

    struct usage usage;
    struct list index_waiters;
    bool is_scanning; /* `scan_task` is queued or running, and owns the two scans */
    struct task scan_task;
    struct scan indexing;
    struct scan verifying;
    uint64_t counted_size; /* what the running scan has added to the progress as still to do */
    uint64_t foreign_size; /* the size that another program's latest growth gave it */
    uint64_t confirm_after_ns;

    /* Held while the index is being saved. */
    pthread_mutex_t saving;
    uint64_t saved_content_id;
    uint64_t saved_count;
    struct stamp saved_stamp;
    bool is_saved_whole;

    _Atomic uint64_t audited_ns; /* its index counts as sound for what was looked up before this */
};

/*
 * The caller gets a reference, and is an opener. The facts may be missing or out of date: see
 * examine.h.
 */
rec_status shard_open_blocking(const char *name, enum purpose purpose, struct shard **shard,
                               rec_error *err);
/*
 * Makes the holder of a reference an opener, by the name `by` or, if that is NULL, by the latest
 * name. REC_STALE if the file has lost it.
 */
rec_status shard_reopen_blocking(struct shard *shard, const char *by, rec_error *err);
/* Whether the name still leads to the shard. It costs far less than opening, and sets `about`. */
bool shard_has_name_blocking(const struct shard *shard, const char *name, struct stat *about);
void shard_close_blocking(struct shard *shard);
void shard_ref(struct shard *shard);
void shard_unref_blocking(struct shard *shard);

void shard_copy_facts(struct shard *shard, struct facts *copy);
/* Call it with the lock held, after changing the facts. */
void shard_publish(struct shard *shard);
/* A new reference to a mapping of at least `size` bytes, or NULL. */
struct mapping *shard_map_blocking(struct shard *shard, uint64_t size);
/* Call it after another program's change, or our first: a mapping may still show an overlay's lower
 * file. */
void shard_forget_mapping(struct shard *shard);
/* Notes that the payload at `offset`, in the given content, was found damaged or sound. */
void shard_note_payload(struct shard *shard, uint64_t content_id, uint64_t offset, bool is_damaged);
void shard_add_usage(struct shard *shard, const struct usage *usage);

/* Visits up to `limit` shards, the most recently opened first, each with its lock held. */
void shards_visit(size_t limit, void (*visit)(const struct shard *, void *), void *context);
void shards_fini(void);

#endif
