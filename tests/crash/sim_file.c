/* sim_file.c: what syncs, failed syncs and power losses do to a file's bytes. */
#include "tests/crash/sim_file.h"

#include "tests/support/runner.h"

#include <string.h>

enum sector_fate {
    KEPT,
    DROPPED,
    ZEROED,
    SCRAMBLED,
    SECTOR_FATES
};

size_t pick(uint64_t *seed, size_t limit)
{
    return test_random(seed) % limit;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void resize(struct blob *blob, size_t size)
{
    static const uint8_t zeros[16 * PAGE];
    while (blob->size < size)
        blob_add(blob, zeros, least(size - blob->size, sizeof zeros));
    blob->size = size;
}

static struct blob copy_of(const struct blob *blob)
{
    struct blob copy = {0};
    blob_add(&copy, blob->data, blob->size);
    return copy;
}

void sim_file_fini(struct sim_file *file)
{
    blob_free(&file->cache.bytes);
    blob_free(&file->device);
    blob_free(&file->before_cut.bytes);
    *file = (struct sim_file){0};
}

struct sim_file sim_file_copy(const struct sim_file *file)
{
    struct sim_file copy = *file;
    copy.cache.bytes = copy_of(&file->cache.bytes);
    copy.device = copy_of(&file->device);
    copy.before_cut.bytes = copy_of(&file->before_cut.bytes);
    return copy;
}

void sim_file_write(struct sim_file *file, size_t at, const void *from, size_t size, int64_t now)
{
    struct cache *cache = &file->cache;
    if (size == 0)
        return;
    if (cache->dirty_start == cache->dirty_end)
        cache->dirty_start = cache->dirty_end = at;
    if (at > cache->dirty_end || at + size < cache->dirty_start)
        ck_abort_msg("The simulation keeps one dirty range for each file, and this is a second");
    if (at + size > cache->bytes.size)
        resize(&cache->bytes, at + size);
    memcpy(cache->bytes.data + at, from, size);
    cache->dirty_start = least(cache->dirty_start, at);
    if (at + size > cache->dirty_end)
        cache->dirty_end = at + size;
    cache->changed_at = now;
}

void sim_file_cut(struct sim_file *file, size_t size, int64_t now)
{
    struct cache *cache = &file->cache;
    if (!file->has_unsynced_cut) {
        blob_free(&file->before_cut.bytes);
        file->before_cut = *cache;
        file->before_cut.bytes = copy_of(&cache->bytes);
    }
    file->cut_to = file->has_unsynced_cut ? least(file->cut_to, size) : size;
    file->has_unsynced_cut = true;
    resize(&cache->bytes, size);
    cache->dirty_start = least(cache->dirty_start, size);
    cache->dirty_end = least(cache->dirty_end, size);
    cache->changed_at = now;
}

static void store_cut(struct sim_file *file)
{
    if (file->has_unsynced_cut) {
        file->device.size = least(file->device.size, file->cut_to);
        file->synced_size = least(file->synced_size, file->cut_to);
    }
    file->has_unsynced_cut = false;
}

static void store(struct sim_file *file, size_t start, size_t end)
{
    if (start < end)
        memcpy(file->device.data + start, file->cache.bytes.data + start, end - start);
}

void sim_file_sync(struct sim_file *file)
{
    store_cut(file);
    file->synced_size = file->cache.bytes.size;
    resize(&file->device, file->synced_size);
    store(file, file->cache.dirty_start, file->cache.dirty_end);
    file->cache.dirty_end = file->cache.dirty_start;
}

void sim_file_fail_sync(struct sim_file *file, uint64_t *seed)
{
    struct cache *cache = &file->cache;
    if (!file->has_unsynced_cut) {
        resize(&file->device, cache->bytes.size);
        for (size_t at = cache->dirty_start; at < cache->dirty_end; at += PAGE - at % PAGE)
            if (pick(seed, 2))
                store(file, at, least(at + PAGE - at % PAGE, cache->dirty_end));
    }
    cache->dirty_end = cache->dirty_start;
}

static void reload(struct sim_file *file)
{
    file->cache.bytes.size = 0;
    blob_add(&file->cache.bytes, file->device.data, file->device.size);
}

void sim_file_evict(struct sim_file *file)
{
    if (!file->has_unsynced_cut && file->cache.dirty_start == file->cache.dirty_end)
        reload(file);
}

/* The two ends and whole sectors are the likeliest sizes on a real disk. */
static size_t size_between(size_t low, size_t high, uint64_t *seed)
{
    size_t any = low + pick(seed, high - low + 1);
    size_t whole_sectors = any - least(any % SECTOR, any - low);
    size_t sizes[] = {low, high, high, any, whole_sectors};
    return sizes[pick(seed, sizeof sizes / sizeof *sizes)];
}

static void settle_sector(struct sim_file *file, size_t start, size_t end, enum sector_fate fate,
                          uint64_t *seed)
{
    if (fate == KEPT)
        store(file, start, end);
    else if (fate == ZEROED)
        memset(file->device.data + start, 0, end - start);
    for (size_t at = start; fate == SCRAMBLED && at < end; at += sizeof(uint64_t)) {
        uint64_t noise = test_random(seed);
        memcpy(file->device.data + at, &noise, least(sizeof noise, end - at));
    }
}

void sim_file_lose_power(struct sim_file *file, uint64_t *seed)
{
    struct cache *cache = &file->cache;
    size_t smallest = file->synced_size;
    if (file->has_unsynced_cut && pick(seed, 3)) {
        blob_free(&cache->bytes);
        *cache = file->before_cut;
        file->before_cut = (struct cache){0};
        file->has_unsynced_cut = false;
        smallest = least(smallest, file->cut_to);
    }
    store_cut(file);
    file->synced_size = size_between(least(smallest, file->synced_size), cache->bytes.size, seed);
    resize(&file->device, file->synced_size);

    /* With even odds for each sector, a long write would never survive whole or nearly so. */
    static const size_t harm_in_16[] = {0, 1, 8, 16};
    size_t harm = harm_in_16[pick(seed, sizeof harm_in_16 / sizeof *harm_in_16)];
    size_t end = least(cache->dirty_end, file->synced_size);
    for (size_t at = cache->dirty_start; at < end; at += SECTOR - at % SECTOR) {
        enum sector_fate fate = pick(seed, 16) < harm ? 1 + pick(seed, SECTOR_FATES - 1) : KEPT;
        settle_sector(file, at, least(at + SECTOR - at % SECTOR, end), fate, seed);
    }
    cache->dirty_end = cache->dirty_start = 0;
    reload(file);
}

void sim_file_damage(struct sim_file *file, size_t at)
{
    file->cache.bytes.data[at] ^= 0x10;
    if (at < file->device.size)
        file->device.data[at] ^= 0x10;
}
