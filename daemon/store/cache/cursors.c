#include "daemon/store/cache/cursors.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/list.h"
#include "daemon/base/util.h"
#include "daemon/store/indexer.h"

#define MAX_PARKED 16
#define FAR (64 * MIB)

struct cursor {
    struct list link;
    uint64_t content_id;
    rec_codec codec;
    struct prefix prefix;
    rec_file *file;
    rec_inflater *inflater; /* NULL at the start */
    /* Its latest piece. */
    uint64_t offset;
    const uint8_t *bytes;
    size_t size;
};

static struct {
    pthread_mutex_t lock; /* guards the rest */
    struct list cursors;  /* the least recently used first */
    unsigned count;
} parked = {.lock = PTHREAD_MUTEX_INITIALIZER, .cursors = {&parked.cursors, &parked.cursors}};

static void rewind_cursor(struct cursor *cursor)
{
    rec_inflater_free(cursor->inflater);
    cursor->inflater = NULL;
    cursor->offset = cursor->size = 0;
}

static void cursor_free(struct cursor *cursor)
{
    rewind_cursor(cursor);
    rec_file_close(cursor->file, NULL);
    free(cursor);
}

static struct cursor *unpark(struct list *node)
{
    list_remove(node);
    parked.count--;
    return CONTAINER_OF(node, struct cursor, link);
}

struct cursor *cursor_take(const struct facts *facts, uint64_t offset)
{
    struct cursor *nearest = NULL;
    pthread_mutex_lock(&parked.lock);
    LIST_EACH(node, &parked.cursors) {
        struct cursor *cursor = CONTAINER_OF(node, struct cursor, link);
        if (cursor->content_id == facts->content_id && cursor->offset <= offset &&
            cursor->prefix.size <= facts->stamp.size &&
            (!nearest || cursor->offset > nearest->offset))
            nearest = cursor;
    }
    if (nearest)
        unpark(&nearest->link);
    pthread_mutex_unlock(&parked.lock);
    if (!nearest) {
        nearest = must_zalloc(sizeof *nearest);
        nearest->content_id = facts->content_id;
        nearest->codec = facts->codec;
        nearest->file = prefix_file(&nearest->prefix);
    }
    nearest->prefix.size = facts->stamp.size;
    return nearest;
}

uint64_t cursor_distance(const struct cursor *cursor, uint64_t offset)
{
    return offset < cursor->offset ? offset : offset - cursor->offset;
}

static rec_status approach(struct cursor *cursor, struct checkpoints *points, uint64_t offset,
                           rec_error *err)
{
    if (offset < cursor->offset ||
        (points && checkpoints_before(points, offset) > cursor->offset + cursor->size))
        rewind_cursor(cursor);
    if (cursor->inflater)
        return REC_OK;
    rec_inflater_options options = {.codec = cursor->codec};
    rec_status status = points ? checkpoints_resume_blocking(points, offset, cursor->file, options,
                                                             &cursor->inflater, err)
                               : rec_inflater_new(cursor->file, &options, &cursor->inflater, err);
    if (status == REC_OK)
        cursor->offset = rec_inflater_offset(cursor->inflater);
    return status;
}

rec_status cursor_read_blocking(struct cursor *cursor, int fd, struct checkpoints *points,
                                uint64_t offset, struct iovec into, uint64_t *got, rec_error *err)
{
    *got = 0;
    cursor->prefix.fd = fd;
    rec_status status = approach(cursor, points, offset, err);
    while (status == REC_OK && *got < into.iov_len) {
        uint64_t skipped = offset + *got - cursor->offset;
        if (skipped < cursor->size) {
            size_t size = min_u64(cursor->size - skipped, into.iov_len - *got);
            memcpy((uint8_t *)into.iov_base + *got, cursor->bytes + skipped, size);
            *got += size;
            continue;
        }
        cursor->offset += cursor->size;
        cursor->size = 0;
        status = skipped > FAR && indexer_is_stopping()
                     ? rec_fail(err, REC_BUSY, REC_NO_OFFSET, "recordd is stopping")
                     : rec_inflater_next(cursor->inflater, &cursor->bytes, &cursor->size, err);
    }
    if (status != REC_OK)
        rewind_cursor(cursor);
    return status;
}

void cursor_park(struct cursor *cursor)
{
    if (!cursor->inflater) {
        cursor_free(cursor);
        return;
    }
    pthread_mutex_lock(&parked.lock);
    list_append(&parked.cursors, &cursor->link);
    if (++parked.count > MAX_PARKED)
        cursor_free(unpark(parked.cursors.next));
    pthread_mutex_unlock(&parked.lock);
}

void cursors_forget(uint64_t content_id)
{
    pthread_mutex_lock(&parked.lock);
    LIST_EACH(node, &parked.cursors) {
        if (CONTAINER_OF(node, struct cursor, link)->content_id == content_id)
            cursor_free(unpark(node));
    }
    pthread_mutex_unlock(&parked.lock);
}
