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

/* Installs the SIGBUS handler. */
void mappings_init(void);
/* Maps at least `file_size` bytes, with room to grow. NULL if the system refuses. */
struct mapping *mapping_new(int fd, uint64_t file_size);
/* Both accept NULL. */
struct mapping *mapping_ref(struct mapping *mapping);
void mapping_unref(struct mapping *mapping);

/*
 * Fails if the file has become shorter or cannot be read. The rest of a cut page reads as zeros
 * instead, so check what was copied.
 */
bool mapping_copy(const struct mapping *mapping, uint64_t file_offset, void *into, uint64_t size);

/* Asks for the start of a range; the processor's own prefetcher takes over from there. */
static inline void mapping_prefetch(const struct mapping *mapping, uint64_t file_offset,
                                    uint64_t size)
{
    const uint8_t *start = mapping->bytes + (file_offset & ~(uint64_t)63);
    const uint8_t *end = mapping->bytes + file_offset + (size < 2048 ? size : 2048);
    for (const uint8_t *line = start; line < end; line += 64)
        __builtin_prefetch(line);
}

#endif
