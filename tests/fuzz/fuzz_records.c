/*
 * fuzz_records.c: readers, scanners, inflaters and salvage, in every codec.
 *
 * The recipe builds frames, compresses them, and damages them before or after. zlib and snappy then
 * tell what the stored bytes hold, and every way of reading must agree with them.
 */
#include "tests/fuzz/fuzz.h"

#include <snappy-c.h>
#define ZLIB_CONST
#include <zlib.h>

#define MAX_CONTENT ((size_t)1 << 20)
#define SNAPPY_PREFIX 4

struct sample {
    rec_codec codec;
    struct byte_buffer stored;
    size_t visible;             /* the file is this much of `stored`, so that it can grow */
    struct byte_buffer content; /* all that can be decompressed */
    rec_status stream_end;      /* REC_OUT_OF_RANGE, REC_INCOMPLETE or REC_DATA_LOSS */
    bool is_genuine;            /* what the compressor wrote, or a start of it */
    rec_file *file;
};

/* ---- Making the file ---- */

static void add_piece(struct byte_buffer *frames, struct recipe *recipe)
{
    uint64_t kind = take(recipe, 1);
    uint64_t size = take(recipe, 1);
    if (kind == 255 && frames->size < MAX_CONTENT / 2) {
        buffer_add_frame(frames, NULL, size * 1100); /* beyond the size of every buffer */
    } else if (kind > 240) {
        uint8_t header[REC_HEADER_SIZE];
        put_le64(header, take(recipe, 1 + size % 8));
        put_le32(header + 8, rec_crc_mask(rec_crc32c(0, header, 8)));
        buffer_add(frames, header, sizeof header);
    } else if (kind > 220) {
        buffer_damage(frames, recipe);
    } else if (kind > 210 && frames->size > size) {
        struct byte_buffer nested = {0};
        buffer_add_frame(&nested, frames->data, size);
        buffer_add(frames, nested.data, nested.size);
        byte_buffer_fini(&nested);
    } else {
        struct recipe payload = take_bytes(recipe, size);
        buffer_add_frame(frames, payload.next, payload.left);
    }
}

static int window_bits(rec_codec codec)
{
    return codec == REC_CODEC_GZIP ? MAX_WBITS + 16 : MAX_WBITS;
}

/* Adds a gzip member, a zlib stream or a snappy block. */
static void add_compressed(struct sample *sample, const uint8_t *bytes, size_t size, uint64_t style)
{
    struct byte_buffer *stored = &sample->stored;
    size_t start = stored->size;
    size_t room = 2 * size + 256;
    buffer_resize(stored, start + SNAPPY_PREFIX + room);
    uint8_t *out = stored->data + start;
    if (sample->codec == REC_CODEC_SNAPPY) {
        REQUIRE(snappy_compress((const char *)bytes, size, (char *)out + SNAPPY_PREFIX, &room) ==
                SNAPPY_OK);
        put_le32(out, __builtin_bswap32((uint32_t)room));
        stored->size = start + SNAPPY_PREFIX + room;
        return;
    }
    z_stream stream = {.next_in = bytes, .avail_in = size / 2, .next_out = out, .avail_out = room};
    REQUIRE(deflateInit2(&stream, (int)(style % 4), Z_DEFLATED, window_bits(sample->codec), 1,
                         (int)(style / 4 % 5)) == Z_OK);
    deflate(&stream, (int)(style / 20 % 4));
    stream.avail_in += size - size / 2;
    REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    stored->size = start + stream.total_out;
    deflateEnd(&stream);
}

static void store(struct sample *sample, struct recipe *recipe)
{
    uint64_t style = take(recipe, 1);
    uint64_t piece_count = take(recipe, 1) % 16;
    struct byte_buffer frames = {0};
    buffer_resize(&frames, 0);
    while (piece_count-- > 0)
        add_piece(&frames, recipe);
    if (sample->codec == REC_CODEC_NONE) {
        sample->stored = frames;
        return;
    }
    size_t split = sample->codec == REC_CODEC_ZLIB ? 0 : take(recipe, 2) % (frames.size + 1);
    if (split > 0)
        add_compressed(sample, frames.data, split, style);
    add_compressed(sample, frames.data + split, frames.size - split, style);
    byte_buffer_fini(&frames);

    struct byte_buffer sound = {0};
    buffer_add(&sound, sample->stored.data, sample->stored.size);
    for (uint64_t left = take(recipe, 1) % 4; left > 0; left--)
        buffer_damage(&sample->stored, recipe);
    sample->is_genuine = sample->stored.size <= sound.size &&
                         same_bytes(sample->stored.data, sound.data, sample->stored.size);
    byte_buffer_fini(&sound);
}

static int read_at(void *context, uint64_t offset, void *into, size_t size, size_t *done)
{
    const struct sample *sample = context;
    *done = offset < sample->visible ? smaller(size, sample->visible - offset) : 0;
    if (*done > 0)
        memcpy(into, sample->stored.data + offset, *done);
    return 0;
}

static int size_of(void *context, uint64_t *size)
{
    *size = ((const struct sample *)context)->visible;
    return 0;
}

static const rec_io sample_io = {.read_at = read_at, .size = size_of};

/* ---- What it holds, told without the library ---- */

static rec_status inflate_all(struct sample *sample)
{
    z_stream stream = {.next_in = sample->stored.data, .avail_in = sample->stored.size};
    REQUIRE(inflateInit2(&stream, window_bits(sample->codec)) == Z_OK);
    int result = Z_STREAM_END;
    while (result == Z_OK || (result == Z_STREAM_END && stream.avail_in > 0)) {
        bool is_gzip = sample->codec == REC_CODEC_GZIP;
        if (result == Z_STREAM_END && (is_gzip ? *stream.next_in != 0x1f : stream.total_in > 0)) {
            result = Z_DATA_ERROR;
            break;
        }
        if (result == Z_STREAM_END)
            inflateReset(&stream);
        uint8_t out[4096];
        stream.next_out = out;
        stream.avail_out = sizeof out;
        result = inflate(&stream, Z_NO_FLUSH);
        buffer_add(&sample->content, out, sizeof out - stream.avail_out);
    }
    inflateEnd(&stream);
    if (result == Z_STREAM_END)
        return REC_OUT_OF_RANGE;
    return result == Z_BUF_ERROR ? REC_INCOMPLETE : REC_DATA_LOSS;
}

static rec_status unsnap_all(struct sample *sample)
{
    struct recipe rest = {sample->stored.data, sample->stored.size};
    while (rest.left >= SNAPPY_PREFIX) {
        size_t stored_size = __builtin_bswap32((uint32_t)take(&rest, SNAPPY_PREFIX));
        struct recipe block = take_bytes(&rest, stored_size);
        const char *bytes = (const char *)block.next;
        size_t size = 0;
        if (block.left < stored_size)
            return REC_INCOMPLETE;
        if (snappy_validate_compressed_buffer(bytes, block.left) ||
            snappy_uncompressed_length(bytes, block.left, &size))
            return REC_DATA_LOSS;
        buffer_resize(&sample->content, sample->content.size + size);
        char *out = (char *)sample->content.data + sample->content.size - size;
        REQUIRE(snappy_uncompress(bytes, block.left, out, &size) == SNAPPY_OK);
    }
    return rest.left ? REC_INCOMPLETE : REC_OUT_OF_RANGE;
}

static rec_status unpack(struct sample *sample)
{
    buffer_resize(&sample->content, 0);
    if (sample->codec == REC_CODEC_SNAPPY)
        return unsnap_all(sample);
    if (sample->codec != REC_CODEC_NONE)
        return inflate_all(sample);
    buffer_add(&sample->content, sample->stored.data, sample->stored.size);
    return REC_OUT_OF_RANGE;
}

static bool is_guarded(const uint8_t *bytes, size_t size)
{
    return get_le32(bytes + size) == rec_crc_mask(rec_crc32c(0, bytes, size));
}

struct outcome {
    uint64_t records;
    uint64_t end_offset;
    rec_status status;
};

static struct outcome expected(const struct sample *sample, bool verify)
{
    struct outcome outcome = {.status = sample->stream_end};
    for (size_t left; (left = sample->content.size - outcome.end_offset) > 0; outcome.records++) {
        const uint8_t *frame = sample->content.data + outcome.end_offset;
        bool is_bad = left >= REC_HEADER_SIZE && !is_guarded(frame, 8);
        bool is_cut = left < REC_FRAME_OVERHEAD || get_le64(frame) > left - REC_FRAME_OVERHEAD;
        is_bad = is_bad || (verify && !is_cut && !is_guarded(frame + 12, get_le64(frame)));
        if (is_bad || is_cut) {
            is_bad |= sample->stream_end == REC_DATA_LOSS;
            outcome.status = is_bad ? REC_DATA_LOSS : REC_INCOMPLETE;
            break;
        }
        outcome.end_offset += get_le64(frame) + REC_FRAME_OVERHEAD;
    }
    return outcome;
}

/* Inflaters differ in how soon they notice damage, but none may call it a clean end. */
static bool may_be_damaged(const struct sample *sample)
{
    return sample->stream_end != REC_OUT_OF_RANGE && !sample->is_genuine;
}

static void check_outcome(const struct sample *sample, struct outcome got, bool verify)
{
    struct outcome wanted = expected(sample, verify);
    if (may_be_damaged(sample)) {
        REQUIRE(got.status == REC_DATA_LOSS || got.status == REC_INCOMPLETE);
        return;
    }
    REQUIRE(got.records == wanted.records && got.end_offset == wanted.end_offset);
    REQUIRE(got.status == wanted.status);
}

/* ---- The ways of reading ---- */

static void check_reader(struct sample *sample, struct recipe *recipe)
{
    rec_reader_options options = {.codec = sample->codec, .buffer_size = take(recipe, 1) * 3};
    rec_reader *reader = NULL;
    REQUIRE(rec_reader_new(sample->file, &options, &reader, NULL) == REC_OK);
    struct outcome got = {0};
    rec_record record;
    while ((got.status = rec_reader_read(reader, &got.end_offset, &record, NULL)) == REC_OK) {
        size_t start = got.end_offset - REC_FOOTER_SIZE - record.size;
        REQUIRE(is_guarded(record.data, record.size));
        if (got.end_offset <= sample->content.size)
            REQUIRE(same_bytes(record.data, sample->content.data + start, record.size));
        got.records++;
    }
    if (got.status == REC_TOO_LARGE && !may_be_damaged(sample))
        REQUIRE(get_le64(sample->content.data + got.end_offset) > REC_DEFAULT_MAX_RECORD);
    else if (got.status != REC_TOO_LARGE)
        check_outcome(sample, got, true);

    /* The same reader goes back, and passes over the payloads. */
    got.end_offset = 0;
    got.status = rec_reader_skip(reader, &got.end_offset, UINT64_MAX, &got.records, NULL);
    check_outcome(sample, got, false);
    rec_reader_free(reader);
}

/* Scans in small steps, while the file grows to its size. */
static void check_scanner(struct sample *sample, struct recipe *recipe)
{
    rec_scanner_options options = {.codec = sample->codec, .verify = take(recipe, 1) & 1};
    uint64_t max_records = 1 + take(recipe, 1);
    uint64_t max_bytes = 1 + take(recipe, 2);
    size_t growth = 1 + sample->stored.size / (1 + take(recipe, 1));
    rec_scanner *scanner = NULL;
    rec_index *index = NULL;
    REQUIRE(rec_scanner_new(sample->file, &options, &scanner, NULL) == REC_OK);
    REQUIRE(rec_index_new(&index, NULL) == REC_OK);
    rec_status status;
    sample->visible = 0;
    do {
        sample->visible = smaller(sample->visible + growth, sample->stored.size);
        while ((status = rec_scanner_run(scanner, index, max_records, max_bytes, NULL)) == REC_OK)
            continue;
    } while (sample->visible < sample->stored.size && status != REC_DATA_LOSS);
    sample->visible = sample->stored.size;

    REQUIRE(rec_scanner_offset(scanner) == rec_index_end(index));
    check_outcome(sample, (struct outcome){rec_index_count(index), rec_index_end(index), status},
                  options.verify);
    rec_index_free(index);
    rec_scanner_free(scanner);
}

/* Changes to a new inflater at every checkpoint. */
static void check_inflater(struct sample *sample)
{
    static uint8_t checkpoint[REC_MAX_CHECKPOINT];
    rec_inflater_options options = {.codec = sample->codec, .finds_checkpoints = true};
    rec_inflater *inflater = NULL;
    REQUIRE(rec_inflater_new(sample->file, &options, &inflater, NULL) == REC_OK);
    const uint8_t *bytes;
    size_t size;
    size_t done = 0;
    rec_status status;
    while ((status = rec_inflater_next(inflater, &bytes, &size, NULL)) == REC_OK) {
        size_t known = done < sample->content.size ? sample->content.size - done : 0;
        REQUIRE(!known || same_bytes(bytes, sample->content.data + done, smaller(size, known)));
        done += size;
        if (size > 0 && (options.checkpoint_size = rec_inflater_checkpoint(inflater, checkpoint))) {
            options.checkpoint = checkpoint;
            rec_inflater_free(inflater);
            REQUIRE(rec_inflater_new(sample->file, &options, &inflater, NULL) == REC_OK);
        }
        REQUIRE(rec_inflater_offset(inflater) == done);
    }
    if (may_be_damaged(sample))
        REQUIRE(status == REC_DATA_LOSS || status == REC_INCOMPLETE);
    else
        REQUIRE(status == sample->stream_end && done == sample->content.size);
    rec_inflater_free(inflater);
}

/* The result is whole, it begins with all that came before the damage, and no damage is hidden. */
static void check_salvage(struct sample *sample)
{
    struct outcome sound = expected(sample, true);
    rec_codec codec = REC_CODEC_AUTO;
    rec_status detected = rec_detect(sample->file, &codec, NULL);
    if (sound.records > 0 && !may_be_damaged(sample))
        REQUIRE(detected == REC_OK && codec == sample->codec);

    rec_file *to = NULL;
    rec_salvaged totals;
    REQUIRE(rec_file_memory(NULL, 0, &to, NULL) == REC_OK);
    rec_status status = rec_salvage(sample->file, to,
                                    &(rec_salvage_options){.codec = REC_CODEC_NONE}, &totals, NULL);
    REQUIRE(status == REC_OK || (status == REC_NOT_RECORD_FILE && detected != REC_OK));
    struct sample saved = {.content = buffer_of_file(to), .stream_end = REC_OUT_OF_RANGE};
    if (status == REC_OK) {
        struct outcome kept = expected(&saved, true);
        REQUIRE(kept.status == REC_OUT_OF_RANGE && kept.records == totals.records);
    }
    if (detected == REC_OK && codec == sample->codec) {
        REQUIRE((totals.damaged_ranges == 0) == (sound.status == REC_OUT_OF_RANGE));
        REQUIRE(saved.content.size >= sound.end_offset);
        REQUIRE(same_bytes(saved.content.data, sample->content.data, sound.end_offset));
    }
    byte_buffer_fini(&saved.content);
    rec_file_close(to, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct recipe recipe = {data, size};
    uint64_t mode = take(&recipe, 1);
    struct recipe settings = take_bytes(&recipe, 5);
    struct sample sample = {.codec = REC_CODEC_NONE + mode % 4};
    if (mode & 4)
        buffer_add(&sample.stored, recipe.next, recipe.left);
    else
        store(&sample, &recipe);
    sample.visible = sample.stored.size;
    sample.stream_end = unpack(&sample);
    REQUIRE(rec_file_new(&sample_io, &sample, &sample.file, NULL) == REC_OK);

    uint64_t way = mode / 8 % 4;
    if (way == 0)
        check_reader(&sample, &settings);
    else if (way == 1)
        check_salvage(&sample);
    else if (way == 2 || sample.codec == REC_CODEC_NONE)
        check_scanner(&sample, &settings);
    else
        check_inflater(&sample);
    rec_file_close(sample.file, NULL);
    byte_buffer_fini(&sample.stored);
    byte_buffer_fini(&sample.content);
    return 0;
}
