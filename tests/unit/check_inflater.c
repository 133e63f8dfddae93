/* check_inflater.c: inflating from checkpoints and in both modes, against sequential zlib. */
#include "tests/support/expect.h"

#include <endian.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define PIECE_LIMIT (256 << 10)
#define MOST_PLACES 400
#define WINDOWLESS 64 /* the most bytes in a checkpoint with no window */

static const rec_codec deflaters[] = {REC_CODEC_GZIP, REC_CODEC_ZLIB};

struct place {
    uint64_t offset;
    struct blob checkpoint;
};

struct places {
    struct place items[MOST_PLACES];
    size_t count;
};

static void places_free(struct places *places)
{
    while (places->count > 0)
        blob_free(&places->items[--places->count].checkpoint);
}

static rec_inflater *open_inflater(rec_file *file, rec_codec codec, bool finds,
                                   const struct place *from)
{
    rec_inflater_options options = {.codec = codec, .finds_checkpoints = finds};
    if (from) {
        options.checkpoint = from->checkpoint.data;
        options.checkpoint_size = from->checkpoint.size;
    }
    rec_inflater *inflater = NULL;
    expect_ok(rec_inflater_new(file, &options, &inflater, NULL));
    expect_equal(rec_inflater_offset(inflater), from ? from->offset : 0);
    return inflater;
}

static void note_place(rec_inflater *inflater, struct places *places)
{
    uint8_t checkpoint[REC_MAX_CHECKPOINT];
    size_t size = rec_inflater_checkpoint(inflater, checkpoint);
    if (size == 0 || places->count == MOST_PLACES)
        return;
    struct place *place = &places->items[places->count++];
    *place = (struct place){.offset = rec_inflater_offset(inflater)};
    blob_add(&place->checkpoint, checkpoint, size);
}

/* Runs up to the first failure, which it returns. `out` and `places` may be NULL. */
static rec_status drain(rec_inflater *inflater, struct blob *out, struct places *places)
{
    for (;;) {
        uint64_t offset = rec_inflater_offset(inflater);
        const uint8_t *bytes;
        size_t size = 0;
        rec_error err = {0};
        rec_status status = rec_inflater_next(inflater, &bytes, &size, &err);
        expect_equal(rec_inflater_offset(inflater), offset + size);
        expect_equal(size <= PIECE_LIMIT, true);
        expect_status(err.status, status);
        if (status != REC_OK)
            return status;
        if (out && size > 0)
            blob_add(out, bytes, size);
        if (places)
            note_place(inflater, places);
    }
}

static rec_status inflate_all(struct disk *disk, rec_codec codec, bool finds,
                              const struct place *from, struct blob *out, struct places *places)
{
    rec_inflater *inflater = open_inflater(disk->file, codec, finds, from);
    rec_status status = drain(inflater, out, places);
    rec_inflater_free(inflater);
    return status;
}

/* Both modes give the rest of `content`, and then `ending`. */
static void expect_rest(struct disk *disk, rec_codec codec, const struct place *from,
                        const struct blob *content, rec_status ending)
{
    size_t offset = from ? from->offset : 0;
    for (int finds = 0; finds < 2; finds++) {
        struct blob out = {0};
        expect_status(inflate_all(disk, codec, finds, from, &out, NULL), ending);
        expect_equal(out.size, content->size - offset);
        if (out.data && content->data)
            expect_equal(memcmp(out.data, content->data + offset, out.size), 0);
        blob_free(&out);
    }
}

/* The same from the start and from every checkpoint. Returns the number of those. */
static size_t expect_from_everywhere(struct disk *disk, rec_codec codec, const struct blob *content,
                                     rec_status ending)
{
    struct places places = {0};
    expect_status(inflate_all(disk, codec, true, NULL, NULL, &places), ending);
    size_t count = places.count;
    expect_status(inflate_all(disk, codec, false, NULL, NULL, &places), ending);
    expect_rest(disk, codec, NULL, content, ending);
    for (size_t i = 0; i < places.count; i++)
        expect_rest(disk, codec, &places.items[i], content, ending);
    places_free(&places);
    return count;
}

static void deflate_into(struct blob *stored, z_stream *stream, int flush)
{
    uint8_t room[4096];
    do {
        stream->next_out = room;
        stream->avail_out = sizeof room;
        expect_equal(deflate(stream, flush) != Z_STREAM_ERROR, true);
        blob_add(stored, room, sizeof room - stream->avail_out);
    } while (stream->avail_out == 0);
}

/*
 * Adds a member with `runs` random runs of stored, fixed or dynamic blocks, and any content to
 * `content`. Returns a mask of the bit offsets at which runs ended.
 */
static unsigned add_member(struct blob *stored, struct blob *content, rec_codec codec, size_t runs,
                           size_t longest_run, uint64_t *seed)
{
    static const int flushes[] = {Z_BLOCK, Z_BLOCK, Z_BLOCK, Z_PARTIAL_FLUSH, Z_SYNC_FLUSH};
    z_stream stream = {0};
    bool gzip = codec == REC_CODEC_GZIP;
    expect_equal(deflateInit2(&stream, 1, Z_DEFLATED, gzip ? 31 : 15, 8, 0), Z_OK);
    gz_header header = {.hcrc = 1, .name = (Bytef *)"name", .comment = (Bytef *)"comment"};
    if (gzip && test_random(seed) % 2)
        deflateSetHeader(&stream, &header);

    /* Made in one piece, so that later runs repeat earlier ones and need the window. */
    size_t start = content->size;
    blob_add_random(content, runs * longest_run + 1, seed);
    unsigned bit_offsets = 0;
    for (size_t i = 0; i < runs; i++) {
        uint64_t kind = test_random(seed) % 5;
        uint8_t room[64];
        stream.next_out = room;
        stream.avail_out = sizeof room;
        expect_equal(deflateParams(&stream, kind == 0 ? 0 : 4, kind == 1 ? Z_FIXED : 0), Z_OK);
        blob_add(stored, room, sizeof room - stream.avail_out);

        stream.next_in = content->data + start + stream.total_in;
        stream.avail_in = (uInt)(1 + test_random(seed) % longest_run);
        deflate_into(stored, &stream, flushes[test_random(seed) % COUNT_OF(flushes)]);
        int bits = 0;
        deflatePending(&stream, NULL, &bits);
        bit_offsets |= 1U << bits % 8;
    }
    deflate_into(stored, &stream, Z_FINISH);
    content->size = start + stream.total_in;
    deflateEnd(&stream);
    return bit_offsets;
}

/* A disk with `members` of those, of which every third is empty. */
static struct disk *random_disk(struct blob *content, rec_codec codec, size_t members, size_t runs,
                                size_t longest_run, uint64_t seed)
{
    struct disk *disk = disk_new(NULL, REC_CODEC_NONE);
    for (size_t i = 0; i < (codec == REC_CODEC_GZIP ? members : 1); i++)
        add_member(&disk->bytes, content, codec, i % 3 == 1 ? 0 : runs, longest_run, &seed);
    return disk;
}

START_TEST(resuming_at_any_bit_offset_matches_sequential_zlib)
{
    uint64_t seed = 40 + (uint64_t)_i;
    struct blob content = {0};
    struct disk *disk = disk_new(NULL, REC_CODEC_NONE);
    ck_assert_uint_eq(add_member(&disk->bytes, &content, deflaters[_i], 70, 12000, &seed), 0xff);
    bool finished;
    struct blob expected = blob_inflate(&disk->bytes, &finished);
    expect_same_bytes(&content, &expected);
    ck_assert_uint_ge(expect_from_everywhere(disk, deflaters[_i], &expected, REC_OUT_OF_RANGE), 70);
    blob_free(&expected);
    blob_free(&content);
    disk_free(disk);
}
END_TEST

START_TEST(a_resumed_inflater_goes_on_into_later_members)
{
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct blob content = {0};
        struct disk *disk = random_disk(&content, REC_CODEC_GZIP, 8, 3, 4 << seed, seed);
        ck_assert_uint_ge(expect_from_everywhere(disk, REC_CODEC_GZIP, &content, REC_OUT_OF_RANGE),
                          8 + 5 * 3);
        blob_free(&content);
        disk_free(disk);
    }
}
END_TEST

START_TEST(a_resumed_inflater_checks_the_trailer_and_what_follows)
{
    struct blob content = {0};
    rec_codec codec = deflaters[_i];
    struct disk *disk = random_disk(&content, codec, 3, 4, 3000, 7);
    for (size_t back = 1; back <= (codec == REC_CODEC_GZIP ? 8 : 4); back++) {
        disk->bytes.data[disk->bytes.size - back] ^= 1;
        expect_from_everywhere(disk, codec, &content, REC_DATA_LOSS);
        disk->bytes.data[disk->bytes.size - back] ^= 1;
    }
    blob_add(&disk->bytes, "junk", 4);
    expect_from_everywhere(disk, codec, &content, REC_DATA_LOSS);
    blob_free(&content);
    disk_free(disk);
}
END_TEST

START_TEST(every_cut_gives_all_that_zlib_gives)
{
    struct blob content = {0};
    rec_codec codec = deflaters[_i];
    struct disk *disk = random_disk(&content, codec, 3, 5, 600, 11);
    while (--disk->bytes.size > 0) {
        bool finished;
        struct blob expected = blob_inflate(&disk->bytes, &finished);
        rec_status ending = finished ? REC_OUT_OF_RANGE : REC_INCOMPLETE;
        if (disk->bytes.size % 64 == 0)
            expect_from_everywhere(disk, codec, &expected, ending);
        else
            expect_rest(disk, codec, NULL, &expected, ending);
        blob_free(&expected);
    }
    expect_rest(disk, codec, NULL, &(struct blob){0}, REC_OUT_OF_RANGE);
    blob_free(&content);
    disk_free(disk);
}
END_TEST

START_TEST(a_growing_file_is_followed)
{
    uint64_t seed = 12;
    struct blob content = {0};
    struct disk *disk = random_disk(&content, REC_CODEC_GZIP, 3, 40, 40000, seed);
    size_t whole = disk->bytes.size;
    struct blob out[2] = {0};
    rec_inflater *inflaters[] = {open_inflater(disk->file, REC_CODEC_GZIP, false, NULL),
                                 open_inflater(disk->file, REC_CODEC_GZIP, true, NULL)};
    for (disk->bytes.size = 0; disk->bytes.size < whole;) {
        size_t size = disk->bytes.size + 1 + test_random(&seed) % (1 << test_random(&seed) % 18);
        disk->bytes.size = size < whole ? size : whole;
        rec_status ending = drain(inflaters[0], &out[0], NULL);
        expect_status(drain(inflaters[1], &out[1], NULL), ending);
        expect_equal(ending == REC_INCOMPLETE || ending == REC_OUT_OF_RANGE, true);
        expect_equal(out[0].size, out[1].size);
    }
    /* A cut costs a second look at the bytes since the last checkpoint, not at the whole file. */
    ck_assert_uint_le(disk->bytes_read, 4 * whole);
    for (int i = 0; i < 2; i++) {
        expect_status(drain(inflaters[i], NULL, NULL), REC_OUT_OF_RANGE);
        expect_equal(rec_inflater_file_offset(inflaters[i]), whole);
        expect_same_bytes(&out[i], &content);
        rec_inflater_free(inflaters[i]);
        blob_free(&out[i]);
    }
    blob_free(&content);
    disk_free(disk);
}
END_TEST

START_TEST(a_flushed_stream_is_not_read_twice)
{
    uint64_t seed = 13;
    struct blob content = {0};
    blob_add_random(&content, 300000, &seed);
    struct disk *disk = disk_new(NULL, REC_CODEC_NONE);
    blob_add_deflated(&disk->bytes, REC_CODEC_GZIP, content.data, content.size, Z_SYNC_FLUSH);
    expect_rest(disk, REC_CODEC_GZIP, NULL, &content, REC_INCOMPLETE);
    ck_assert_uint_eq(disk->bytes_read, 2 * disk->bytes.size);

    blob_add(&disk->bytes, "\xff", 1);
    expect_from_everywhere(disk, REC_CODEC_GZIP, &content, REC_DATA_LOSS);
    blob_free(&content);
    disk_free(disk);
}
END_TEST

START_TEST(both_modes_meet_damage_alike)
{
    struct blob content = {0};
    rec_codec codec = deflaters[_i];
    struct disk *disk = random_disk(&content, codec, 3, 5, 900, 14);
    uint64_t seed = 14;
    size_t overruns = 0;
    for (size_t at = 0; at < disk->bytes.size; at++) {
        uint8_t flip = (uint8_t)(1 << test_random(&seed) % 8);
        disk->bytes.data[at] ^= flip;
        struct blob careful = {0};
        struct blob fast = {0};
        rec_status ending = inflate_all(disk, codec, true, NULL, &careful, NULL);
        expect_status(inflate_all(disk, codec, false, NULL, &fast, NULL), ending);
        /* ISA-L may get further into a block whose Huffman code zlib refuses as incomplete. */
        if (ending == REC_DATA_LOSS && fast.size > careful.size) {
            fast.size = careful.size;
            overruns++;
        }
        expect_equal(fast.size, careful.size);
        if (fast.data && careful.data)
            expect_equal(memcmp(fast.data, careful.data, fast.size), 0);
        blob_free(&careful);
        blob_free(&fast);
        disk->bytes.data[at] ^= flip;
    }
    ck_assert_uint_le(overruns, disk->bytes.size / 200);
    blob_free(&content);
    disk_free(disk);
}
END_TEST

START_TEST(a_failed_read_can_be_retried)
{
    struct blob content = {0};
    struct disk *disk = random_disk(&content, REC_CODEC_GZIP, 3, 4, 20000, 15);
    disk->max_transfer = 5000;
    for (unsigned call = 1; call <= 10; call++) {
        struct blob out = {0};
        rec_inflater *inflater = open_inflater(disk->file, REC_CODEC_GZIP, _i, NULL);
        disk->fail_call = disk->calls + call;
        expect_status(drain(inflater, &out, NULL), REC_IO_ERROR);
        expect_status(drain(inflater, &out, NULL), REC_OUT_OF_RANGE);
        expect_same_bytes(&out, &content);
        rec_inflater_free(inflater);
        blob_free(&out);
    }
    blob_free(&content);
    disk_free(disk);
}
END_TEST

START_TEST(snappy_resumes_after_each_block)
{
    static const size_t sizes[] = {100, 0, PIECE_LIMIT, 3 * PIECE_LIMIT + 1, 7};
    uint64_t seed = 16;
    struct blob content = {0};
    struct disk *disk = disk_new(NULL, REC_CODEC_NONE);
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        blob_add_random(&content, sizes[i], &seed);
        blob_add_snappy_block(&disk->bytes, content.data + content.size - sizes[i], sizes[i]);
    }
    ck_assert_uint_eq(expect_from_everywhere(disk, REC_CODEC_SNAPPY, &content, REC_OUT_OF_RANGE),
                      5);
    disk->bytes.size--;
    content.size -= 7;
    ck_assert_uint_eq(expect_from_everywhere(disk, REC_CODEC_SNAPPY, &content, REC_INCOMPLETE), 4);
    blob_free(&content);
    disk_free(disk);
}
END_TEST

START_TEST(a_checkpoint_is_checked_before_it_is_used)
{
    struct blob content = {0};
    struct disk *disk = random_disk(&content, REC_CODEC_GZIP, 1, 2, 500, 17);
    struct places places = {0};
    expect_status(inflate_all(disk, REC_CODEC_GZIP, true, NULL, NULL, &places), REC_OUT_OF_RANGE);
    ck_assert_uint_le(places.items[places.count - 1].checkpoint.size, WINDOWLESS);
    ck_assert_uint_le(places.items[0].checkpoint.size, WINDOWLESS + places.items[0].offset);

    struct blob *checkpoint = &places.items[0].checkpoint;
    rec_inflater *inflater = NULL;
    rec_inflater_options options = {.codec = REC_CODEC_GZIP, .checkpoint = checkpoint->data};
    for (size_t at = 0; at < checkpoint->size; at++) {
        options.checkpoint_size = at;
        expect_status(rec_inflater_new(disk->file, &options, &inflater, NULL), REC_STALE);
        options.checkpoint_size = checkpoint->size;
        checkpoint->data[at] ^= 2;
        expect_status(rec_inflater_new(disk->file, &options, &inflater, NULL), REC_STALE);
        checkpoint->data[at] ^= 2;
    }
    options.codec = REC_CODEC_ZLIB;
    expect_status(rec_inflater_new(disk->file, &options, &inflater, NULL), REC_STALE);
    options.codec = REC_CODEC_NONE;
    expect_status(rec_inflater_new(disk->file, &options, &inflater, NULL), REC_BAD_REQUEST);
    expect_status(rec_inflater_new(disk->file, NULL, &inflater, NULL), REC_BAD_REQUEST);
    ck_assert_ptr_null(inflater);
    places_free(&places);
    blob_free(&content);
    disk_free(disk);
}
END_TEST

/* Blocks that refer to nothing before them can be repeated, which spares deflating it all. */
static void add_member_of_zeros(struct blob *stored, size_t run_size, size_t runs)
{
    const size_t header_size = 10;
    uint8_t *zeros = calloc(1, run_size);
    z_stream stream = {.next_in = zeros, .avail_in = (uInt)run_size};
    ck_assert_int_eq(deflateInit2(&stream, 6, Z_DEFLATED, 31, 8, 0), Z_OK);
    struct blob run = {0};
    deflate_into(&run, &stream, Z_FULL_FLUSH);
    uLong crc = 0;
    blob_add(stored, run.data, header_size);
    for (size_t i = 0; i < runs; i++) {
        blob_add(stored, run.data + header_size, run.size - header_size);
        crc = crc32_combine(crc, stream.adler, (z_off_t)run_size);
    }
    uint32_t trailer[] = {htole32((uint32_t)crc), htole32((uint32_t)(run_size * runs))};
    blob_add(stored, "\x03\x00", 2); /* an empty last block */
    blob_add(stored, trailer, sizeof trailer);
    deflateEnd(&stream);
    blob_free(&run);
    free(zeros);
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

START_TEST(a_bomb_of_over_four_gibibytes_takes_little_memory)
{
    const uint64_t run_size = 16 << 20;
    const uint64_t total = 258 * run_size;
    struct disk *disk = disk_new(NULL, REC_CODEC_NONE);
    add_member_of_zeros(&disk->bytes, run_size, total / run_size);
    ck_assert_uint_gt(total / disk->bytes.size, 1000);

    uint64_t seed = 18;
    struct blob tail = {0};
    add_member(&disk->bytes, &tail, REC_CODEC_GZIP, 3, 1000, &seed);

    /* zlib would take ten seconds over the zeros, so it only finds the way in. */
    size_t heap = heap_in_use();
    struct places places = {0};
    rec_inflater *inflater = open_inflater(disk->file, REC_CODEC_GZIP, true, NULL);
    while (places.count == 0) {
        const uint8_t *bytes;
        size_t size;
        expect_ok(rec_inflater_next(inflater, &bytes, &size, NULL));
        note_place(inflater, &places);
    }
    rec_inflater *resumed = open_inflater(disk->file, REC_CODEC_GZIP, false, &places.items[0]);
    expect_status(drain(resumed, NULL, &places), REC_OUT_OF_RANGE);
    ck_assert_uint_le(heap_in_use(), heap + (2 << 20));
    rec_inflater_free(resumed);
    rec_inflater_free(inflater);
    ck_assert_uint_eq(places.count, 3);
    ck_assert_uint_eq(places.items[1].offset, total);

    expect_status(inflate_all(disk, REC_CODEC_GZIP, true, &places.items[1], NULL, &places),
                  REC_OUT_OF_RANGE);
    ck_assert_uint_gt(places.count, 5);
    for (size_t i = 1; i < places.count; i++) {
        struct blob out = {0};
        size_t skipped = places.items[i].offset - total;
        expect_status(inflate_all(disk, REC_CODEC_GZIP, false, &places.items[i], &out, NULL),
                      REC_OUT_OF_RANGE);
        expect_same_bytes(&out, &(struct blob){tail.data + skipped, tail.size - skipped, 0});
        blob_free(&out);
    }
    blob_free(&tail);
    places_free(&places);
    disk_free(disk);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("inflater");
    tcase_add_loop_test(tests, resuming_at_any_bit_offset_matches_sequential_zlib, 0, 2);
    tcase_add_test(tests, a_resumed_inflater_goes_on_into_later_members);
    tcase_add_loop_test(tests, a_resumed_inflater_checks_the_trailer_and_what_follows, 0, 2);
    tcase_add_loop_test(tests, every_cut_gives_all_that_zlib_gives, 0, 2);
    tcase_add_test(tests, a_growing_file_is_followed);
    tcase_add_test(tests, a_flushed_stream_is_not_read_twice);
    tcase_add_loop_test(tests, both_modes_meet_damage_alike, 0, 2);
    tcase_add_loop_test(tests, a_failed_read_can_be_retried, 0, 2);
    tcase_add_test(tests, snappy_resumes_after_each_block);
    tcase_add_test(tests, a_checkpoint_is_checked_before_it_is_used);
    tcase_add_test(tests, a_bomb_of_over_four_gibibytes_takes_little_memory);

    Suite *suite = suite_create("inflater");
    suite_add_tcase(suite, tests);
    return suite;
}
