/* mapping.h: copies out of a mapped file, and survives its truncation. */
#ifndef DAEMON_MAPPING_H
#define DAEMON_MAPPING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct mapping {
    const uint8_t *bytes;
    uint64_t size;
    atomic_uint refs;
};

/* Whether a file seems to be in the page cache. Loops read it for every record. */
struct warmth {
    atomic_uint hits;       /* random reads in a row that did not need the disk */
    atomic_bool cannot_ask; /* the filesystem refuses RWF_NOWAIT */
};

#define WARM_AFTER_HITS 64

static inline bool warmth_is_proven(const struct warmth *warmth)
{
    return warmth->hits >= WARM_AFTER_HITS;
}

/* It writes only when something changes, so that loops do not fight over the cache line. */
static inline void warmth_note(struct warmth *warmth, bool hit)
{
    unsigned hits = warmth->hits;
    if (hit ? hits < WARM_AFTER_HITS : hits > 0)
        atomic_store_explicit(&warmth->hits, hit ? hits + 1 : 0, memory_order_relaxed);
}

/* Installs the SIGBUS handler. */
void mappings_init(void);
/* Maps at least `file_size` bytes, with room to grow. NULL if there are too many mappings. */
struct mapping *mapping_new(int fd, uint64_t file_size);
/* Both accept NULL. */
struct mapping *mapping_ref(struct mapping *mapping);
void mapping_unref(struct mapping *mapping);

/*
 * Fails if the file has become shorter or cannot be read. The rest of a cut page reads as zeros
 * instead, so check what was copied.
 */
bool mapping_copy(void *into, const uint8_t *mapped, uint64_t size);

/* Asks for the start of a range; the processor's own prefetcher takes over from there. */
static inline void mapping_prefetch(const uint8_t *mapped, uint64_t size)
{
    const uint8_t *end = mapped + (size < 2048 ? size : 2048);
    for (const uint8_t *line = mapped - (uintptr_t)mapped % 64; line < end; line += 64)
        __builtin_prefetch(line);
}

#endif
