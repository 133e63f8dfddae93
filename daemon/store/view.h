/*
 * view.h: an unchanging picture of a file, so that reading takes no lock.
 *
 * A view may be out of date. Read through it, and then ask view_currency(): checking afterwards
 * also catches a change made during the read.
 */
#ifndef DAEMON_VIEW_H
#define DAEMON_VIEW_H

#include "daemon/store/indexer.h"
#include "daemon/store/mapping.h"

struct view {
    /* A batch over many shards touches these for every record, so they lie together. */
    struct shard *shard;
    struct mapping *mapping;   /* of a plain file, or NULL */
    struct unpacked *unpacked; /* of a compressed one, or NULL */
    struct notice *notice;     /* or NULL */
    _Atomic uint64_t noticed;  /* notice->count when the view was last found current */
    bool is_open;              /* it is an opener of the shard; else each use has to be one */
    struct facts facts;

    char *name;
    bool is_in_dataset;
    atomic_uint refs;
    struct task release;
};

/* Zero it, and set the first group of fields. */
struct opening {
    const char *name; /* empty for the only file */
    struct goal goal;
    bool is_in_dataset;
    void (*done)(struct opening *opening); /* called later, in a pool */

    struct view *view; /* a new reference; or NULL, with the error in waiter.error */
    struct index_waiter waiter;

    struct task task;
    unsigned attempts;
};

/* At most `max_open` views keep their file open, and data sets have at most `max_shards` in all. */
void views_init(size_t max_open, size_t max_shards);
/* From any thread: looks the name up, examines the file, and waits for the index. */
void view_start_opening(struct opening *opening);

struct view *view_ref(struct view *view);
/* From any thread. Accepts NULL. */
void view_unref(struct view *view);

/* For any system call on the file. */
static inline bool view_needs_pool(const struct view *view)
{
    return !view->is_open || view->shard->is_remote;
}

/* Between these, view->shard->fd is open. */
rec_status view_begin_use_blocking(const struct view *view, rec_error *err);
void view_end_use_blocking(const struct view *view);

enum currency {
    VIEW_CURRENT,
    VIEW_CHANGED,
    VIEW_UNKNOWN /* only on a loop, and only if view_needs_pool() */
};

/* Whether the file is still as the view shows it. With a notice, call notices_catch_up() first. */
enum currency view_currency(struct view *view);
/* Makes the next view_currency() look at the file itself. */
void view_distrust_notice(struct view *view);
/* Whether the name, too, still leads to the file as the view shows it. */
bool view_is_named_blocking(const struct view *view);
/*
 * Checks the index, which may be mapped from a damaged cache, unless that was done since
 * `since_ns`. If it is damaged, the view is no longer current.
 */
bool view_has_sound_index_blocking(const struct view *view, uint64_t since_ns);

#endif
