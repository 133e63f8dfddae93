/*
 * In the cache, a manifest is a TFRecord file with a record for each shard: its records, digest and
 * content id as little-endian u64, and then its name. The snapshot is the check on the whole.
 */
#include "daemon/store/dataset/manifest.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "bytes.h"
#include "daemon/base/pool.h"
#include "daemon/store/cache/cache.h"

#define NUMBERS_SIZE 24
#define MAX_KEPT 1024
#define MAX_KEPT_SHARDS 200000

/* The latest are kept in memory too, in case the cache is full, unwritable or deleted. */
static struct {
    pthread_mutex_t lock; /* guards the rest */
    struct {
        uint64_t snapshot;
        struct manifest *manifest;
    } all[MAX_KEPT]; /* the oldest first */
    size_t count;
    size_t shards;
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct manifest *manifest_new(size_t count)
{
    struct manifest *manifest = must_zalloc(sizeof *manifest + count * sizeof *manifest->entries);
    manifest->refs = 1;
    manifest->count = count;
    return manifest;
}

struct manifest *manifest_ref(struct manifest *manifest)
{
    manifest->refs++;
    return manifest;
}

void manifest_unref(struct manifest *manifest)
{
    if (!manifest || --manifest->refs > 0)
        return;
    for (size_t i = 0; i < manifest->count; i++)
        free(manifest->entries[i].name);
    free(manifest);
}

/* Clients keep snapshots, and take them from one daemon to another: this must never change. */
uint64_t manifest_snapshot(const struct manifest *manifest)
{
    uint64_t hash = hash_mix(1, manifest->count);
    for (size_t i = 0; i < manifest->count; i++) {
        const struct manifest_entry *entry = &manifest->entries[i];
        for (const char *at = entry->name; *at; at++)
            hash = hash_mix(hash, (unsigned char)*at);
        hash = hash_mix(hash_mix(hash_mix(hash, 0), entry->records), entry->digest);
    }
    return hash | 1;
}

/* Called with the lock held. */
static void drop_kept(size_t place)
{
    kept.shards -= kept.all[place].manifest->count;
    manifest_unref(kept.all[place].manifest);
    kept.count--;
    memmove(&kept.all[place], &kept.all[place + 1], (kept.count - place) * sizeof *kept.all);
}

static void keep(struct manifest *manifest, uint64_t snapshot)
{
    pthread_mutex_lock(&kept.lock);
    for (size_t i = kept.count; i-- > 0;) {
        if (kept.all[i].snapshot == snapshot)
            drop_kept(i);
    }
    while (kept.count == MAX_KEPT ||
           (kept.count && kept.shards + manifest->count > MAX_KEPT_SHARDS))
        drop_kept(0);
    kept.all[kept.count].snapshot = snapshot;
    kept.all[kept.count++].manifest = manifest_ref(manifest);
    kept.shards += manifest->count;
    pthread_mutex_unlock(&kept.lock);
}

static bool write_entries(int fd, const struct manifest *manifest)
{
    rec_file *file = NULL;
    rec_writer *writer = NULL;
    rec_status status = rec_file_from_fd(fd, &file, NULL);
    if (status == REC_OK)
        status = rec_writer_new(file, NULL, &writer, NULL);
    for (size_t i = 0; status == REC_OK && i < manifest->count; i++) {
        const struct manifest_entry *entry = &manifest->entries[i];
        uint8_t numbers[NUMBERS_SIZE];
        put_le64(numbers, entry->records);
        put_le64(numbers + 8, entry->digest);
        put_le64(numbers + 16, entry->content_id);
        struct iovec parts[] = {{numbers, sizeof numbers}, {entry->name, strlen(entry->name)}};
        status = rec_writer_writev(writer, parts, COUNT_OF(parts), NULL);
    }
    /* Unlike the rest of the cache, this cannot be made again once the shards have grown. */
    if (status == REC_OK)
        status = rec_writer_sync(writer, NULL);
    rec_writer_free(writer);
    rec_file_close(file, NULL);
    return status == REC_OK;
}

static struct manifest *read_entries(rec_reader *reader)
{
    rec_counts counts;
    if (rec_reader_count(reader, &counts, NULL) != REC_OK || counts.records > REC_MAX_SHARDS)
        return NULL;
    struct manifest *manifest = manifest_new(counts.records);
    uint64_t offset = 0;
    for (size_t i = 0; i < manifest->count; i++) {
        rec_record record;
        if (rec_reader_read(reader, &offset, &record, NULL) != REC_OK ||
            record.size < NUMBERS_SIZE) {
            manifest_unref(manifest);
            return NULL;
        }
        const char *name = (const char *)record.data + NUMBERS_SIZE;
        manifest->entries[i] = (struct manifest_entry){
            must_have(strndup(name, record.size - NUMBERS_SIZE)), get_le64(record.data),
            get_le64(record.data + 8), get_le64(record.data + 16)};
    }
    return manifest;
}

static struct manifest *load(uint64_t snapshot)
{
    struct cache_entry *entry = cache_hold(CACHE_SNAPSHOT, snapshot);
    int fd = entry ? cache_open(entry, O_RDONLY) : -1;
    cache_release(entry);
    if (fd < 0)
        return NULL;
    rec_file *file = NULL;
    rec_reader *reader = NULL;
    rec_reader_options options = {REC_CODEC_NONE, 64 * KIB, NUMBERS_SIZE + PATH_MAX};
    struct manifest *manifest = NULL;
    if (rec_file_from_fd(fd, &file, NULL) == REC_OK &&
        rec_reader_new(file, &options, &reader, NULL) == REC_OK)
        manifest = read_entries(reader);
    rec_reader_free(reader);
    rec_file_close(file, NULL);
    close(fd);
    if (manifest && manifest_snapshot(manifest) == snapshot)
        return manifest;
    manifest_unref(manifest);
    return NULL;
}

void manifest_remember_blocking(struct manifest *manifest)
{
    MAY_BLOCK();
    uint64_t snapshot = manifest_snapshot(manifest);
    keep(manifest, snapshot);
    struct manifest *saved = load(snapshot);
    struct cache_entry *entry = saved ? NULL : cache_hold(CACHE_SNAPSHOT, snapshot);
    manifest_unref(saved);
    if (!entry)
        return;
    uint64_t size = 0;
    for (size_t i = 0; i < manifest->count; i++)
        size += REC_FRAME_OVERHEAD + NUMBERS_SIZE + strlen(manifest->entries[i].name);
    int fd =
        cache_resize(entry, size) ? cache_open(entry, O_RDWR | O_APPEND | O_CREAT | O_TRUNC) : -1;
    if (fd < 0 || !write_entries(fd, manifest))
        cache_delete(entry);
    if (fd >= 0)
        close(fd);
    cache_release(entry);
}

struct manifest *manifest_recall_blocking(uint64_t snapshot)
{
    MAY_BLOCK();
    struct manifest *manifest = NULL;
    pthread_mutex_lock(&kept.lock);
    for (size_t i = 0; i < kept.count && !manifest; i++) {
        if (kept.all[i].snapshot == snapshot)
            manifest = manifest_ref(kept.all[i].manifest);
    }
    pthread_mutex_unlock(&kept.lock);
    return manifest ? manifest : load(snapshot);
}

void manifests_fini(void)
{
    while (kept.count)
        drop_kept(kept.count - 1);
}
