#include "daemon/base/buf.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/loop.h"
#include "daemon/base/util.h"

/* malloc() is quick below the first size. The budget counts from the second. */
#define WORTH_REUSING 1000
#define LARGE (16 * KIB)
#define SPARE_SLOTS 512
#define SPARE_IDLE_MS 1000

static uint64_t budget;
static _Atomic uint64_t spent; /* spares included, so that reusing one touches nothing shared */

static _Thread_local struct {
    bool started;
    bool reused; /* since the timer last fired */
    uv_timer_t timer;
    uint64_t bytes;
    uint64_t max_bytes;
    unsigned count;
    struct buf slots[SPARE_SLOTS]; /* the most recent last */
} spares;

void bufs_init(uint64_t budget_bytes)
{
    budget = budget_bytes;
    /* Fixing the threshold makes glibc return large blocks to the system as they are freed. */
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
}

static void release(struct buf buf)
{
    if (buf.capacity >= LARGE)
        spent -= buf.capacity;
    free(buf.data);
}

static struct buf take_spare(unsigned slot)
{
    struct buf buf = spares.slots[slot];
    spares.count--;
    spares.bytes -= buf.capacity;
    memmove(&spares.slots[slot], &spares.slots[slot + 1], (spares.count - slot) * sizeof buf);
    return buf;
}

static void drop_spares(void)
{
    for (unsigned slot = 0; slot < spares.count; slot++)
        release(spares.slots[slot]);
    spares.count = 0;
    spares.bytes = 0;
}

static void drop_spares_if_idle(uv_timer_t *timer)
{
    if (!spares.reused) {
        drop_spares();
        malloc_trim(0);
        uv_timer_stop(timer);
    }
    spares.reused = false;
}

void bufs_start(void)
{
    uv_timer_init(loop_uv(), &spares.timer);
    spares.max_bytes = min_u64(64 * MIB, budget / 4 / loop_count());
    spares.started = true;
}

void bufs_stop(void)
{
    spares.started = false;
    drop_spares();
    uv_close((uv_handle_t *)&spares.timer, NULL);
}

void buf_fini(struct buf *buf)
{
    struct buf freed = buf_take(buf);
    if (freed.capacity < WORTH_REUSING || !spares.started || freed.capacity > spares.max_bytes) {
        release(freed);
        return;
    }
    if (spares.count == SPARE_SLOTS || spares.bytes + freed.capacity > spares.max_bytes)
        drop_spares();
    spares.slots[spares.count++] = freed;
    spares.bytes += freed.capacity;
    spares.reused = true;
    if (!uv_is_active((uv_handle_t *)&spares.timer))
        uv_timer_start(&spares.timer, drop_spares_if_idle, SPARE_IDLE_MS, SPARE_IDLE_MS);
}

bool budget_take(uint64_t bytes)
{
    if (atomic_fetch_add(&spent, bytes) + bytes <= budget)
        return true;
    spent -= bytes;
    return false;
}

void budget_give(uint64_t bytes)
{
    spent -= bytes;
}

uint64_t budget_spent(void)
{
    return spent;
}

uint64_t budget_size(void)
{
    return budget;
}

/* Returns a buffer without data if there is no memory for it. */
static struct buf obtain(size_t capacity)
{
    for (unsigned slot = spares.count; capacity >= WORTH_REUSING && slot-- > 0;) {
        if (spares.slots[slot].capacity >= capacity && spares.slots[slot].capacity / 2 <= capacity)
            return take_spare(slot);
    }
    if (capacity < LARGE)
        return (struct buf){.data = malloc(capacity), .capacity = capacity};
    /* A little extra lets the next reply, of nearly the same size, reuse this one. */
    capacity = min_u64(capacity + min_u64(capacity / 8, MIB), budget);
    if (!budget_take(capacity)) {
        drop_spares();
        if (!budget_take(capacity))
            return (struct buf){0};
    }
    struct buf buf = {.data = malloc(capacity), .capacity = capacity};
    if (!buf.data)
        spent -= capacity;
    return buf;
}

rec_status buf_reserve(struct buf *buf, size_t capacity, rec_error *err)
{
    if (capacity <= buf->capacity)
        return REC_OK;
    if (capacity > budget)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "this needs %zu bytes of memory, and --memory allows %" PRIu64
                        "; ask for less at once",
                        capacity, budget);
    struct buf larger = obtain(capacity);
    if (!larger.data)
        return rec_fail(err, REC_BUSY, REC_NO_OFFSET,
                        "other requests hold all the memory that --memory allows; retry shortly");
    larger.size = buf->size;
    if (buf->size)
        memcpy(larger.data, buf->data, buf->size);
    buf_fini(buf);
    *buf = larger;
    return REC_OK;
}

rec_status buf_grow(struct buf *buf, size_t more, size_t limit, rec_error *err)
{
    size_t needed = buf->size + more;
    if (needed <= buf->capacity)
        return REC_OK;
    size_t ample = min_u64(min_u64(buf->capacity * 4, limit), budget / 2);
    return buf_reserve(buf, max_u64(needed, ample), err);
}
