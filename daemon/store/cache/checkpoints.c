/* The file is slots of SLOT_SIZE bytes: u64 offset, u32 size, and a checkpoint, which checks
 * itself. */
#include "daemon/store/cache/checkpoints.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "bytes.h"
#include "daemon/base/util.h"

#define SLOT_HEAD 12
#define SLOT_SIZE (SLOT_HEAD + REC_MAX_CHECKPOINT)
#define CLOSEST_SPACING MIB
/* Data that inflates a thousandfold would otherwise get more checkpoints than it has bytes. */
#define STORED_PER_CHECKPOINT (64 * KIB)
#define MAX_MEMORY (64 * MIB)

static _Atomic uint64_t memory_used;

void checkpoints_init(struct checkpoints *points)
{
    pthread_mutex_init(&points->lock, NULL);
}

static void push(struct checkpoints *points, struct checkpoint point)
{
    pthread_mutex_lock(&points->lock);
    /* It doubles at each power of two. */
    if ((points->count & (points->count - 1)) == 0)
        points->all = must_have(reallocarray(points->all, 2 * points->count + 1, sizeof point));
    points->all[points->count++] = point;
    pthread_mutex_unlock(&points->lock);
}

static uint64_t last_offset(const struct checkpoints *points)
{
    return points->count ? points->all[points->count - 1].offset : 0;
}

static bool reserve(struct checkpoints *points, size_t slots)
{
    if (slots > points->reserved &&
        (!points->entry || !cache_resize(points->entry, slots * SLOT_SIZE)))
        return false;
    points->reserved = max_u64(points->reserved, slots);
    return true;
}

void checkpoints_load_blocking(struct checkpoints *points, uint64_t content_id)
{
    points->entry = cache_hold(CACHE_CHECKPOINTS, content_id);
    int fd = points->entry ? cache_open(points->entry, O_RDONLY) : -1;
    if (fd < 0)
        return;
    uint8_t head[SLOT_HEAD];
    while (pread(fd, head, sizeof head, (off_t)(points->count * SLOT_SIZE)) == sizeof head &&
           get_le64(head) > last_offset(points) && get_le32(head + 8) <= REC_MAX_CHECKPOINT)
        push(points, (struct checkpoint){get_le64(head), get_le32(head + 8), NULL});
    close(fd);
    reserve(points, points->count);
    if (points->count)
        points->spacing = points->all[0].offset;
}

static void forget_all(struct checkpoints *points)
{
    pthread_mutex_lock(&points->lock);
    for (size_t i = 0; i < points->count; i++) {
        memory_used -= points->all[i].bytes ? points->all[i].size : 0;
        free(points->all[i].bytes);
    }
    free(points->all);
    points->all = NULL;
    points->count = 0;
    pthread_mutex_unlock(&points->lock);
}

void checkpoints_drop_blocking(struct checkpoints *points)
{
    forget_all(points);
    points->spacing = points->reserved = 0;
    if (points->entry)
        cache_delete(points->entry);
}

void checkpoints_fini_blocking(struct checkpoints *points)
{
    if (points->entry && points->count && !points->are_in_memory)
        cache_resize(points->entry, points->count * SLOT_SIZE);
    else if (points->entry)
        cache_delete(points->entry);
    forget_all(points);
    cache_release(points->entry);
}

void checkpoints_plan_blocking(struct checkpoints *points, uint64_t stream_size, uint64_t file_size)
{
    if (points->spacing)
        return;
    uint64_t wanted = min_u64(stream_size / CLOSEST_SPACING, file_size / STORED_PER_CHECKPOINT) + 1;
    /* Each file takes only a part of the memory that is left, so that later ones get some. */
    uint64_t in_memory = (MAX_MEMORY - min_u64(memory_used, MAX_MEMORY)) / SLOT_SIZE / 8;
    uint64_t slots = wanted;
    while (!(points->are_in_memory = slots < min_u64(wanted, in_memory + 1)) &&
           !reserve(points, slots))
        slots /= 2;
    if (points->are_in_memory)
        slots = min_u64(wanted, in_memory + 1);
    points->spacing = max_u64(CLOSEST_SPACING, stream_size / max_u64(slots, 1));
}

static bool store(struct checkpoints *points, struct checkpoint *point, uint8_t *slot)
{
    if (points->are_in_memory) {
        if (memory_used + point->size > MAX_MEMORY || !(point->bytes = malloc(point->size)))
            return false;
        memory_used += point->size;
        memcpy(point->bytes, slot + SLOT_HEAD, point->size);
        return true;
    }
    put_le64(slot, point->offset);
    put_le32(slot + 8, point->size);
    int fd =
        reserve(points, points->count + 1) ? cache_open(points->entry, O_WRONLY | O_CREAT) : -1;
    size_t size = SLOT_HEAD + point->size;
    bool is_stored =
        fd >= 0 && pwrite(fd, slot, size, (off_t)(points->count * SLOT_SIZE)) == (ssize_t)size;
    if (fd >= 0)
        close(fd);
    return is_stored;
}

void checkpoints_offer_blocking(struct checkpoints *points, rec_inflater *inflater)
{
    struct checkpoint point = {.offset = rec_inflater_offset(inflater)};
    if (point.offset < last_offset(points) + points->spacing)
        return;
    uint8_t slot[SLOT_SIZE];
    point.size = (uint32_t)rec_inflater_checkpoint(inflater, slot + SLOT_HEAD);
    if (point.size && store(points, &point, slot))
        push(points, point);
    else if (point.size)
        points->spacing += points->spacing / 2;
}

/* Called with the lock held. How many lie at or before `offset`. */
static size_t count_up_to(const struct checkpoints *points, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = points->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (points->all[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t checkpoints_before(struct checkpoints *points, uint64_t offset)
{
    pthread_mutex_lock(&points->lock);
    size_t count = count_up_to(points, offset);
    uint64_t found = count ? points->all[count - 1].offset : 0;
    pthread_mutex_unlock(&points->lock);
    return found;
}

rec_status checkpoints_resume_blocking(struct checkpoints *points, uint64_t offset, rec_file *file,
                                       rec_inflater_options options, rec_inflater **inflater,
                                       rec_error *err)
{
    uint8_t bytes[REC_MAX_CHECKPOINT];
    pthread_mutex_lock(&points->lock);
    size_t count = count_up_to(points, offset);
    struct checkpoint point = count ? points->all[count - 1] : (struct checkpoint){0};
    if (point.bytes)
        memcpy(bytes, point.bytes, point.size);
    pthread_mutex_unlock(&points->lock);

    bool is_read = !count || point.bytes;
    int fd = is_read ? -1 : cache_open(points->entry, O_RDONLY);
    if (fd >= 0) {
        is_read = pread(fd, bytes, point.size, (off_t)((count - 1) * SLOT_SIZE + SLOT_HEAD)) ==
                  (ssize_t)point.size;
        close(fd);
    }
    options.checkpoint = count ? bytes : NULL;
    options.checkpoint_size = point.size;
    rec_inflater *made = NULL;
    rec_status status = is_read ? rec_inflater_new(file, &options, &made, err) : REC_STALE;
    if (status == REC_OK && rec_inflater_offset(made) == point.offset) {
        *inflater = made;
        return REC_OK;
    }
    rec_inflater_free(made);
    if (status == REC_OK || status == REC_STALE)
        return rec_fail(err, REC_STALE, REC_NO_OFFSET, "a checkpoint in the cache is damaged");
    return status;
}
