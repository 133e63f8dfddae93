/* copy.h: the start of a compressed file's stream, inflated into the cache. */
#ifndef DAEMON_COPY_H
#define DAEMON_COPY_H

#include <stddef.h>

#include "daemon/store/cache/cache.h"
#include "daemon/store/mapping.h"

#define COPY_MAPPINGS 32

/* One thread at a time loads, extends or drops it, while any number read. */
struct copy {
    struct cache_entry *entry; /* or NULL */
    uint64_t content_id;
    uint64_t reserved;
    /* Loops use the latest without a reference, so none is unmapped before the end. */
    struct mapping *mappings[COPY_MAPPINGS];
    unsigned mapping_count;

    _Atomic(struct mapping *) mapping;
    _Atomic uint64_t end;
    struct warmth warmth;
};

void copy_load_blocking(struct copy *copy, uint64_t content_id);
void copy_fini_blocking(struct copy *copy);
/* Whether the cache has room for the copy to reach `size`. */
bool copy_reserve_blocking(struct copy *copy, uint64_t size);
/* Adds the part of a piece of the stream that lies past the copy's end. */
bool copy_extend_blocking(struct copy *copy, uint64_t offset, const uint8_t *bytes, size_t size);
void copy_drop_blocking(struct copy *copy);
/*
 * Turns bytes at `offset` of the stream into those of the copy, or back. The mask depends on the
 * content and the sector, so frames of another file, or from another place, fail their checksums.
 */
void copy_mask(const struct copy *copy, uint64_t offset, uint8_t *bytes, size_t size);

#endif
