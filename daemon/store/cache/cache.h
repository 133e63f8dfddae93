/*
 * cache.h: the cache directory, and its size. Whatever is in it can be rebuilt, so a failure here
 * costs only time. All of this may block.
 */
#ifndef DAEMON_CACHE_H
#define DAEMON_CACHE_H

#include <stdbool.h>
#include <stdint.h>

/* In the order in which they give way. */
enum cache_kind {
    CACHE_COPY,
    CACHE_CHECKPOINTS,
    CACHE_INDEX,
    CACHE_SNAPSHOT,
    CACHE_KIND_COUNT
};

#define CACHE_DEFAULT_SIZE UINT64_MAX

/* `given` may be NULL. If the directory cannot be used, this says so, and there is no cache. */
void cache_init(const char *given, uint64_t size);
void cache_fini(void);

/* These two, alone, never block. */
uint64_t cache_used(enum cache_kind kind);
uint64_t cache_limit(void);

/* A file, which need not exist yet. It is not evicted while it is held. */
struct cache_entry;

/* NULL if there is no cache. */
struct cache_entry *cache_hold(enum cache_kind kind, uint64_t key);
/* Accepts NULL. An entry of size 0 is deleted with its last holder. */
void cache_release(struct cache_entry *entry);
/* Asks for room for a file of this size, evicting what is idle. Shrinking always succeeds. */
bool cache_resize(struct cache_entry *entry, uint64_t size);
/* Whether the disk, which may be the one that takes the appends, can spare that much now. */
bool cache_leaves_disk_free(uint64_t more);
/* Returns a descriptor, or -1. */
int cache_open(const struct cache_entry *entry, int flags);
/* Deletes the file. Descriptors and mappings of it stay valid. */
void cache_delete(struct cache_entry *entry);
void cache_forget(enum cache_kind kind, uint64_t key);

/* A file without a name, which does not count toward the size. Returns a descriptor, or -1. */
int cache_open_scratch(void);

#endif
