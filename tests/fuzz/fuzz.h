/* fuzz.h: what fuzz targets share: checks, an input read as a recipe, and ways to damage bytes. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "bytes.h"
#include "proto/buffer.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void fuzz_fail(const char *file, int line, const char *text)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, text);
    abort();
}

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline bool same_bytes(const void *a, const void *b, size_t size)
{
    return size == 0 || memcmp(a, b, size) == 0;
}

/* Past its end, it reads as zeros. */
struct recipe {
    const uint8_t *next;
    size_t left;
};

/* Up to `most` bytes, in place. */
static inline struct recipe take_bytes(struct recipe *recipe, size_t most)
{
    struct recipe taken = {recipe->next, smaller(most, recipe->left)};
    recipe->next += taken.left;
    recipe->left -= taken.left;
    return taken;
}

/* A little-endian number of `width` bytes. */
static inline uint64_t take(struct recipe *recipe, size_t width)
{
    uint8_t padded[8] = {0};
    struct recipe taken = take_bytes(recipe, width);
    memcpy(padded, taken.next, taken.left);
    return get_le64(padded);
}

/* Zeros are added if it grows. Afterwards, the data is never NULL. */
static inline void buffer_resize(struct byte_buffer *buffer, size_t size)
{
    if (!buffer->data || size >= buffer->capacity)
        REQUIRE(byte_buffer_reserve(buffer, 2 * size + 1, NULL) == REC_OK && buffer->data);
    if (size > buffer->size)
        memset(buffer->data + buffer->size, 0, size - buffer->size);
    buffer->size = size;
}

static inline void buffer_add(struct byte_buffer *buffer, const void *bytes, size_t size)
{
    buffer_resize(buffer, buffer->size + size);
    if (size > 0)
        memcpy(buffer->data + buffer->size - size, bytes, size);
}

/* Without `payload`, it is zeros. */
static inline void buffer_add_frame(struct byte_buffer *buffer, const void *payload, size_t size)
{
    size_t start = buffer->size;
    buffer_resize(buffer, start + size + REC_FRAME_OVERHEAD);
    if (payload)
        memcpy(buffer->data + start + REC_HEADER_SIZE, payload, size);
    rec_frame_seal(buffer->data + start, size);
}

/* The stored bytes of `file`. */
static inline struct byte_buffer buffer_of_file(rec_file *file)
{
    struct byte_buffer buffer = {0};
    uint64_t size = 0;
    size_t done = 0;
    REQUIRE(rec_file_size(file, &size, NULL) == REC_OK);
    buffer_resize(&buffer, size);
    REQUIRE(rec_file_read(file, 0, buffer.data, size, &done, NULL) == REC_OK && done == size);
    return buffer;
}

/* One edit: bytes are overwritten, inserted or removed, or the end is cut off. */
static inline void buffer_damage(struct byte_buffer *buffer, struct recipe *recipe)
{
    uint64_t kind = take(recipe, 1);
    size_t at = take(recipe, 2) % (buffer->size + 1);
    at = kind & 4 ? buffer->size - at : at;
    size_t rest = buffer->size - at;
    struct recipe bytes = take_bytes(recipe, 1 + (kind >> 4));
    size_t removed[] = {smaller(bytes.left, rest), 0, smaller(bytes.left, rest), rest};
    struct byte_buffer edited = {0};
    buffer_resize(buffer, buffer->size);
    buffer_add(&edited, buffer->data, at);
    buffer_add(&edited, bytes.next, kind % 4 < 2 ? bytes.left : 0);
    buffer_add(&edited, buffer->data + at + removed[kind % 4], rest - removed[kind % 4]);
    byte_buffer_fini(buffer);
    *buffer = edited;
}

#endif
