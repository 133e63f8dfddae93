/* arena.h: memory that is charged to a budget, and freed all at once. */
#ifndef DECODE_ARENA_H
#define DECODE_ARENA_H

#include "lib/record_decode.h"

/* Starts zeroed but for `budget` and `limit`. */
struct arena {
    const rec_budget *budget; /* or NULL */
    size_t limit;             /* on `size`, or 0 for none; going past it is REC_TOO_LARGE */
    size_t size;              /* of all blocks */
    rec_status status;        /* of the last allocation that failed */
    struct arena_block *blocks;
    uint8_t *spare;
    size_t spare_size;
};

/*
 * Room for `count` items of `size` bytes: zeroed, and aligned to 8. On failure it returns NULL, and
 * sets `err` and arena->status.
 */
void *arena_alloc(struct arena *arena, size_t count, size_t size, rec_error *err);
/* A copy of `bytes`, with a NUL after it. Fails in the same way. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size, rec_error *err);
/* Frees everything. The arena can then be used again. */
void arena_fini(struct arena *arena);

#endif
