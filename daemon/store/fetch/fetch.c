/* fetch.c: the reads that may wait for the disk. */
#include "daemon/store/fetch/fetch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "daemon/base/pool.h"

static pthread_mutex_t failure_lock = PTHREAD_MUTEX_INITIALIZER;

void fetch_fail(struct fetch *fetch, struct extent *extent, const rec_error *error)
{
    size_t place = (size_t)(extent - fetch->extents);
    extent->status = error->status;
    pthread_mutex_lock(&failure_lock);
    if (place < fetch->first_failed) {
        fetch->first_failed = place;
        fetch->error = *error;
    }
    pthread_mutex_unlock(&failure_lock);
}

bool fetch_repeats(struct extent **extents, size_t place)
{
    struct extent *extent = extents[place];
    const struct extent *before = place ? extents[place - 1] : NULL;
    if (!before || before->offset != extent->offset || before->size != extent->size)
        return false;
    extent->status = before->status;
    memcpy(extent->into, before->into, extent->size);
    return true;
}

void fetch_end_part(struct fetch *fetch)
{
    if (--fetch->parts_left > 0)
        return;
    free(fetch->order);
    fetch->finish(fetch);
}

long fetch_blocks_read(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_inblock;
}

/* File order lets one pass serve all of a compressed file, and suits disks too. */
static int compare_places(const void *left, const void *right)
{
    const struct extent *a = *(const struct extent *const *)left;
    const struct extent *b = *(const struct extent *const *)right;
    if (a->view != b->view)
        return (uintptr_t)a->view < (uintptr_t)b->view ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a > b) - (a < b);
}

/* How many of the extents are of the same view as the first. */
static size_t run_length(struct extent **extents, size_t count)
{
    size_t length = 1;
    while (length < count && extents[length]->view == extents[0]->view)
        length++;
    return length;
}

static void start_reading(struct extent **extents, size_t count)
{
    const struct view *view = extents[0]->view;
    if (view_begin_use_blocking(view, NULL) != REC_OK)
        return;
    for (size_t i = 0; i < count; i++)
        posix_fadvise(view->shard->fd, (off_t)extents[i]->offset, (off_t)extents[i]->size,
                      POSIX_FADV_WILLNEED);
    view_end_use_blocking(view);
}

static rec_status read_extent(struct fetch *fetch, struct extent *extent, rec_error *err)
{
    uint64_t got;
    rec_status status = extent_read_blocking(extent, extent->view->shard->fd, &got, err);
    uint64_t before_ns = timeline_before_checksum(fetch->timeline);
    if (status == REC_OK)
        status = extent_verify(extent, got, err);
    timeline_after_checksum(fetch->timeline, before_ns);
    return status;
}

static void read_stored(struct fetch *fetch, struct extent **extents, size_t count)
{
    const struct view *view = extents[0]->view;
    rec_error error;
    bool is_usable = view_begin_use_blocking(view, &error) == REC_OK;
    for (size_t i = 0; i < count; i++) {
        if (!is_usable ||
            (!fetch_repeats(extents, i) && read_extent(fetch, extents[i], &error) != REC_OK))
            fetch_fail(fetch, extents[i], &error);
    }
    if (is_usable)
        view_end_use_blocking(view);
}

static void run_fetch(struct task *task)
{
    struct fetch *fetch = CONTAINER_OF(task, struct fetch, task);
    timeline_enter(fetch->timeline, SPAN_DISK);
    size_t count = fetch->count - fetch->done;
    struct extent **order = fetch->order = must_zalloc(count * sizeof(struct extent *));
    for (size_t i = 0; i < count; i++)
        order[i] = &fetch->extents[fetch->done + i];
    qsort(order, count, sizeof(struct extent *), compare_places);

    long blocks_before = fetch_blocks_read();
    bool inflates = false;
    /* Start all the reads before waiting for any. */
    for (size_t i = 0, length; i < count; i += length) {
        length = run_length(order + i, count - i);
        inflates |= extent_is_inflated(order[i]);
        if (extent_is_inflated(order[i]))
            fetch_inflated(fetch, order + i, length);
        else if (count > 1)
            start_reading(order + i, length);
    }
    for (size_t i = 0, length; i < count; i += length) {
        length = run_length(order + i, count - i);
        if (!extent_is_inflated(order[i]))
            read_stored(fetch, order + i, length);
    }
    /* Where RWF_NOWAIT cannot tell whether a file is cached, the thread's own disk traffic does. */
    bool all_hit = fetch_blocks_read() == blocks_before;
    for (size_t i = 0; i < count; i++) {
        struct warmth *warmth = &order[i]->view->shard->warmth;
        if ((warmth->cannot_ask || view_needs_pool(order[i]->view)) &&
            order[i]->kind == EXTENT_FRAME)
            warmth_note(warmth, all_hit);
    }
    /* Those parts run side by side, so they leave the timeline alone. */
    if (inflates)
        timeline_enter(fetch->timeline, SPAN_INFLATE);
    fetch_end_part(fetch);
}

void fetch_start(struct fetch *fetch, void (*finish)(struct fetch *))
{
    fetch->finish = finish;
    fetch->first_failed = fetch->count;
    fetch->parts_left = 1;
    pool_post(POOL_READ, &fetch->task, run_fetch);
}
