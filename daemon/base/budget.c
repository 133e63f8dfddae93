#include "daemon/base/budget.h"

#include <malloc.h>
#include <stdatomic.h>

#include "daemon/base/loop.h"
#include "daemon/base/util.h"

#define SMALL (8 * KIB)
#define MAX_STEP (32 * KIB)
#define ROOMY GIB

/* There is no limit until the daemon serves. */
static uint64_t size = INT64_MAX;
static uint64_t ceiling = INT64_MAX;
static _Atomic uint64_t spent;
static _Atomic uint64_t unreturned; /* given back, but perhaps still in the allocator's hands */

/* A loop takes small amounts in steps, so that most requests write nothing shared. */
static _Thread_local struct {
    uint64_t step;
    uint64_t left;
} credit;

void budget_init(uint64_t bytes)
{
    size = bytes;
    ceiling = bytes + bytes / 10;
    /* Fixing the threshold makes glibc return large blocks to the system as they are freed. */
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    /* Each pool thread would get an arena, and each arena keeps a few hundred KiB. */
    if (bytes < ROOMY)
        mallopt(M_ARENA_MAX, (int)loop_count() + 1);
}

void budget_start(void)
{
    credit.step = min_u64(MAX_STEP, size / 256 / loop_count());
}

static void trim(void)
{
    unreturned = 0;
    malloc_trim(0);
}

void budget_settle(void)
{
    spent -= credit.left;
    credit.left = 0;
    trim();
}

/* What a taking must leave free. Small requests come first, then connections, then the rest. */
static uint64_t margin_for(uint64_t bytes)
{
    if (bytes < SMALL)
        return min_u64(4 * bytes, size / 512);
    return min_u64(max_u64(16 * bytes, size / 64), size / 16);
}

bool budget_has_room(uint64_t bytes)
{
    return spent + bytes + size / 256 <= ceiling;
}

bool budget_take(uint64_t bytes)
{
    if (bytes <= credit.left) {
        credit.left -= bytes;
        return true;
    }
    if (bytes > size)
        return false;
    uint64_t before = spent;
    uint64_t ahead;
    do {
        if (before + bytes + margin_for(bytes) > ceiling)
            return false;
        ahead = bytes < credit.step && before < size ? credit.step : 0;
    } while (!atomic_compare_exchange_weak(&spent, &before, before + bytes + ahead));
    credit.left += ahead;
    /* The holes that small blocks have left are of no use to large ones, nor to other threads. */
    uint64_t holes = unreturned;
    if (holes > size / 32 && before + bytes + holes > ceiling)
        trim();
    return true;
}

rec_status budget_fail_busy(rec_error *err)
{
    return rec_fail(err, REC_BUSY, REC_NO_OFFSET,
                    "other requests hold all the memory that --memory allows; retry shortly");
}

void budget_overdraw(uint64_t bytes)
{
    if (!budget_take(bytes))
        spent += bytes;
}

void budget_give(uint64_t bytes)
{
    credit.left += bytes;
    if (credit.left <= 2 * credit.step)
        return;
    uint64_t surplus = credit.left - credit.step;
    credit.left = credit.step;
    unreturned += surplus;
    spent -= surplus;
}

uint64_t budget_spent(void)
{
    return spent;
}

uint64_t budget_size(void)
{
    return size;
}

bool budget_is_tight(void)
{
    return spent > size - size / 4;
}
