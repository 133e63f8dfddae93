/* check_reader.c: reading, skipping and counting, in every mode. */
#include "tests/support/expect.h"

#include <errno.h>
#include <stdio.h>

static const struct mode {
    rec_codec codec;
    size_t buffer_size;
} modes[] = {
    {REC_CODEC_NONE, 0}, {REC_CODEC_NONE, 25}, {REC_CODEC_NONE, 1 << 16},
    {REC_CODEC_GZIP, 0}, {REC_CODEC_ZLIB, 0},  {REC_CODEC_SNAPPY, 0},
};

/* The test at hand builds `frames`, and then stores and opens them. */
static struct blob frames;
static struct disk *disk;
static rec_reader *reader;

static void open_frames(int mode)
{
    disk = disk_new(&frames, modes[mode].codec);
    reader = open_reader(disk->file, REC_CODEC_AUTO, modes[mode].buffer_size);
}

static void close_frames(void)
{
    rec_reader_free(reader);
    reader = NULL;
    disk_free(disk);
    blob_free(&frames);
}

static void expect_counts(rec_status status, uint64_t records, uint64_t end_offset)
{
    rec_counts counts;
    expect_status(rec_reader_count(reader, &counts, NULL), status);
    expect_equal(counts.records, records);
    expect_equal(counts.payload_bytes, end_offset - records * REC_FRAME_OVERHEAD);
    expect_equal(counts.end_offset, end_offset);
}

static rec_error expect_skip(uint64_t offset, uint64_t count, rec_status status, uint64_t records,
                             uint64_t end)
{
    rec_error err = {0};
    uint64_t skipped = UINT64_MAX;
    expect_status(rec_reader_skip(reader, &offset, count, &skipped, &err), status);
    expect_equal(skipped, records);
    expect_equal(offset, end);
    return err;
}

static void expect_all_records(uint64_t count)
{
    uint64_t offset = 0;
    expect_status(read_matching(reader, &offset, &frames), REC_OUT_OF_RANGE);
    expect_equal(offset, frames.size);
    expect_counts(REC_OK, count, frames.size);
}

START_TEST(an_empty_file_has_no_records)
{
    open_frames(_i);
    expect_all_records(0);
    expect_skip(0, 1, REC_OUT_OF_RANGE, 0, 0);
    close_frames();
}
END_TEST

START_TEST(records_come_in_order_and_then_the_end_twice)
{
    static const char *const texts[] = {"foo", "bar", "", "xxxx"};
    for (int i = 0; i < COUNT_OF(texts); i++)
        blob_add_text_record(&frames, texts[i]);
    open_frames(_i);
    uint64_t offset = 0;
    for (int i = 0; i < COUNT_OF(texts); i++)
        expect_record(reader, &offset, &frames);
    expect_read_failure(reader, offset, REC_OUT_OF_RANGE);
    expect_read_failure(reader, offset, REC_OUT_OF_RANGE);
    close_frames();
}
END_TEST

START_TEST(a_hundred_thousand_records_come_back)
{
    for (int i = 0; i < 100000; i++) {
        char text[16];
        snprintf(text, sizeof text, "%d.", i);
        blob_add_text_record(&frames, text);
    }
    open_frames(_i);
    expect_all_records(100000);
    close_frames();
}
END_TEST

START_TEST(records_of_skewed_sizes_come_back_through_short_reads)
{
    uint64_t seed = 301;
    blob_add_skewed_records(&frames, 500, 17, &seed);
    blob_add_random_record(&frames, 1 << 20, &seed);
    open_frames(_i);
    disk->max_transfer = 1021;
    expect_all_records(501);
    close_frames();
}
END_TEST

START_TEST(reads_can_jump_back_and_forth)
{
    uint64_t seed = 4;
    uint64_t offsets[200];
    for (int i = 0; i < COUNT_OF(offsets); i++) {
        offsets[i] = frames.size;
        blob_add_skewed_records(&frames, 1, 17, &seed);
    }
    open_frames(_i);
    for (int round = 0; round < 100; round++) {
        uint64_t offset = offsets[test_random(&seed) % COUNT_OF(offsets)];
        expect_record(reader, &offset, &frames);
    }
    close_frames();
}
END_TEST

START_TEST(a_failed_read_leaves_the_offset_alone_and_a_retry_succeeds)
{
    uint64_t seed = 5;
    blob_add_skewed_records(&frames, 8, 10, &seed);
    blob_add_random_record(&frames, 300000, &seed);
    blob_add_text_record(&frames, "last");
    disk = disk_new(&frames, modes[_i].codec);
    disk->keep_failing = true;
    for (unsigned call = 1; call == 1 || disk->failures > 0; call++) {
        rec_reader_free(reader);
        reader = open_reader(disk->file, REC_CODEC_AUTO, modes[_i].buffer_size);
        disk->calls = disk->failures = 0;
        disk->fail_call = call;
        uint64_t offset = 0;
        if (read_matching(reader, &offset, &frames) != REC_OUT_OF_RANGE)
            expect_equal(expect_read_failure(reader, offset, REC_IO_ERROR).sys_errno, EIO);
        disk->fail_call = 0;
        expect_status(read_matching(reader, &offset, &frames), REC_OUT_OF_RANGE);
        expect_equal(offset, frames.size);
    }
    close_frames();
}
END_TEST

/* This covers the length, its checksum, the payload and its checksum. */
START_TEST(every_flipped_byte_of_a_record_is_data_loss)
{
    for (size_t position = 0; position < 3 * LETTER_FRAME; position++) {
        frames = blob_of_letters(3);
        frames.data[position] ^= 0x40;
        disk = disk_new(&frames, modes[_i].codec);
        reader = open_reader(disk->file, modes[_i].codec, modes[_i].buffer_size);
        uint64_t start = position - position % LETTER_FRAME;
        expect_content(disk->file, modes[_i].codec, &frames, start, REC_DATA_LOSS);

        rec_error err = expect_read_failure(reader, start, REC_DATA_LOSS);
        if (position - start < REC_HEADER_SIZE) {
            expect_equal(err.next_offset, REC_NO_OFFSET);
            expect_counts(REC_DATA_LOSS, start / LETTER_FRAME, start);
        } else {
            expect_equal(err.next_offset, start + LETTER_FRAME);
            expect_status(read_matching(reader, &err.next_offset, &frames), REC_OUT_OF_RANGE);
            expect_equal(err.next_offset, frames.size);
            expect_counts(REC_OK, 3, frames.size);
        }
        close_frames();
    }
}
END_TEST

START_TEST(every_cut_inside_a_record_is_incomplete)
{
    for (size_t size = 0; size <= 3 * LETTER_FRAME; size++) {
        frames = blob_of_letters(3);
        frames.size = size;
        open_frames(_i);
        size_t torn = size % LETTER_FRAME;
        size_t end = size - torn;
        rec_status status = torn ? REC_INCOMPLETE : REC_OUT_OF_RANGE;
        uint64_t next = torn < REC_HEADER_SIZE ? REC_NO_OFFSET : end + LETTER_FRAME;
        expect_content(disk->file, modes[_i].codec, &frames, end, status);
        expect_equal(expect_read_failure(reader, end, status).next_offset, next);
        expect_equal(expect_skip(0, 4, status, end / LETTER_FRAME, end).next_offset, next);
        expect_counts(torn ? REC_INCOMPLETE : REC_OK, end / LETTER_FRAME, end);
        close_frames();
    }
}
END_TEST

START_TEST(reads_at_and_past_the_end_are_out_of_range)
{
    static const uint64_t offsets[] = {40, 41, 1 << 30, INT64_MAX - 5, INT64_MAX, UINT64_MAX};
    frames = blob_of_letters(2);
    open_frames(_i);
    for (int i = 0; i < COUNT_OF(offsets); i++) {
        expect_read_failure(reader, offsets[i], REC_OUT_OF_RANGE);
        expect_skip(offsets[i], 1, REC_OUT_OF_RANGE, 0, offsets[i]);
    }
    expect_all_records(2);
    close_frames();
}
END_TEST

START_TEST(a_tail_of_zeros_or_log_text_is_data_loss)
{
    static const char tails[][16] = {"", "INFO hello there"};
    for (int i = 0; i < COUNT_OF(tails); i++) {
        frames = blob_of_letters(1);
        blob_add(&frames, tails[i], sizeof tails[i]);
        blob_add_text_record(&frames, "unreachable");
        open_frames(_i);
        expect_content(disk->file, REC_CODEC_AUTO, &frames, LETTER_FRAME, REC_DATA_LOSS);
        close_frames();
    }
}
END_TEST

START_TEST(skipping_stops_where_asked_or_at_the_end)
{
    frames = blob_of_letters(4);
    open_frames(_i);
    expect_skip(20, 0, REC_OK, 0, 20);
    expect_skip(20, 2, REC_OK, 2, 60);
    expect_skip(60, 1, REC_OK, 1, 80);
    expect_skip(40, 3, REC_OUT_OF_RANGE, 2, 80);
    expect_skip(21, 1, REC_DATA_LOSS, 0, 21);
    expect_all_records(4);
    close_frames();
}
END_TEST

START_TEST(a_record_over_the_limit_is_refused_and_can_be_skipped)
{
    blob_add_text_record(&frames, "12345");
    blob_add_text_record(&frames, "1234");
    disk = disk_new(&frames, modes[_i].codec);
    rec_reader_options options = {.buffer_size = modes[_i].buffer_size, .max_record = 4};
    expect_ok(rec_reader_new(disk->file, &options, &reader, NULL));
    uint64_t offset = expect_read_failure(reader, 0, REC_TOO_LARGE).next_offset;
    expect_skip(0, 1, REC_OK, 1, offset);
    expect_record(reader, &offset, &frames);
    close_frames();
}
END_TEST

START_TEST(an_absurd_length_neither_wraps_nor_allocates)
{
    static const uint64_t sizes[] = {1ULL << 31, 1ULL << 32, 1ULL << 62, UINT64_MAX - 16,
                                     UINT64_MAX};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        frames = blob_of_letters(1);
        blob_add_header(&frames, sizes[i]);
        blob_add_text_record(&frames, "too little");
        open_frames(_i);
        uint64_t next = sizes[i] < INT64_MAX ? 36 + sizes[i] : INT64_MAX;
        expect_equal(expect_read_failure(reader, 20, REC_TOO_LARGE).next_offset, next);
        expect_equal(expect_skip(0, 2, REC_INCOMPLETE, 1, 20).next_offset, next);
        expect_counts(REC_INCOMPLETE, 1, 20);

        rec_reader_free(reader);
        rec_reader_options options = {.max_record = UINT64_MAX - 1};
        expect_ok(rec_reader_new(disk->file, &options, &reader, NULL));
        rec_status status = sizes[i] > options.max_record ? REC_TOO_LARGE : REC_INCOMPLETE;
        expect_equal(expect_read_failure(reader, 20, status).next_offset, next);
        ck_assert_uint_le(disk->largest_read, 1 << 20);
        close_frames();
    }
}
END_TEST

START_TEST(a_file_that_grows_from_nothing_gives_each_record_once)
{
    frames = blob_of_letters(5);
    open_frames(_i);
    size_t size = disk->bytes.size;
    uint64_t offset = 0;
    for (disk->bytes.size = 0; disk->bytes.size < size; disk->bytes.size++) {
        bool at_boundary =
            modes[_i].codec == REC_CODEC_NONE && disk->bytes.size % LETTER_FRAME == 0;
        bool clean = at_boundary || disk->bytes.size == 0;
        expect_status(read_matching(reader, &offset, &frames),
                      clean ? REC_OUT_OF_RANGE : REC_INCOMPLETE);
    }
    expect_status(read_matching(reader, &offset, &frames), REC_OUT_OF_RANGE);
    expect_equal(offset, frames.size);
    expect_counts(REC_OK, 5, frames.size);
    close_frames();
}
END_TEST

START_TEST(damage_is_forgotten_once_the_file_is_mended)
{
    frames = blob_of_letters(3);
    frames.data[33] ^= 1;
    open_frames(_i);
    expect_read_failure(reader, 20, REC_DATA_LOSS);
    frames.data[33] ^= 1;
    disk->bytes.size = 0;
    blob_add_encoded(&disk->bytes, modes[_i].codec, frames.data, frames.size);
    uint64_t offset = 20;
    expect_record(reader, &offset, &frames);
    close_frames();
}
END_TEST

START_TEST(a_buffered_torn_tail_is_not_mixed_with_its_replacement)
{
    for (int skipping = 0; skipping < 2; skipping++) {
        frames = blob_of_letters(1);
        disk = disk_new(&frames, REC_CODEC_NONE);
        blob_add_header(&disk->bytes, 2);
        reader = open_reader(disk->file, REC_CODEC_AUTO, 1000);
        uint64_t offset = 0;
        expect_record(reader, &offset, &frames);

        blob_add_text_record(&frames, "the replacement");
        disk->bytes.size = 0;
        blob_add(&disk->bytes, frames.data, frames.size);
        if (skipping)
            expect_skip(offset, 1, REC_OK, 1, frames.size);
        else
            expect_record(reader, &offset, &frames);
        close_frames();
    }
}
END_TEST

START_TEST(a_buffer_saves_reads)
{
    frames = blob_of_letters(26);
    disk = disk_new(&frames, REC_CODEC_NONE);
    reader = open_reader(disk->file, REC_CODEC_NONE, frames.size);
    for (uint64_t offset = 0; offset < frames.size;)
        expect_record(reader, &offset, &frames);
    ck_assert_uint_eq(disk->calls, 1);
    close_frames();
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("reader");
    tcase_add_loop_test(tests, an_empty_file_has_no_records, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, records_come_in_order_and_then_the_end_twice, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, a_hundred_thousand_records_come_back, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, records_of_skewed_sizes_come_back_through_short_reads, 0,
                        COUNT_OF(modes));
    tcase_add_loop_test(tests, reads_can_jump_back_and_forth, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, a_failed_read_leaves_the_offset_alone_and_a_retry_succeeds, 0,
                        COUNT_OF(modes));
    tcase_add_loop_test(tests, every_flipped_byte_of_a_record_is_data_loss, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, every_cut_inside_a_record_is_incomplete, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, reads_at_and_past_the_end_are_out_of_range, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, a_tail_of_zeros_or_log_text_is_data_loss, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, skipping_stops_where_asked_or_at_the_end, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, a_record_over_the_limit_is_refused_and_can_be_skipped, 0,
                        COUNT_OF(modes));
    tcase_add_loop_test(tests, an_absurd_length_neither_wraps_nor_allocates, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, a_file_that_grows_from_nothing_gives_each_record_once, 0,
                        COUNT_OF(modes));
    tcase_add_loop_test(tests, damage_is_forgotten_once_the_file_is_mended, 0, COUNT_OF(modes));
    tcase_add_test(tests, a_buffered_torn_tail_is_not_mixed_with_its_replacement);
    tcase_add_test(tests, a_buffer_saves_reads);

    Suite *suite = suite_create("reader");
    suite_add_tcase(suite, tests);
    return suite;
}
