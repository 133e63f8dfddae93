/* dataset.h: views of all the shards of one snapshot. It never changes, so all loops share it. */
#ifndef DAEMON_DATASET_H
#define DAEMON_DATASET_H

#include "daemon/store/dataset/manifest.h"
#include "daemon/store/view.h"

struct dataset {
    size_t count;
    struct view **views; /* in byte order of their names; each has at least its part's records */
    uint64_t *starts;    /* the number of each shard's first record, and then the total */
    struct manifest *manifest;
    uint64_t snapshot;
    char *folder; /* empty, or ends in a slash */

    atomic_uint refs;
    struct task release;
};

/* Takes over `views` and `manifest`. */
struct dataset *dataset_new(const char *folder, struct view **views, struct manifest *manifest);
struct dataset *dataset_ref(struct dataset *dataset);
/* From any thread. Accepts NULL. */
void dataset_unref(struct dataset *dataset);

/* The place of the shard with that name; `count` if there is none. */
size_t dataset_find_name(const struct dataset *dataset, const char *name);

/* The place of the shard that holds record `number`, which is below the total. */
static inline size_t dataset_find_record(const struct dataset *dataset, uint64_t number)
{
    /* Shaped for a conditional move: random reads would mispredict a branch. */
    size_t place = 0;
    for (size_t span = dataset->count; span > 1; span -= span / 2)
        place += dataset->starts[place + span / 2] <= number ? span / 2 : 0;
    return place;
}

#endif
