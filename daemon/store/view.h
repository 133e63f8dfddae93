/*
 * view.h: a loop's own, unchanging picture of a file, so that reading takes no lock.
 *
 * A view may be out of date. Read through it, and then ask view_is_current(): checking afterwards
 * also catches a change made during the read.
 */
#ifndef DAEMON_VIEW_H
#define DAEMON_VIEW_H

#include "daemon/store/shard.h"

struct view {
    char *key;  /* the name asked for, which may be empty */
    char *name; /* the file's name */
    struct shard *shard;
    struct facts facts;
    struct mapping *mapping; /* or NULL */
    bool is_open;            /* it is an opener of the shard; else each read has to be one */
    bool needs_pool;         /* even to read cached bytes, or to see whether it is current */
    struct usage usage;      /* not yet added to the shard's */

    unsigned refs;
    uint64_t opened_ms;
    uint64_t used_ms;
    uint64_t probed_ms; /* when a read last asked whether its bytes are cached */
    struct table_node node;
    struct list recent; /* linked while it is in the cache */
    struct task release;
};

/* At most `max_open` views keep their file open. */
void views_init(size_t max_open);
/* On each loop. */
void views_start(void);
void views_stop(void);
/* Whether no view_open() of this loop is under way. */
bool views_idle(void);
/* Adds this loop's counts to the shards'. */
void views_flush_usage(void);

/* A new reference to the cached view, if `name` was looked up within the last second; or NULL. */
struct view *view_cached(const char *name);
/*
 * Looks `name` up and examines the file, in a pool; waits for the index to reach `goal`; and later
 * calls `done` on this loop, with a new reference or with an error.
 */
typedef void view_callback(void *context, struct view *view, const rec_error *error);
void view_open(const char *name, struct goal goal, view_callback *done, void *context);

struct view *view_ref(struct view *view);
/* Accepts NULL. */
void view_unref(struct view *view);
/* Whether the file is still as the view shows it. On a loop, only unless `needs_pool`. */
bool view_is_current(const struct view *view);

#endif
