#include "daemon/store/dataset/dataset.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/pool.h"

struct dataset *dataset_new(const char *folder, struct view **views, struct manifest *manifest)
{
    struct dataset *dataset = must_zalloc(sizeof *dataset);
    dataset->count = manifest->count;
    dataset->views = views;
    dataset->starts = must_zalloc((manifest->count + 1) * sizeof *dataset->starts);
    for (size_t i = 0; i < manifest->count; i++)
        dataset->starts[i + 1] = dataset->starts[i] + manifest->entries[i].records;
    dataset->manifest = manifest;
    dataset->snapshot = manifest_snapshot(manifest);
    dataset->folder = must_strdup(folder);
    dataset->refs = 1;
    return dataset;
}

struct dataset *dataset_ref(struct dataset *dataset)
{
    dataset->refs++;
    return dataset;
}

static void release(struct task *task)
{
    struct dataset *dataset = CONTAINER_OF(task, struct dataset, release);
    for (size_t i = 0; i < dataset->count; i++)
        view_unref(dataset->views[i]);
    manifest_unref(dataset->manifest);
    free(dataset->views);
    free(dataset->starts);
    free(dataset->folder);
    free(dataset);
}

void dataset_unref(struct dataset *dataset)
{
    if (!dataset || --dataset->refs > 0)
        return;
    if (loop_current())
        pool_post(POOL_READ, &dataset->release, release);
    else
        release(&dataset->release);
}

size_t dataset_find_name(const struct dataset *dataset, const char *name)
{
    for (size_t low = 0, high = dataset->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(dataset->views[middle]->name, name);
        if (order == 0)
            return middle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return dataset->count;
}
