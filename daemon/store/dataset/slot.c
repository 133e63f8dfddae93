#include "daemon/store/dataset/slot.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/util.h"
#include "daemon/store/dataset/build.h"
#include "daemon/store/handle.h"

struct slot {
    void *key;
    char *spec;
    bool accepts_partial;
    uint64_t snapshot;

    /* Guarded by slots.lock. */
    struct table_node node;
    unsigned refs;
    struct dataset *latest;
    uint64_t checked_ns;
    uint64_t survey_ms;
    struct list waiting;
    bool is_building;

    /* Owned by the build. */
    struct build build;
    struct list served;
    uint64_t started_ns;
};

static struct {
    pthread_mutex_t lock;
    struct table by_key;
} slots = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct slot *slot_for(const void *key, size_t key_size, const struct source *source)
{
    pthread_mutex_lock(&slots.lock);
    struct table_node *node = table_find(&slots.by_key, key, key_size);
    struct slot *slot = node ? CONTAINER_OF(node, struct slot, node) : must_zalloc(sizeof *slot);
    if (!node) {
        slot->key = memcpy(must_zalloc(key_size), key, key_size);
        slot->spec = must_strdup(source->name);
        slot->accepts_partial = source->accepts_partial;
        slot->snapshot = source->snapshot;
        list_init(&slot->waiting);
        list_init(&slot->served);
        table_insert(&slots.by_key, &slot->node, slot->key, key_size);
    }
    slot->refs++;
    pthread_mutex_unlock(&slots.lock);
    return slot;
}

void slot_unref(struct slot *slot)
{
    if (!slot)
        return;
    pthread_mutex_lock(&slots.lock);
    bool is_last = --slot->refs == 0;
    if (is_last)
        table_remove(&slots.by_key, &slot->node);
    pthread_mutex_unlock(&slots.lock);
    if (!is_last)
        return;
    dataset_unref(slot->latest);
    free(slot->key);
    free(slot->spec);
    free(slot);
}

static void built(struct build *build);

/* Called with the lock held. It serves all who wait now; the waiters keep the slot. */
static void start_build(struct slot *slot)
{
    list_splice(&slot->served, &slot->waiting);
    slot->is_building = true;
    slot->started_ns = uv_hrtime();
    slot->build = (struct build){.spec = slot->spec,
                                 .accepts_partial = slot->accepts_partial,
                                 .snapshot = slot->snapshot,
                                 .previous = slot->latest,
                                 .is_recheck = slot->checked_ns,
                                 .done = built};
    LIST_EACH(node, &slot->served) {
        struct slot_waiter *waiter = CONTAINER_OF(node, struct slot_waiter, link);
        slot->build.is_recheck &= waiter->is_recheck;
        if (waiter->presented)
            slot->build.presented = waiter->presented;
    }
    build_start(&slot->build);
}

static void built(struct build *build)
{
    struct slot *slot = CONTAINER_OF(build, struct slot, build);
    /* A shard that is gone may simply have left the data set. */
    if (build->is_recheck && !build->dataset && build->error.status == REC_NOT_FOUND) {
        free(build->shard_name);
        pthread_mutex_lock(&slots.lock);
        slot->checked_ns = 0;
        start_build(slot);
        pthread_mutex_unlock(&slots.lock);
        return;
    }
    struct list answered;
    list_init(&answered);
    list_splice(&answered, &slot->served);
    /* One that is in use is worth remembering, even if it was found by being the current one. */
    bool pins = slot->snapshot && !build->previous;
    /* Only this thread changes these two meanwhile. */
    uint64_t checked_ns = build->is_recheck ? slot->checked_ns : slot->started_ns;
    uint64_t survey_ms = build->is_recheck ? slot->survey_ms : build->survey_ms;
    LIST_EACH(node, &answered) {
        struct slot_waiter *waiter = CONTAINER_OF(node, struct slot_waiter, link);
        waiter->dataset = build->dataset ? dataset_ref(build->dataset) : NULL;
        waiter->checked_ms = checked_ns / 1000000;
        waiter->survey_ms = survey_ms;
        waiter->error = build->error;
        waiter->shard_name = build->shard_name ? must_strdup(build->shard_name) : NULL;
        pins |= waiter->pins;
    }
    if (pins && build->dataset)
        manifest_remember_blocking(build->dataset->manifest);
    free(build->shard_name);

    pthread_mutex_lock(&slots.lock);
    /* After a failure, the old one still spares the next build most of its work. */
    struct dataset *replaced = build->dataset ? slot->latest : NULL;
    slot->checked_ns = build->dataset ? checked_ns : 0;
    if (build->dataset)
        slot->latest = build->dataset;
    slot->survey_ms = survey_ms;
    slot->is_building = false;
    if (!list_empty(&slot->waiting))
        start_build(slot);
    pthread_mutex_unlock(&slots.lock);
    dataset_unref(replaced);
    while (!list_empty(&answered)) {
        struct slot_waiter *waiter = CONTAINER_OF(list_shift(&answered), struct slot_waiter, link);
        waiter->done(waiter);
    }
}

void slot_await(struct slot *slot, struct slot_waiter *waiter)
{
    pthread_mutex_lock(&slots.lock);
    bool is_answered = slot->checked_ns && slot->checked_ns >= waiter->since_ns;
    if (is_answered) {
        waiter->dataset = dataset_ref(slot->latest);
        waiter->checked_ms = slot->checked_ns / 1000000;
        waiter->survey_ms = slot->survey_ms;
    } else {
        list_append(&slot->waiting, &waiter->link);
        if (!slot->is_building)
            start_build(slot);
    }
    pthread_mutex_unlock(&slots.lock);
    if (is_answered)
        waiter->done(waiter);
}
