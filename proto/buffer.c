/* buffer.c: bytes that grow. */
#include "proto/buffer.h"

#include <stdlib.h>

#define FIRST_CAPACITY 4096

rec_status byte_buffer_reserve(struct byte_buffer *buffer, size_t capacity, rec_error *err)
{
    if (buffer->data && capacity <= buffer->capacity)
        return REC_OK;
    size_t grown = buffer->data ? buffer->capacity * 2 : FIRST_CAPACITY;
    if (grown < capacity)
        grown = capacity;
    uint8_t *data = realloc(buffer->data, grown);
    if (!data)
        return rec_fail(err, REC_BUSY, REC_NO_OFFSET, "out of memory for %zu bytes", capacity);
    buffer->data = data;
    buffer->capacity = grown;
    return REC_OK;
}

void byte_buffer_fini(struct byte_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct byte_buffer){0};
}
