/* arena.c: memory that is charged to a budget, and freed all at once. */
#include "lib/decode/arena.h"

#include "lib/status.h"

#include <stdlib.h>
#include <string.h>

#define BLOCK_SIZE ((size_t)64 << 10)
#define ALIGNMENT ((size_t)8)

struct arena_block {
    struct arena_block *next;
    size_t size; /* with this header */
    uint8_t bytes[];
};

static void give(const struct arena *arena, size_t size)
{
    if (arena->budget)
        arena->budget->give(arena->budget->context, size);
}

static rec_status take(const struct arena *arena, size_t size, rec_error *err)
{
    if (arena->limit > 0 && size > arena->limit - arena->size)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "Unpacking the payload would take over %zu MiB, the limit for its size",
                        arena->limit >> 20);
    return arena->budget ? arena->budget->take(arena->budget->context, size, err) : REC_OK;
}

static uint8_t *add_block(struct arena *arena, size_t room, rec_error *err)
{
    size_t size = sizeof(struct arena_block) + room;
    rec_status status = take(arena, size, err);
    if (status != REC_OK) {
        arena->status = status;
        return NULL;
    }
    struct arena_block *block = malloc(size);
    if (!block) {
        give(arena, size);
        arena->status = status_no_memory(err);
        return NULL;
    }
    *block = (struct arena_block){.next = arena->blocks, .size = size};
    arena->blocks = block;
    arena->size += size;
    return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size, rec_error *err)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX - BLOCK_SIZE) {
        arena->status = status_no_memory(err);
        return NULL;
    }
    total = (total + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
    if (total >= BLOCK_SIZE) {
        uint8_t *own = add_block(arena, total, err);
        return own ? memset(own, 0, total) : NULL;
    }
    if (!arena->spare || total > arena->spare_size) {
        uint8_t *fresh = add_block(arena, BLOCK_SIZE, err);
        if (!fresh)
            return NULL;
        arena->spare = fresh;
        arena->spare_size = BLOCK_SIZE;
    }
    uint8_t *taken = arena->spare;
    arena->spare += total;
    arena->spare_size -= total;
    return memset(taken, 0, total);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size, rec_error *err)
{
    void *copy = arena_alloc(arena, size + 1, 1, err);
    return copy && size > 0 ? memcpy(copy, bytes, size) : copy;
}

void arena_fini(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        give(arena, block->size);
        free(block);
    }
    *arena = (struct arena){.budget = arena->budget, .limit = arena->limit};
}
