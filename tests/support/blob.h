/* blob.h: builds the bytes of test files, without the library's writer. */
#ifndef TESTS_BLOB_H
#define TESTS_BLOB_H

#include "record.h"

/* Starts zeroed. */
struct blob {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void blob_free(struct blob *blob);
void blob_add(struct blob *blob, const void *data, size_t size);
/* Bytes with a mix of repeats and noise, so that deflate uses every kind of symbol. */
void blob_add_random(struct blob *blob, size_t size, uint64_t *seed);

/* A sound header, whatever follows it. */
void blob_add_header(struct blob *blob, uint64_t payload_size);
void blob_add_record(struct blob *blob, const void *payload, size_t size);
void blob_add_text_record(struct blob *blob, const char *text);
void blob_add_random_record(struct blob *blob, size_t size, uint64_t *seed);
/* Records whose sizes are below 2^bits, and mostly far below. */
void blob_add_skewed_records(struct blob *blob, size_t count, unsigned bits, uint64_t *seed);
/* "aaaa", "bbbb" and so on, in frames of LETTER_FRAME bytes. */
struct blob blob_of_letters(size_t count);
#define LETTER_FRAME 20

/* Adds `data` as one whole gzip member, zlib stream or run of snappy blocks, or as it is. */
void blob_add_encoded(struct blob *blob, rec_codec codec, const void *data, size_t size);
/* The same for gzip or zlib, ending with deflate's `flush`; only Z_FINISH adds a trailer. */
void blob_add_deflated(struct blob *blob, rec_codec codec, const void *data, size_t size,
                       int flush);
void blob_add_snappy_block(struct blob *blob, const void *data, size_t size);
/* All that zlib gets out of a gzip or zlib stream, even an unfinished one. */
struct blob blob_inflate(const struct blob *stored, bool *finished);

/* Where the frame at `offset` ends, going by its length field alone. */
uint64_t blob_next_offset(const struct blob *frames, uint64_t offset);

#endif
