/* build.h: opens all the shards of a data set, a few at a time, and checks them. */
#ifndef DAEMON_BUILD_H
#define DAEMON_BUILD_H

#include "daemon/store/dataset/dataset.h"

/* Zero it, and set the first group of fields. */
struct build {
    const char *spec;
    bool accepts_partial;
    uint64_t snapshot;          /* or 0 for the data set as it is now */
    struct manifest *presented; /* the list behind it, if a client has sent one */
    struct dataset *previous;   /* to take unchanged shards from, or NULL */
    bool is_recheck;            /* take the names from `previous` too, and do not look them up */
    void (*done)(struct build *build); /* called later, in a pool */

    struct dataset *dataset; /* a new reference, perhaps to `previous`; NULL on failure */
    uint64_t survey_ms;      /* what listing and comparing the shards took */
    rec_error error;
    char *shard_name; /* that the error is about, or NULL; the caller frees it */

    struct task task;
    struct manifest *pinned; /* NULL unless the snapshot's list is known */
    char *folder;
    size_t count;
    char **names;
    struct view **views;
    uint64_t *sizes;
    pthread_mutex_t lock; /* guards the rest */
    size_t next;
    size_t failed; /* the first place that has failed, or `count` */
    unsigned workers;
};

void build_start(struct build *build);

#endif
