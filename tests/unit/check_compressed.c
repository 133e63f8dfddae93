/* check_compressed.c: the edges of gzip, zlib and snappy streams. */
#include "tests/support/expect.h"

#define ZLIB_CONST
#include <zlib.h>

/* Runs deflate, adding its output to `stored`. */
static void deflate_into(struct blob *stored, z_stream *stream, const uint8_t *data, size_t size,
                         int flush)
{
    stream->next_in = data;
    stream->avail_in = (uInt)size;
    do {
        uint8_t out[4096];
        stream->next_out = out;
        stream->avail_out = sizeof out;
        deflate(stream, flush);
        blob_add(stored, out, sizeof out - stream->avail_out);
    } while (stream->avail_out == 0);
}

START_TEST(gzip_members_may_be_empty_or_split_a_record)
{
    struct blob frames = blob_of_letters(2);
    for (size_t split = 0; split <= frames.size; split++) {
        struct disk *disk = disk_new(NULL, REC_CODEC_GZIP);
        blob_add_encoded(&disk->bytes, REC_CODEC_GZIP, frames.data, split);
        blob_add_encoded(&disk->bytes, REC_CODEC_GZIP, NULL, 0);
        blob_add_encoded(&disk->bytes, REC_CODEC_GZIP, frames.data + split, frames.size - split);
        expect_content(disk->file, REC_CODEC_AUTO, &frames, frames.size, REC_OUT_OF_RANGE);
        disk_free(disk);
    }
    blob_free(&frames);
}
END_TEST

START_TEST(a_gzip_header_with_every_field_may_arrive_in_pieces)
{
    struct blob frames = blob_of_letters(2);
    struct disk *disk = disk_new(NULL, REC_CODEC_GZIP);
    uint8_t text[] = "some text";
    gz_header header = {.extra = text, .extra_len = 4, .name = text, .comment = text, .hcrc = 1};
    z_stream stream = {0};
    ck_assert_int_eq(deflateInit2(&stream, 6, Z_DEFLATED, 31, 8, 0), Z_OK);
    deflateSetHeader(&stream, &header);
    deflate_into(&disk->bytes, &stream, frames.data, frames.size, Z_FINISH);
    deflateEnd(&stream);

    size_t size = disk->bytes.size;
    for (size_t split = 1; split < size; split++) {
        rec_reader *reader = open_reader(disk->file, REC_CODEC_GZIP, 0);
        uint64_t offset = 0;
        disk->bytes.size = split;
        expect_status(read_matching(reader, &offset, &frames), REC_INCOMPLETE);
        disk->bytes.size = size;
        expect_status(read_matching(reader, &offset, &frames), REC_OUT_OF_RANGE);
        expect_equal(offset, frames.size);
        rec_reader_free(reader);
    }
    disk->bytes.data[13] ^= 1;
    expect_content(disk->file, REC_CODEC_AUTO, &frames, 0, REC_DATA_LOSS);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(even_one_byte_after_the_stream_is_data_loss)
{
    uint64_t seed = 6;
    struct blob frames = {0};
    for (size_t extra = 1; extra < 60; extra++) {
        blob_add_skewed_records(&frames, 1, 8, &seed);
        struct disk *disk = disk_new(&frames, _i);
        for (size_t i = 0; i <= extra % 12; i++)
            blob_add(&disk->bytes, "", 1);
        expect_content(disk->file, REC_CODEC_AUTO, &frames, frames.size, REC_DATA_LOSS);
        disk_free(disk);
    }
    blob_free(&frames);
}
END_TEST

START_TEST(a_second_zlib_stream_is_data_loss)
{
    struct blob frames = blob_of_letters(1);
    struct disk *disk = disk_new(&frames, REC_CODEC_ZLIB);
    blob_add_encoded(&disk->bytes, REC_CODEC_ZLIB, frames.data, frames.size);
    expect_content(disk->file, REC_CODEC_AUTO, &frames, frames.size, REC_DATA_LOSS);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(a_missing_or_wrong_trailer_is_never_a_clean_end)
{
    struct blob frames = blob_of_letters(2);
    struct disk *disk = disk_new(&frames, _i);
    size_t size = disk->bytes.size;
    for (size_t position = size - (_i == REC_CODEC_GZIP ? 8 : 4); position < size; position++) {
        disk->bytes.size = position;
        expect_content(disk->file, REC_CODEC_AUTO, &frames, frames.size, REC_INCOMPLETE);
        disk->bytes.size = size;
        disk->bytes.data[position] ^= 1;
        expect_content(disk->file, REC_CODEC_AUTO, &frames, frames.size, REC_DATA_LOSS);
        disk->bytes.data[position] ^= 1;
    }
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(all_that_a_writer_has_flushed_can_be_read)
{
    static const int strategies[] = {Z_DEFAULT_STRATEGY, Z_FIXED, Z_HUFFMAN_ONLY, Z_RLE};
    static const int flushes[] = {Z_PARTIAL_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH};
    uint64_t seed = 7;
    for (int round = 0; round < 240; round++) {
        struct blob frames = {0};
        struct disk *disk = disk_new(NULL, REC_CODEC_NONE);
        rec_reader *follower = open_reader(disk->file, REC_CODEC_AUTO, 0);
        z_stream stream = {0};
        ck_assert_int_eq(deflateInit2(&stream, (int)(test_random(&seed) % 10), Z_DEFLATED,
                                      test_random(&seed) % 2 ? 31 : 15, 9, strategies[round % 4]),
                         Z_OK);
        uint64_t offset = 0;
        for (int batch = 0; batch < 20; batch++) {
            size_t flushed = frames.size;
            blob_add_skewed_records(&frames, 1 + test_random(&seed) % 4, round % 17, &seed);
            deflate_into(&disk->bytes, &stream, frames.data + flushed, frames.size - flushed,
                         flushes[round % 3]);
            if (disk->bytes.size < REC_HEADER_SIZE)
                continue;
            expect_status(read_matching(follower, &offset, &frames), REC_INCOMPLETE);
            expect_equal(offset, frames.size);
        }
        expect_content(disk->file, REC_CODEC_AUTO, &frames, frames.size, REC_INCOMPLETE);
        deflate_into(&disk->bytes, &stream, NULL, 0, Z_FINISH);
        expect_read_failure(follower, offset, REC_OUT_OF_RANGE);
        deflateEnd(&stream);
        rec_reader_free(follower);
        disk_free(disk);
        blob_free(&frames);
    }
}
END_TEST

/* Level 0 makes stored blocks, which ISA-L reads in another way. */
START_TEST(members_may_arrive_in_pieces_of_any_size)
{
    uint64_t seed = 8;
    for (int round = 0; round < 200; round++) {
        struct blob frames = {0};
        struct disk *disk = disk_new(NULL, REC_CODEC_NONE);
        for (int member = 0; member < 4; member++) {
            size_t start = frames.size;
            blob_add_skewed_records(&frames, 1 + test_random(&seed) % 8, round % 11, &seed);
            z_stream stream = {0};
            ck_assert_int_eq(deflateInit2(&stream, member * 3, Z_DEFLATED, 31, 1, 0), Z_OK);
            deflate_into(&disk->bytes, &stream, frames.data + start, frames.size - start, Z_FINISH);
            deflateEnd(&stream);
        }
        rec_reader *reader = open_reader(disk->file, REC_CODEC_GZIP, 0);
        size_t size = disk->bytes.size;
        uint64_t offset = 0;
        for (size_t shown = 0; shown < size; shown += 1 + test_random(&seed) % (1 + round % 40)) {
            disk->bytes.size = shown;
            rec_status status = read_matching(reader, &offset, &frames);
            if (status != REC_OUT_OF_RANGE)
                expect_status(status, REC_INCOMPLETE);
        }
        disk->bytes.size = size;
        expect_status(read_matching(reader, &offset, &frames), REC_OUT_OF_RANGE);
        expect_equal(offset, frames.size);
        rec_reader_free(reader);
        disk_free(disk);
        blob_free(&frames);
    }
}
END_TEST

START_TEST(no_flipped_byte_gives_a_wrong_record_or_an_early_clean_end)
{
    uint64_t seed = 9;
    struct blob frames = {0};
    blob_add_skewed_records(&frames, 12, 8, &seed);
    struct disk *disk = disk_new(&frames, _i);
    for (size_t position = 0; position < disk->bytes.size; position++) {
        uint8_t flip = 1 << test_random(&seed) % 8;
        disk->bytes.data[position] ^= flip;
        rec_reader *reader = open_reader(disk->file, _i, 0);
        uint64_t offset = 0;
        rec_status status = read_matching(reader, &offset, &frames);
        if (status == REC_OUT_OF_RANGE)
            expect_equal(offset, frames.size);
        else if (status != REC_INCOMPLETE)
            expect_status(status, REC_DATA_LOSS);
        expect_content(disk->file, _i, &frames, offset, status);
        rec_reader_free(reader);
        disk->bytes.data[position] ^= flip;
    }
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(the_records_before_a_break_in_a_long_stream_are_read)
{
    uint64_t seed = 10;
    struct blob frames = {0};
    for (int round = 0; round < 12; round++) {
        blob_add_skewed_records(&frames, 100, 13, &seed);
        struct disk *disk = disk_new(NULL, REC_CODEC_GZIP);
        blob_add_deflated(&disk->bytes, REC_CODEC_GZIP, frames.data, frames.size, Z_SYNC_FLUSH);
        blob_add(&disk->bytes, "\xff\xff\xff\xff", 4);
        expect_content(disk->file, REC_CODEC_AUTO, &frames, frames.size, REC_DATA_LOSS);
        disk_free(disk);
    }
    blob_free(&frames);
}
END_TEST

START_TEST(following_a_growing_stream_reads_each_byte_once)
{
    uint64_t seed = 11;
    struct blob frames = {0};
    blob_add_skewed_records(&frames, 100, 14, &seed);
    blob_add_random_record(&frames, 1 << 20, &seed);
    struct disk *disk = disk_new(&frames, REC_CODEC_GZIP);
    size_t size = disk->bytes.size;
    for (int skipping = 0; skipping < 2; skipping++) {
        rec_reader *reader = open_reader(disk->file, REC_CODEC_GZIP, 0);
        uint64_t offset = 0;
        uint64_t skipped;
        disk->bytes_read = 0;
        for (size_t part = 1; part <= 100; part++) {
            disk->bytes.size = size * part / 100;
            expect_status(skipping ? rec_reader_skip(reader, &offset, 1000, &skipped, NULL)
                                   : read_matching(reader, &offset, &frames),
                          part < 100 ? REC_INCOMPLETE : REC_OUT_OF_RANGE);
        }
        ck_assert_uint_eq(offset, frames.size);
        ck_assert_uint_le(disk->bytes_read, size + 8);
        rec_reader_free(reader);
    }
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(jumping_forwards_even_past_bad_payloads_never_starts_again)
{
    const size_t frame_size = 100000;
    uint64_t seed = 12;
    struct blob frames = {0};
    for (int i = 0; i < 32; i++) {
        blob_add_random_record(&frames, frame_size - REC_FRAME_OVERHEAD, &seed);
        frames.data[frames.size - 10] ^= i % 8 == 1;
    }
    struct disk *disk = disk_new(&frames, _i);
    rec_reader *reader = open_reader(disk->file, _i, 0);
    for (uint64_t start = 0; start < frames.size; start += 8 * frame_size) {
        uint64_t offset = start;
        expect_record(reader, &offset, &frames);
        expect_read_failure(reader, offset, REC_DATA_LOSS);
    }
    ck_assert_uint_le(disk->bytes_read, disk->bytes.size);
    rec_reader_free(reader);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(snappy_sizes_are_checked_before_anything_is_allocated)
{
    static const struct {
        uint8_t bytes[16];
        rec_status status;
    } blocks[] = {
        /* Nearly 4 GiB, stored in 12 bytes. */
        {{0, 0, 0, 12, 0xff, 0xff, 0xff, 0xff, 0x0f}, REC_DATA_LOSS},
        /* 1 byte, stored in nearly 4 GiB. */
        {{0xff, 0xff, 0xff, 0xff, 1}, REC_DATA_LOSS},
        /* Sizes that agree, but that the file does not hold. */
        {{0xf0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x0f}, REC_INCOMPLETE},
        {{0, 0, 0, 12, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80}, REC_DATA_LOSS},
        {{0}, REC_DATA_LOSS},
    };
    struct blob frames = blob_of_letters(2);
    for (int i = 0; i < COUNT_OF(blocks); i++) {
        struct disk *disk = disk_new(&frames, REC_CODEC_SNAPPY);
        blob_add(&disk->bytes, blocks[i].bytes, sizeof blocks[i].bytes);
        expect_content(disk->file, REC_CODEC_AUTO, &frames, frames.size, blocks[i].status);
        ck_assert_uint_le(disk->largest_read, 1024);
        disk_free(disk);
    }
    blob_free(&frames);
}
END_TEST

START_TEST(snappy_blocks_may_have_any_size)
{
    static const char zeros[1 << 20];
    struct blob frames = {0};
    blob_add_record(&frames, zeros, sizeof zeros);
    struct disk *disk = disk_new(NULL, REC_CODEC_SNAPPY);
    for (size_t i = 0; i < REC_HEADER_SIZE; i++)
        blob_add_encoded(&disk->bytes, REC_CODEC_SNAPPY, frames.data + i, 1);
    blob_add_snappy_block(&disk->bytes, "", 0);
    blob_add_snappy_block(&disk->bytes, zeros, sizeof zeros);
    blob_add_snappy_block(&disk->bytes, frames.data + frames.size - 4, 4);
    expect_content(disk->file, REC_CODEC_AUTO, &frames, frames.size, REC_OUT_OF_RANGE);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("compressed");
    tcase_add_test(tests, gzip_members_may_be_empty_or_split_a_record);
    tcase_add_test(tests, a_gzip_header_with_every_field_may_arrive_in_pieces);
    tcase_add_loop_test(tests, even_one_byte_after_the_stream_is_data_loss, REC_CODEC_GZIP,
                        REC_CODEC_ZLIB + 1);
    tcase_add_test(tests, a_second_zlib_stream_is_data_loss);
    tcase_add_loop_test(tests, a_missing_or_wrong_trailer_is_never_a_clean_end, REC_CODEC_GZIP,
                        REC_CODEC_ZLIB + 1);
    tcase_add_test(tests, all_that_a_writer_has_flushed_can_be_read);
    tcase_add_test(tests, members_may_arrive_in_pieces_of_any_size);
    tcase_add_loop_test(tests, no_flipped_byte_gives_a_wrong_record_or_an_early_clean_end,
                        REC_CODEC_GZIP, REC_CODEC_SNAPPY + 1);
    tcase_add_test(tests, the_records_before_a_break_in_a_long_stream_are_read);
    tcase_add_test(tests, following_a_growing_stream_reads_each_byte_once);
    tcase_add_loop_test(tests, jumping_forwards_even_past_bad_payloads_never_starts_again,
                        REC_CODEC_GZIP, REC_CODEC_SNAPPY + 1);
    tcase_add_test(tests, snappy_sizes_are_checked_before_anything_is_allocated);
    tcase_add_test(tests, snappy_blocks_may_have_any_size);

    Suite *suite = suite_create("compressed");
    suite_add_tcase(suite, tests);
    return suite;
}
