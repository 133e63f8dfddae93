#include "daemon/store/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/base/pool.h"
#include "daemon/store/cursors.h"

void fetch_note_hit(struct shard *shard, bool hit)
{
    unsigned hits = shard->cache_hits;
    if (hit ? hits < FETCH_WARM_HITS : hits > 0)
        atomic_store_explicit(&shard->cache_hits, hit ? hits + 1 : 0, memory_order_relaxed);
}

static rec_status fail_changed(uint64_t offset, rec_error *err)
{
    return rec_fail(
        err, REC_DATA_LOSS, offset,
        "Data loss: the bytes at offset %" PRIu64 " are no longer those that were indexed", offset);
}

static rec_status verify_frames(struct extent *extent, uint64_t got, rec_error *err)
{
    uint64_t sound = 0;
    uint32_t count = 0;
    rec_record record;
    rec_status status = REC_OK;
    while (count < extent->count &&
           (status = rec_frame_parse(extent->into + sound, got - sound, extent->offset + sound,
                                     &record, err)) == REC_OK) {
        sound += record.size + REC_FRAME_OVERHEAD;
        count++;
    }
    if (count == 0)
        return status;
    extent->size = sound;
    extent->count = count;
    return REC_OK;
}

/* `got` bytes of the extent have been copied. */
rec_status extent_verify(struct extent *extent, uint64_t got, rec_error *err)
{
    rec_record record;
    rec_status status = REC_OK;
    if (extent->kind == EXTENT_FRAMES) {
        status = verify_frames(extent, got, err);
    } else if (extent->kind == EXTENT_FRAME) {
        status = rec_frame_parse(extent->into, got, extent->offset, &record, err);
        if (status == REC_OK && record.size + REC_FRAME_OVERHEAD != extent->size)
            status = REC_INCOMPLETE;
    } else if (got != extent->size) {
        status = REC_INCOMPLETE;
    }
    if (status != REC_OK && status != REC_DATA_LOSS)
        status = fail_changed(extent->offset, err);
    extent->status = status;
    return status;
}

static void read_stored(struct extent *extent, rec_error *err)
{
    uint64_t got = 0;
    while (got < extent->size) {
        ssize_t more = pread(extent->view->shard->fd, extent->into + got, extent->size - got,
                             (off_t)(extent->offset + got));
        if (more == 0)
            break;
        if (more < 0 && errno != EINTR) {
            extent->status = rec_fail_errno(err, errno, extent->offset,
                                            "cannot read at offset %" PRIu64, extent->offset + got);
            return;
        }
        got += more > 0 ? (uint64_t)more : 0;
    }
    extent_verify(extent, got, err);
}

static void read_inflated(struct cursor *cursor, struct extent *extent, rec_error *err)
{
    uint64_t got = 0;
    rec_status status = REC_OK;
    while (got < extent->size) {
        rec_record record;
        status = cursor_read_blocking(cursor, extent->offset + got, &record, err);
        if (status != REC_OK || record.size + REC_FRAME_OVERHEAD > extent->size - got)
            break;
        memcpy(extent->into + got, record.data - REC_HEADER_SIZE, record.size + REC_FRAME_OVERHEAD);
        got += record.size + REC_FRAME_OVERHEAD;
    }
    if (got == 0 && (status == REC_DATA_LOSS || status == REC_IO_ERROR || status == REC_BUSY))
        extent->status = status;
    else
        extent_verify(extent, got, err);
}

static bool is_inflated(const struct extent *extent)
{
    return extent->view->facts.codec != REC_CODEC_NONE && extent->kind != EXTENT_BYTES;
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

static long blocks_read_by_thread(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_inblock;
}

/* Reads the extents of one view, which are in file order. */
static void read_file(struct fetch *fetch, struct extent **extents, size_t count)
{
    const struct view *view = extents[0]->view;
    struct cursor *cursor = NULL;
    rec_error error;
    rec_status status = view->is_open ? REC_OK : shard_reopen_blocking(view->shard, &error);
    bool must_close = !view->is_open && status == REC_OK;
    if (status == REC_OK && is_inflated(extents[0]))
        status = cursor_take(view->shard->fd, &view->facts, extents[0]->offset, &cursor, &error);
    for (size_t i = 0; i < count; i++) {
        struct extent *extent = extents[i];
        const struct extent *previous = i ? extents[i - 1] : NULL;
        if (status != REC_OK) {
            extent->status = status;
        } else if (previous && previous->offset == extent->offset) {
            /* Asking again would inflate the file again. */
            extent->status = previous->status;
            memcpy(extent->into, previous->into, extent->size);
        } else if (cursor) {
            read_inflated(cursor, extent, &error);
        } else {
            read_stored(extent, &error);
        }
        size_t place = (size_t)(extent - fetch->extents);
        if (extent->status != REC_OK && place < fetch->first_failed) {
            fetch->first_failed = place;
            fetch->error = error;
        }
    }
    cursor_park(cursor);
    if (must_close)
        shard_close_blocking(view->shard);
}

void fetch_blocking(struct fetch *fetch)
{
    MAY_BLOCK();
    size_t count = fetch->count - fetch->done;
    struct extent **order = must_zalloc(count * sizeof(struct extent *));
    for (size_t i = 0; i < count; i++)
        order[i] = &fetch->extents[fetch->done + i];
    qsort(order, count, sizeof(struct extent *), compare_places);

    long blocks_before = blocks_read_by_thread();
    /* Start all the reads before waiting for any. */
    for (size_t i = 0; count > 1 && i < count; i++) {
        if (order[i]->view->is_open && !is_inflated(order[i]))
            posix_fadvise(order[i]->view->shard->fd, (off_t)order[i]->offset, (off_t)order[i]->size,
                          POSIX_FADV_WILLNEED);
    }
    fetch->first_failed = fetch->count;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && order[end]->view == order[start]->view)
            end++;
        read_file(fetch, order + start, end - start);
    }
    /* Where RWF_NOWAIT cannot tell whether a file is cached, the thread's own disk traffic does. */
    bool all_hit = blocks_read_by_thread() == blocks_before;
    for (size_t i = 0; i < count; i++) {
        if (order[i]->view->shard->lacks_nowait && order[i]->kind == EXTENT_FRAME)
            fetch_note_hit(order[i]->view->shard, all_hit);
    }
    free(order);
}
