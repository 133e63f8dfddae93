/* slot.h: the latest data set for one spec, shared by the loops. One build at a time serves all. */
#ifndef DAEMON_SLOT_H
#define DAEMON_SLOT_H

#include "daemon/store/dataset/dataset.h"

struct slot;
struct source;

struct slot_waiter {
    uint64_t since_ns;          /* the check must have begun since then, by uv_hrtime() */
    struct manifest *presented; /* or NULL */
    bool is_recheck;
    bool pins;
    /* Called once, on any thread, perhaps before slot_await() returns. */
    void (*done)(struct slot_waiter *waiter);

    struct dataset *dataset; /* a new reference, or NULL */
    uint64_t checked_ms;     /* when the check began */
    uint64_t survey_ms;      /* what the least check takes */
    rec_error error;
    char *shard_name; /* that the error is about, or NULL; the owner frees it */

    struct list link;
};

/* These three never block. */
struct slot *slot_for(const void *key, size_t key_size, const struct source *source);
/* Accepts NULL. */
void slot_unref(struct slot *slot);
void slot_await(struct slot *slot, struct slot_waiter *waiter);

#endif
