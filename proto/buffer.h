/* buffer.h: bytes that grow. A zeroed buffer is empty. */
#ifndef PROTO_BUFFER_H
#define PROTO_BUFFER_H

#include "record.h"

struct byte_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Makes room for `capacity` bytes in all, and may move the data. Fails with REC_BUSY. */
rec_status byte_buffer_reserve(struct byte_buffer *buffer, size_t capacity, rec_error *err);
void byte_buffer_fini(struct byte_buffer *buffer);

#endif
