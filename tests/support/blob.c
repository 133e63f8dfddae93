/* blob.c: builds the bytes of test files, without the library's writer. */
#include "tests/support/blob.h"

#include "bytes.h"
#include "tests/support/runner.h"

#include <snappy-c.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#define SNAPPY_BLOCK ((size_t)256 << 10)

void blob_free(struct blob *blob)
{
    free(blob->data);
    *blob = (struct blob){0};
}

/* Returns the place for `size` more bytes, without counting them yet. */
static uint8_t *reserve(struct blob *blob, size_t size)
{
    if (!blob->data || size > blob->capacity - blob->size) {
        blob->capacity = (blob->size + size) * 2 + 1;
        uint8_t *data = realloc(blob->data, blob->capacity);
        if (!data)
            abort();
        blob->data = data;
    }
    return blob->data + blob->size;
}

void blob_add(struct blob *blob, const void *data, size_t size)
{
    uint8_t *place = reserve(blob, size);
    if (size > 0)
        memcpy(place, data, size);
    blob->size += size;
}

void blob_add_random(struct blob *blob, size_t size, uint64_t *seed)
{
    uint8_t *place = reserve(blob, size);
    for (size_t done = 0; done < size;) {
        uint64_t choice = test_random(seed);
        size_t distance = done > 0 && choice % 3 == 0 ? 1 + (choice >> 32) % done : 0;
        uint8_t alphabet = choice % 3 == 1 ? 0xff : 0x07;
        for (size_t run = 1 + (choice >> 8) % 24; run > 0 && done < size; run--, done++)
            place[done] = distance ? place[done - distance] : test_random(seed) & alphabet;
    }
    blob->size += size;
}

static void add_checksum_of_last(struct blob *blob, size_t size)
{
    uint8_t stored[4];
    put_le32(stored, rec_crc_mask(rec_crc32c(0, blob->data + blob->size - size, size)));
    blob_add(blob, stored, sizeof stored);
}

void blob_add_header(struct blob *blob, uint64_t payload_size)
{
    uint8_t length[8];
    put_le64(length, payload_size);
    blob_add(blob, length, sizeof length);
    add_checksum_of_last(blob, sizeof length);
}

void blob_add_record(struct blob *blob, const void *payload, size_t size)
{
    blob_add_header(blob, size);
    blob_add(blob, payload, size);
    add_checksum_of_last(blob, size);
}

void blob_add_text_record(struct blob *blob, const char *text)
{
    blob_add_record(blob, text, strlen(text));
}

void blob_add_random_record(struct blob *blob, size_t size, uint64_t *seed)
{
    blob_add_header(blob, size);
    blob_add_random(blob, size, seed);
    add_checksum_of_last(blob, size);
}

void blob_add_skewed_records(struct blob *blob, size_t count, unsigned bits, uint64_t *seed)
{
    for (size_t i = 0; i < count; i++) {
        size_t limit = (size_t)1 << test_random(seed) % (bits + 1);
        blob_add_random_record(blob, test_random(seed) % limit, seed);
    }
}

struct blob blob_of_letters(size_t count)
{
    struct blob blob = {0};
    for (size_t i = 0; i < count; i++) {
        char payload[LETTER_FRAME - REC_FRAME_OVERHEAD];
        memset(payload, 'a' + (int)i, sizeof payload);
        blob_add_record(&blob, payload, sizeof payload);
    }
    return blob;
}

void blob_add_deflated(struct blob *blob, rec_codec codec, const void *data, size_t size, int flush)
{
    z_stream stream = {.next_in = data, .avail_in = (uInt)size};
    int window_bits = codec == REC_CODEC_GZIP ? 31 : 15;
    ck_assert_int_eq(deflateInit2(&stream, 3, Z_DEFLATED, window_bits, 8, 0), Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, size) + 64;
    stream.next_out = reserve(blob, stream.avail_out);
    ck_assert_int_eq(deflate(&stream, flush), flush == Z_FINISH ? Z_STREAM_END : Z_OK);
    blob->size += stream.total_out;
    deflateEnd(&stream);
}

void blob_add_snappy_block(struct blob *blob, const void *data, size_t size)
{
    size_t stored = snappy_max_compressed_length(size);
    uint8_t *place = reserve(blob, 4 + stored);
    ck_assert_int_eq(snappy_compress(data, size, (char *)place + 4, &stored), SNAPPY_OK);
    uint32_t prefix = htobe32((uint32_t)stored);
    memcpy(place, &prefix, sizeof prefix);
    blob->size += sizeof prefix + stored;
}

void blob_add_encoded(struct blob *blob, rec_codec codec, const void *data, size_t size)
{
    if (codec == REC_CODEC_NONE) {
        blob_add(blob, data, size);
    } else if (codec == REC_CODEC_SNAPPY) {
        for (size_t done = 0; done < size; done += SNAPPY_BLOCK)
            blob_add_snappy_block(blob, (const char *)data + done,
                                  size - done < SNAPPY_BLOCK ? size - done : SNAPPY_BLOCK);
    } else {
        blob_add_deflated(blob, codec, data, size, Z_FINISH);
    }
}

struct blob blob_inflate(const struct blob *stored, bool *finished)
{
    const int either_wrapper = 15 + 32;
    const uInt room = 1 << 16;
    struct blob blob = {0};
    z_stream stream = {.next_in = stored->data, .avail_in = (uInt)stored->size};
    ck_assert_int_eq(inflateInit2(&stream, either_wrapper), Z_OK);
    int result;
    do {
        stream.next_out = reserve(&blob, room);
        stream.avail_out = room;
        result = inflate(&stream, Z_NO_FLUSH);
        blob.size += room - stream.avail_out;
        if (result == Z_STREAM_END && stream.avail_in > 0)
            result = inflateReset(&stream);
    } while (result == Z_OK);
    inflateEnd(&stream);
    ck_assert(result == Z_STREAM_END || result == Z_BUF_ERROR);
    *finished = result == Z_STREAM_END;
    return blob;
}

uint64_t blob_next_offset(const struct blob *frames, uint64_t offset)
{
    return offset + get_le64(frames->data + offset) + REC_FRAME_OVERHEAD;
}
