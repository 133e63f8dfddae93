/* fetch_inflated.c: reads from a compressed file: its copy, or else the nearest place to inflate
 * from. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/pool.h"
#include "daemon/store/cache/cursors.h"
#include "daemon/store/cache/unpacked.h"
#include "daemon/store/fetch/fetch.h"

/* A look at the start of a large file, or reading it in order, is no reason to unpack it. */
#define NEARBY (2 * MIB)
#define LARGE_STREAM (64 * MIB)

struct part {
    struct fetch *fetch;
    struct extent **extents;
    size_t count;
    struct view *view;
    struct unpack_waiter waiter;
    bool has_waited;
    bool was_cold;

    struct cursor *cursor;
    int copy_fd;
};

static uint64_t end_of(const struct extent *extent)
{
    return extent->offset + extent->size;
}

static bool is_copied(const struct extent *extent)
{
    const struct unpacked *unpacked = extent->view->unpacked;
    return end_of(extent) <= unpacked->copy.end && !unpacked->is_distrusted;
}

static rec_status inflate_from(struct part *part, struct checkpoints *points,
                               const struct extent *extent, uint64_t *got, rec_error *err)
{
    if (!part->cursor)
        part->cursor = cursor_take(&part->view->facts, extent->offset);
    return cursor_read_blocking(part->cursor, part->view->shard->fd, points, extent->offset,
                                (struct iovec){extent->into, extent->size}, got, err);
}

static bool read_copy(struct part *part, struct extent *extent, uint64_t *got)
{
    struct copy *copy = &part->view->unpacked->copy;
    if (part->copy_fd < 0)
        part->copy_fd = cache_open(copy->entry, O_RDONLY);
    rec_status status = extent_read_blocking(extent, part->copy_fd, got, NULL);
    copy_mask(copy, extent->offset, extent->into, *got);
    return status == REC_OK && extent_is_whole(extent, *got);
}

/* The cache is blamed, and built again, only if the file itself gives a better result. */
static rec_status read_extent(struct part *part, struct extent *extent, rec_error *err)
{
    struct unpacked *unpacked = part->view->unpacked;
    uint64_t got = 0;
    bool has_copy = is_copied(extent);
    if (has_copy && read_copy(part, extent, &got)) {
        extent->status = REC_OK;
        return REC_OK;
    }
    struct extent from_copy = *extent;
    uint32_t sound_in_copy =
        has_copy && extent_verify(&from_copy, got, NULL) == REC_OK ? from_copy.count : 0;
    rec_status status =
        inflate_from(part, unpacked->is_distrusted ? NULL : &unpacked->points, extent, &got, err);
    if (status == REC_STALE) {
        unpacked->is_distrusted = true;
        status = inflate_from(part, NULL, extent, &got, err);
    }
    if (status == REC_IO_ERROR || status == REC_BUSY)
        return status;
    status = extent_verify(extent, got, err);
    if (status == REC_OK && has_copy && (!sound_in_copy || extent->count > sound_in_copy))
        unpacked->is_distrusted = true;
    return status;
}

static bool is_worth_waiting(struct part *part)
{
    const struct view *view = part->view;
    const struct extent *last = part->extents[part->count - 1];
    if (part->has_waited || unpacked_reaches(view->unpacked, end_of(last)))
        return false;
    if (part->fetch->count > 1 ||
        (view->facts.indexed && rec_index_end(view->facts.index) < LARGE_STREAM))
        return true;
    part->cursor = cursor_take(&view->facts, last->offset);
    if (cursor_distance(part->cursor, last->offset) <= NEARBY)
        return false;
    cursor_park(part->cursor);
    part->cursor = NULL;
    return true;
}

static void read_all(struct part *part)
{
    rec_error error;
    bool is_usable = view_begin_use_blocking(part->view, &error) == REC_OK;
    long blocks_before = fetch_blocks_read();
    for (size_t i = 0; i < part->count; i++) {
        if (!is_usable || (!fetch_repeats(part->extents, i) &&
                           read_extent(part, part->extents[i], &error) != REC_OK))
            fetch_fail(part->fetch, part->extents[i], &error);
    }
    if (is_usable)
        view_end_use_blocking(part->view);
    bool all_hit = !part->was_cold && fetch_blocks_read() == blocks_before;
    for (size_t i = 0; part->copy_fd >= 0 && i < part->count; i++) {
        if (part->extents[i]->kind == EXTENT_FRAME)
            warmth_note(&part->view->unpacked->copy.warmth, all_hit);
    }
}

static void run_part(struct task *task)
{
    struct part *part = CONTAINER_OF(task, struct part, waiter.task);
    if (is_worth_waiting(part)) {
        part->has_waited = true;
        unpacked_await(part->view->unpacked, &part->waiter, run_part);
        return;
    }
    read_all(part);
    if (part->cursor) {
        cursor_park(part->cursor);
        unpacked_retry_copy(part->view->unpacked);
    }
    if (part->copy_fd >= 0)
        close(part->copy_fd);
    struct fetch *fetch = part->fetch;
    free(part);
    fetch_end_part(fetch);
}

/* A cold copy is read like a cold file: all the reads are started before any is waited for. */
static void start_reading_copy(const struct part *part)
{
    int fd = cache_open(part->view->unpacked->copy.entry, O_RDONLY);
    if (fd < 0)
        return;
    for (size_t i = 0; i < part->count; i++)
        posix_fadvise(fd, (off_t)part->extents[i]->offset, (off_t)part->extents[i]->size,
                      POSIX_FADV_WILLNEED);
    close(fd);
}

void fetch_inflated(struct fetch *fetch, struct extent **extents, size_t count)
{
    struct part *part = must_zalloc(sizeof *part);
    *part = (struct part){
        .fetch = fetch,
        .extents = extents,
        .count = count,
        .view = extents[0]->view,
        .waiter = {.facts = &extents[0]->view->facts, .end_offset = end_of(extents[count - 1])},
        .copy_fd = -1};
    fetch->parts_left++;
    bool has_copy = is_copied(extents[count - 1]);
    if (has_copy && fetch->count > 1) {
        /* The thread that reads will not see this traffic, so it is noted here. */
        long blocks_before = fetch_blocks_read();
        start_reading_copy(part);
        part->was_cold = fetch_blocks_read() != blocks_before;
    }
    pool_post(has_copy ? POOL_READ : POOL_INFLATE, &part->waiter.task, run_part);
}
