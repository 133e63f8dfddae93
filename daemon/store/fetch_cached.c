/*
 * The fast path. A system call per record costs more than all the rest, so records are copied from
 * a mapping. But a page fault that needs the disk would stall the loop, so a file is mapped only
 * after a run of RWF_NOWAIT reads has found it cached, and only until a fault says otherwise.
 */
#include <errno.h>
#include <sys/resource.h>

#include "daemon/base/util.h"
#include "daemon/store/fetch.h"
#include "daemon/store/mapping.h"

/* Larger jobs would hold up the loop's other clients. */
#define MAX_BYTES (8 * MIB)
#define MAX_EXTENTS 4096

#define PREFETCH_AHEAD 3
#define PROBE_EVERY_MS 2
#define CLOCK_EVERY 8
#define SUSPECT_NS 40000

static bool is_warm(const struct view *view)
{
    return view->mapping && view->shard->cache_hits >= FETCH_WARM_HITS;
}

/* One read in a while still asks, in case the file has left the cache. */
static bool is_probe_due(struct view *view)
{
    if (loop_now_ms() - view->probed_ms < PROBE_EVERY_MS)
        return false;
    view->probed_ms = loop_now_ms();
    return true;
}

static bool read_without_waiting(struct extent *extent)
{
    struct shard *shard = extent->view->shard;
    struct iovec part = {extent->into, extent->size};
    ssize_t got = preadv2(shard->fd, &part, 1, (off_t)extent->offset, RWF_NOWAIT);
    if (got < 0 && errno == EOPNOTSUPP) {
        shard->lacks_nowait = true;
        return false;
    }
    /* A short read means that only a part is cached. */
    bool hit = got == (ssize_t)extent->size;
    /* Readahead makes reads in order hit in a file that is mostly cold, so they prove nothing. */
    if (!hit || extent->kind == EXTENT_FRAME)
        fetch_note_hit(shard, hit);
    return hit;
}

/* Asking the kernel costs a system call, so the clock is asked first. */
static bool has_waited_for_disk(uint64_t *since_ns)
{
    static _Thread_local long known_faults;
    uint64_t now_ns = uv_hrtime();
    bool is_suspect = now_ns - *since_ns > SUSPECT_NS;
    *since_ns = now_ns;
    struct rusage usage;
    if (!is_suspect || getrusage(RUSAGE_THREAD, &usage) != 0 || usage.ru_majflt == known_faults)
        return false;
    known_faults = usage.ru_majflt;
    return true;
}

static bool suits_a_loop(const struct fetch *fetch)
{
    uint64_t bytes = 0;
    if (fetch->count > MAX_EXTENTS)
        return false;
    for (const struct extent *extent = fetch->extents; extent < fetch->extents + fetch->count;
         extent++) {
        const struct view *view = extent->view;
        if (view->needs_pool ||
            (view->facts.codec != REC_CODEC_NONE && extent->kind != EXTENT_BYTES))
            return false;
        bytes += extent->size;
    }
    return bytes <= MAX_BYTES;
}

/* Marks the files of the latest mapped reads, which end with `last`, as cold. */
static void cool_down(const struct fetch *fetch, size_t last)
{
    for (size_t i = last - min_u64(last, CLOCK_EVERY - 1); i <= last; i++)
        fetch_note_hit(fetch->extents[i].view->shard, false);
}

bool fetch_cached(struct fetch *fetch)
{
    if (!suits_a_loop(fetch))
        return false;
    uint64_t since_ns = 0;
    for (size_t i = 0; i < fetch->count; i = ++fetch->done) {
        struct extent *extent = &fetch->extents[i];
        const struct view *view = extent->view;
        if (i + PREFETCH_AHEAD < fetch->count && extent[PREFETCH_AHEAD].view->mapping) {
            const struct extent *ahead = &extent[PREFETCH_AHEAD];
            mapping_prefetch(ahead->view->mapping, ahead->offset, ahead->size);
        }
        bool can_ask = !view->shard->lacks_nowait;
        if (is_warm(view) && !(i == 0 && can_ask && is_probe_due(extent->view))) {
            if (!since_ns)
                since_ns = uv_hrtime();
            if (!mapping_copy(view->mapping, extent->offset, extent->into, extent->size))
                return false;
        } else if (!can_ask || !read_without_waiting(extent)) {
            return false;
        }
        if (since_ns && (i % CLOCK_EVERY == 0 || i + 1 == fetch->count) &&
            has_waited_for_disk(&since_ns)) {
            cool_down(fetch, i);
            return false;
        }
        if (extent_verify(extent, extent->size, NULL) != REC_OK)
            return false;
    }
    fetch->first_failed = fetch->count;
    return true;
}
