/*
 * The fast path. A system call per record costs more than all the rest, so records are copied from
 * a mapping. But a page fault that needs the disk would stall the loop, so a mapping is used only
 * after a run of reads has found the file cached, and only until a fault says otherwise.
 */
#include <errno.h>

#include "daemon/base/stall.h"
#include "daemon/base/util.h"
#include "daemon/store/cache/unpacked.h"
#include "daemon/store/fetch/fetch.h"

/* Larger jobs would hold up the loop's other clients. */
#define MAX_BYTES (8 * MIB)
#define MAX_EXTENTS 4096

#define PREFETCH_AHEAD 3
#define PROBE_EVERY_MS 2

static struct warmth *warmth_of(const struct extent *extent)
{
    const struct view *view = extent->view;
    return extent_is_inflated(extent) ? &view->unpacked->copy.warmth : &view->shard->warmth;
}

/* Where the extent is mapped, if it is likely to be in memory; else NULL. */
static const uint8_t *mapped_bytes(const struct extent *extent)
{
    const struct mapping *mapping = extent->view->mapping;
    uint64_t end = extent->offset + extent->size;
    if (extent_is_inflated(extent)) {
        const struct copy *copy = &extent->view->unpacked->copy;
        mapping = end <= copy->end ? copy->mapping : NULL;
    }
    bool is_usable = mapping && end <= mapping->size && warmth_is_proven(warmth_of(extent));
    return is_usable ? mapping->bytes + extent->offset : NULL;
}

static bool can_ask(const struct extent *extent)
{
    return !extent_is_inflated(extent) && !view_needs_pool(extent->view) &&
           !extent->view->shard->warmth.cannot_ask;
}

/* One read in a while still asks, in case its file has left the cache. */
static bool is_probe_due(void)
{
    static _Thread_local uint64_t probed_ms;
    if (loop_now_ms() - probed_ms < PROBE_EVERY_MS)
        return false;
    probed_ms = loop_now_ms();
    return true;
}

static bool read_without_waiting(struct extent *extent)
{
    struct shard *shard = extent->view->shard;
    struct iovec part = {extent->into, extent->size};
    ssize_t got = preadv2(shard->fd, &part, 1, (off_t)extent->offset, RWF_NOWAIT);
    if (got < 0 && errno == EOPNOTSUPP) {
        shard->warmth.cannot_ask = true;
        return false;
    }
    /* A short read means that only a part is cached. */
    bool hit = got == (ssize_t)extent->size;
    /* Readahead makes reads in order hit in a file that is mostly cold, so they prove nothing. */
    if (!hit || extent->kind == EXTENT_FRAME)
        warmth_note(&shard->warmth, hit);
    return hit;
}

static bool suits_a_loop(const struct fetch *fetch)
{
    uint64_t bytes = 0;
    if (fetch->count > MAX_EXTENTS)
        return false;
    for (const struct extent *extent = fetch->extents; extent < fetch->extents + fetch->count;
         extent++)
        bytes += extent->size;
    return bytes <= MAX_BYTES;
}

/* Marks the files of the latest mapped reads, which end with `last`, as cold. */
static void cool_down(const struct fetch *fetch, size_t last)
{
    for (size_t i = last - min_u64(last, STALL_CHECK_EVERY - 1); i <= last; i++)
        warmth_note(warmth_of(&fetch->extents[i]), false);
}

/* A run that stops early is left to the pool, which can tell damage from a damaged cache. */
static bool is_sound(struct extent *extent)
{
    if (extent->kind != EXTENT_FRAMES || extent->number == REC_NO_OFFSET)
        return extent_verify(extent, extent->size, NULL) == REC_OK;
    return extent_is_whole(extent, extent->size);
}

bool fetch_cached(struct fetch *fetch)
{
    if (!suits_a_loop(fetch))
        return false;
    /* Looking these up in a loop of their own lets the cache misses overlap. */
    const uint8_t *sources[MAX_EXTENTS];
    size_t count = fetch->count;
    for (size_t i = 0; i < count; i++)
        sources[i] = mapped_bytes(&fetch->extents[i]);
    if (count && sources[0] && can_ask(fetch->extents) && is_probe_due())
        sources[0] = NULL;

    struct timeline *timeline = fetch->timeline;
    uint64_t since_ns = 0;
    for (size_t i = 0; i < count; i = ++fetch->done) {
        struct extent *extent = &fetch->extents[i];
        if (i + PREFETCH_AHEAD < count && sources[i + PREFETCH_AHEAD])
            mapping_prefetch(sources[i + PREFETCH_AHEAD], extent[PREFETCH_AHEAD].size);
        if (sources[i] && !since_ns)
            since_ns = uv_hrtime();
        if (sources[i] ? !mapping_copy(extent->into, sources[i], extent->size)
                       : !can_ask(extent) || !read_without_waiting(extent))
            return false;
        if (since_ns && (i % STALL_CHECK_EVERY == 0 || i + 1 == count) && stall_check(&since_ns)) {
            cool_down(fetch, i);
            return false;
        }
        if (extent_is_inflated(extent))
            copy_mask(&extent->view->unpacked->copy, extent->offset, extent->into, extent->size);
        uint64_t before_ns = timeline_before_checksum(timeline);
        bool is_verified = is_sound(extent);
        timeline_after_checksum(timeline, before_ns);
        if (!is_verified)
            return false;
    }
    fetch->first_failed = count;
    return true;
}
