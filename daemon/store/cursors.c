#include "daemon/store/cursors.h"

#include <pthread.h>
#include <stdlib.h>

#include "daemon/base/list.h"
#include "daemon/base/util.h"
#include "daemon/store/prefix.h"

#define MAX_PARKED 16

struct cursor {
    struct list link;
    uint64_t content_id;
    uint64_t offset; /* where the last read ended */
    struct prefix prefix;
    rec_file *file;
    rec_reader *reader;
};

static struct {
    pthread_mutex_t lock; /* guards the rest */
    struct list cursors;  /* the least recently used first */
    unsigned count;
} parked = {.lock = PTHREAD_MUTEX_INITIALIZER, .cursors = {&parked.cursors, &parked.cursors}};

static void cursor_free(struct cursor *cursor)
{
    rec_reader_free(cursor->reader);
    rec_file_close(cursor->file, NULL);
    free(cursor);
}

static struct cursor *unpark(struct list *node)
{
    list_remove(node);
    parked.count--;
    return CONTAINER_OF(node, struct cursor, link);
}

static struct cursor *take_nearest(const struct facts *facts, uint64_t offset)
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
    return nearest;
}

rec_status cursor_take(int fd, const struct facts *facts, uint64_t offset, struct cursor **cursor,
                       rec_error *err)
{
    struct cursor *taken = take_nearest(facts, offset);
    if (!taken) {
        taken = must_zalloc(sizeof *taken);
        taken->content_id = facts->content_id;
        taken->file = prefix_file(&taken->prefix);
        /* Callers have checked the record's size against the index and --max-record. */
        rec_reader_options options = {.codec = facts->codec, .max_record = UINT32_MAX};
        rec_status status = rec_reader_new(taken->file, &options, &taken->reader, err);
        if (status != REC_OK) {
            cursor_free(taken);
            return status;
        }
    }
    taken->prefix = (struct prefix){fd, facts->stamp.size};
    *cursor = taken;
    return REC_OK;
}

rec_status cursor_read_blocking(struct cursor *cursor, uint64_t offset, rec_record *record,
                                rec_error *err)
{
    cursor->offset = offset;
    return rec_reader_read(cursor->reader, &cursor->offset, record, err);
}

void cursor_park(struct cursor *cursor)
{
    if (!cursor)
        return;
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

void cursors_fini(void)
{
    LIST_EACH(node, &parked.cursors)
        cursor_free(unpark(node));
}
