/*
 * decoder_inflate.c: gzip and zlib streams.
 *
 * ISA-L inflates the bodies. zlib parses the headers, because ISA-L fails on some that arrive in
 * pieces. The trailers are checked here, so that the exact end of each member is known.
 */
#include "decoder.h"

#include "bytes.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <zlib.h>

/* Reads start small and double, so that a look at the first record is cheap. */
#define FIRST_READ ((size_t)4 << 10)
#define LARGEST_READ ((size_t)128 << 10)

#define GZIP_FIRST_BYTE 0x1f
#define GZIP_TRAILER_SIZE 8
#define ZLIB_TRAILER_SIZE 4
#define ZLIB_GZIP_ONLY 16       /* added to the window bits */
#define ZLIB_BEFORE_A_BLOCK 128 /* a flag in data_type */

enum phase {
    BETWEEN_MEMBERS,
    IN_HEADER,
    IN_BODY,
    IN_TRAILER
};

struct inflater {
    rec_file *file;
    rec_codec codec;
    enum phase phase;
    const char *damage; /* once set, reported by every step */
    bool draining;      /* ISA-L may have more output without more input */

    uint64_t input_file_offset; /* of input[0] */
    size_t input_size;
    size_t input_used;
    size_t read_size;

    size_t trailer_size;
    uint8_t trailer[GZIP_TRAILER_SIZE];
    z_stream header;
    struct inflate_state body;
    uint8_t input[LARGEST_READ];
};

static void *inflater_create(rec_file *file, rec_codec codec)
{
    struct inflater *inflater = calloc(1, sizeof *inflater);
    if (!inflater)
        return NULL;
    int window_bits = codec == REC_CODEC_GZIP ? MAX_WBITS + ZLIB_GZIP_ONLY : MAX_WBITS;
    if (inflateInit2(&inflater->header, window_bits) != Z_OK) {
        free(inflater);
        return NULL;
    }
    inflater->file = file;
    inflater->codec = codec;
    inflater->read_size = FIRST_READ;
    return inflater;
}

static void inflater_destroy(void *decoder)
{
    struct inflater *inflater = decoder;
    inflateEnd(&inflater->header);
    free(inflater);
}

static uint64_t position(const struct inflater *inflater)
{
    return inflater->input_file_offset + inflater->input_used;
}

static void forget_input(struct inflater *inflater, uint64_t file_offset)
{
    inflater->input_file_offset = file_offset;
    inflater->input_size = 0;
    inflater->input_used = 0;
}

static rec_status refill(struct inflater *inflater, rec_error *err)
{
    forget_input(inflater, position(inflater));
    rec_status status = rec_file_read(inflater->file, inflater->input_file_offset, inflater->input,
                                      inflater->read_size, &inflater->input_size, err);
    if (status != REC_OK)
        return status;
    if (inflater->input_size == 0)
        return inflater->phase == BETWEEN_MEMBERS ? REC_OUT_OF_RANGE : REC_INCOMPLETE;
    if (inflater->read_size < LARGEST_READ)
        inflater->read_size *= 2;
    return REC_OK;
}

static void start_member(struct inflater *inflater)
{
    bool gzip = inflater->codec == REC_CODEC_GZIP;
    if (gzip && inflater->input[inflater->input_used] != GZIP_FIRST_BYTE) {
        inflater->damage = "bytes that do not start a gzip member";
    } else if (!gzip && position(inflater) > 0) {
        inflater->damage = "bytes after the end of the stream";
    } else {
        inflateReset(&inflater->header);
        isal_inflate_init(&inflater->body);
        inflater->body.crc_flag = gzip ? ISAL_GZIP_NO_HDR : ISAL_ZLIB_NO_HDR;
        inflater->trailer_size = 0;
        inflater->phase = IN_HEADER;
    }
}

static void read_header(struct inflater *inflater, uint8_t *out)
{
    z_stream *header = &inflater->header;
    header->next_in = inflater->input + inflater->input_used;
    header->avail_in = (uInt)(inflater->input_size - inflater->input_used);
    header->next_out = out;
    header->avail_out = 0;
    int result = inflate(header, Z_BLOCK);
    inflater->input_used = inflater->input_size - header->avail_in;
    if (result != Z_OK)
        inflater->damage = "an invalid header";
    else if (header->data_type & ZLIB_BEFORE_A_BLOCK)
        inflater->phase = IN_BODY;
}

static size_t read_body(struct inflater *inflater, uint8_t *out)
{
    struct inflate_state *body = &inflater->body;
    body->next_in = inflater->input + inflater->input_used;
    body->avail_in = (uint32_t)(inflater->input_size - inflater->input_used);
    body->next_out = out;
    body->avail_out = DECODER_ROOM;
    int result = isal_inflate(body);
    size_t produced = body->avail_out < DECODER_ROOM ? DECODER_ROOM - body->avail_out : 0;
    if (result != ISAL_DECOMP_OK) {
        inflater->damage = "invalid compressed data";
        return produced;
    }

    inflater->input_used = inflater->input_size - body->avail_in;
    inflater->draining = produced > 0 && body->block_state != ISAL_BLOCK_FINISH;
    if (body->block_state == ISAL_BLOCK_FINISH) {
        /* Whole bytes left in ISA-L's bit buffer lie beyond the body. */
        size_t overread = (size_t)body->read_in_length / 8;
        if (overread <= inflater->input_used)
            inflater->input_used -= overread;
        else
            forget_input(inflater, position(inflater) - overread);
        inflater->phase = IN_TRAILER;
    }
    return produced;
}

static void read_trailer(struct inflater *inflater)
{
    bool gzip = inflater->codec == REC_CODEC_GZIP;
    size_t whole = gzip ? GZIP_TRAILER_SIZE : ZLIB_TRAILER_SIZE;
    uint8_t *trailer = inflater->trailer;
    while (inflater->trailer_size < whole && inflater->input_used < inflater->input_size)
        trailer[inflater->trailer_size++] = inflater->input[inflater->input_used++];
    if (inflater->trailer_size < whole)
        return;

    if ((gzip ? get_le32(trailer) : get_be32(trailer)) != inflater->body.crc)
        inflater->damage = "a trailer with the wrong checksum";
    else if (gzip && get_le32(trailer + 4) != inflater->body.total_out)
        inflater->damage = "a trailer with the wrong size";
    inflater->phase = BETWEEN_MEMBERS;
}

static rec_status inflater_step(void *decoder, uint8_t *out, size_t *produced, rec_error *err)
{
    struct inflater *inflater = decoder;
    if (inflater->damage)
        return decoder_fail_damaged(err, inflater->codec, position(inflater), inflater->damage);
    if (inflater->input_used == inflater->input_size && !inflater->draining) {
        rec_status status = refill(inflater, err);
        if (status != REC_OK)
            return status;
    }

    *produced = 0;
    switch (inflater->phase) {
    case BETWEEN_MEMBERS:
        start_member(inflater);
        break;
    case IN_HEADER:
        read_header(inflater, out);
        break;
    case IN_BODY:
        *produced = read_body(inflater, out);
        break;
    case IN_TRAILER:
        read_trailer(inflater);
        break;
    }
    return REC_OK;
}

const struct decoder_type decoder_inflate = {inflater_create, inflater_step, inflater_destroy};
