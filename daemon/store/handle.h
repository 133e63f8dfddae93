/*
 * handle.h: a loop's hold on a file or a data set, and the loop's cache of them by name.
 *
 * A name can come to mean other files without any change to the old ones, so a handle is renewed
 * in the background as it ages, and is not used once it is too old.
 */
#ifndef DAEMON_HANDLE_H
#define DAEMON_HANDLE_H

#include "daemon/store/dataset/dataset.h"

/* What a request names. */
struct source {
    const char *name; /* a file, which may be empty for the only one; or a spec */
    bool is_dataset;
    bool accepts_partial;
    uint64_t snapshot;
};

struct handle {
    /* One of these two is set. */
    struct view *view;
    struct dataset *dataset;
    struct usage *usage; /* for each file, once it is cached; not yet added to the shards' */

    struct source source;
    char *key;
    size_t key_size;
    struct slot *slot;
    unsigned refs;
    bool is_renewing;
    uint64_t checked_ms;
    uint64_t renew_after_ms; /* counted from checked_ms */
    uint64_t used_ms;
    uint64_t cold_until_ms; /* until then, its indexes are looked at in a pool */
    struct table_node node;
    struct list recent; /* linked while it is in the cache */
};

/* What handle_open() must find, beyond the state of things at the time of the call. */
struct demand {
    struct goal goal;           /* for a file */
    struct manifest *presented; /* for a snapshot: a client's list of it, or NULL */
    bool is_recheck; /* of a data set: only the shards that it has, and not their names */
    bool pins;       /* the snapshot is to be remembered */
};

/* Each loop keeps at most its share of `max_cached`. */
void handles_init(size_t max_cached);
/* On each loop. */
void handles_start(void);
void handles_stop(void);
/* Whether no opening of this loop is under way. */
bool handles_idle(void);
/* Adds this loop's counts to the shards'. */
void handles_flush_usage(void);

/* A new reference to the cached handle, or NULL. */
struct handle *handle_cached(const struct source *source);
/*
 * Calls `done` later, on this loop, with a new reference; or with an error, and perhaps the name of
 * the shard that it is about.
 */
typedef void handle_callback(void *context, struct handle *handle, const rec_error *error,
                             const char *shard_name);
void handle_open(const struct source *source, const struct demand *demand, handle_callback *done,
                 void *context);

/* Accepts NULL. */
void handle_unref(struct handle *handle);

#endif
