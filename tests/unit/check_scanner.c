/* check_scanner.c: scanning in steps, on files that are large, growing or failing. */
#include "tests/support/expect.h"

#include "bytes.h"

#include <fcntl.h>
#include <unistd.h>

/* The loop index of most tests picks a codec, and whether to verify. */
#define MODE_COUNT 8

struct scan {
    rec_scanner *scanner;
    rec_index *index;
};

static rec_scanner_options options_of(int mode)
{
    return (rec_scanner_options){.codec = REC_CODEC_NONE + mode / 2, .verify = mode % 2};
}

static struct scan scan_start(rec_file *file, rec_scanner_options options)
{
    struct scan scan = {0};
    expect_ok(rec_scanner_new(file, &options, &scan.scanner, NULL));
    expect_ok(rec_index_new(&scan.index, NULL));
    return scan;
}

static rec_status scan_run(struct scan scan, uint64_t max_records, uint64_t max_bytes)
{
    return rec_scanner_run(scan.scanner, scan.index, max_records, max_bytes, NULL);
}

static rec_status scan_on(struct scan scan)
{
    return scan_run(scan, UINT64_MAX, UINT64_MAX);
}

static void scan_free(struct scan scan)
{
    rec_scanner_free(scan.scanner);
    rec_index_free(scan.index);
}

/* Ends a scan that must have indexed exactly `frames`. */
static void scan_finish(struct scan scan, const struct blob *frames)
{
    rec_index *expected = NULL;
    expect_ok(rec_index_new(&expected, NULL));
    for (uint64_t offset = 0; offset < frames->size;) {
        uint64_t next = blob_next_offset(frames, offset);
        expect_ok(rec_index_add(expected, next - offset - REC_FRAME_OVERHEAD,
                                get_le32(frames->data + next - REC_FOOTER_SIZE), NULL));
        offset = next;
    }
    expect_equal(rec_scanner_offset(scan.scanner), frames->size);
    expect_equal(rec_index_count(scan.index), rec_index_count(expected));
    expect_equal(rec_index_digest(scan.index), rec_index_digest(expected));
    rec_index_free(expected);
    scan_free(scan);
}

static struct blob mixed_records(uint64_t *seed)
{
    struct blob frames = {0};
    blob_add_skewed_records(&frames, 100, 16, seed);
    blob_add_random_record(&frames, 700000, seed);
    blob_add_skewed_records(&frames, 1000, 6, seed);
    return frames;
}

START_TEST(steps_of_any_size_give_the_same_index)
{
    uint64_t seed = 21;
    struct blob frames = mixed_records(&seed);
    struct disk *disk = disk_new(&frames, options_of(_i).codec);
    disk->max_transfer = 50000;
    for (unsigned bits = 0; bits < 24; bits += 3) {
        struct scan scan = scan_start(disk->file, options_of(_i));
        rec_status status;
        do {
            uint64_t before = rec_index_count(scan.index);
            uint64_t max_records = test_random(&seed) % (2 << bits / 2);
            status = scan_run(scan, max_records, 1 + test_random(&seed) % (1 << bits));
            expect_equal(rec_index_count(scan.index) - before <= max_records, true);
            expect_equal(rec_scanner_offset(scan.scanner), rec_index_end(scan.index));
        } while (status == REC_OK);
        expect_status(status, REC_OUT_OF_RANGE);
        scan_finish(scan, &frames);
    }
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(a_growing_file_is_taken_in_without_starting_again)
{
    uint64_t seed = 22;
    struct blob frames = mixed_records(&seed);
    struct disk *disk = disk_new(&frames, options_of(_i).codec);
    struct scan scan = scan_start(disk->file, (rec_scanner_options){.verify = _i % 2});
    size_t size = disk->bytes.size;
    for (size_t shown = 0; shown < size; shown += 1 + test_random(&seed) % 20000) {
        disk->bytes.size = shown;
        rec_status status = scan_on(scan);
        if (status != REC_OUT_OF_RANGE)
            expect_status(status, REC_INCOMPLETE);
    }
    disk->bytes.size = size;
    expect_status(scan_on(scan), REC_OUT_OF_RANGE);
    ck_assert_uint_lt(disk->bytes_read, 3 * size);
    scan_finish(scan, &frames);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(a_scan_goes_on_after_any_failed_read)
{
    uint64_t seed = 23;
    struct blob frames = mixed_records(&seed);
    struct disk *disk = disk_new(&frames, options_of(_i).codec);
    disk->keep_failing = true;
    for (unsigned call = 1; call == 1 || disk->failures > 0; call++) {
        disk->calls = disk->failures = 0;
        disk->fail_call = call;
        struct scan scan = scan_start(disk->file, options_of(_i));
        rec_status status = scan_on(scan);
        expect_status(status, disk->failures ? REC_IO_ERROR : REC_OUT_OF_RANGE);
        disk->fail_call = 0;
        expect_status(scan_on(scan), REC_OUT_OF_RANGE);
        scan_finish(scan, &frames);
    }
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(a_scan_pauses_inside_a_huge_record_and_before_a_late_start)
{
    uint64_t seed = 24;
    struct blob frames = {0};
    blob_add_random_record(&frames, 4 << 20, &seed);
    uint64_t second = frames.size;
    blob_add_text_record(&frames, "second");
    rec_scanner_options options = options_of(_i);
    struct disk *disk = disk_new(&frames, options.codec);
    for (options.offset = 0; options.offset <= second; options.offset += second) {
        struct scan scan = scan_start(disk->file, options);
        rec_status status;
        do {
            disk->bytes_read = 0;
            status = scan_run(scan, UINT64_MAX, 100000);
            ck_assert_uint_lt(disk->bytes_read, 600000);
        } while (status == REC_OK);
        expect_status(status, REC_OUT_OF_RANGE);
        ck_assert_uint_eq(rec_scanner_offset(scan.scanner), frames.size);
        ck_assert_uint_eq(rec_index_count(scan.index), options.offset ? 1 : 2);
        scan_free(scan);
    }
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(only_a_verifying_scan_stops_at_a_bad_payload)
{
    uint64_t seed = 25;
    for (size_t size = 10; size <= 1000000; size *= 10) {
        struct blob frames = blob_of_letters(1);
        blob_add_random_record(&frames, size, &seed);
        frames.data[frames.size - size / 2] ^= 1;
        struct disk *disk = disk_new(&frames, options_of(_i).codec);
        struct scan scan = scan_start(disk->file, options_of(_i));
        rec_error err;
        rec_status status = rec_scanner_run(scan.scanner, scan.index, 9, UINT64_MAX, &err);
        expect_status(status, _i % 2 ? REC_DATA_LOSS : REC_OUT_OF_RANGE);
        if (status == REC_DATA_LOSS) {
            ck_assert_uint_eq(err.offset, LETTER_FRAME);
            ck_assert_uint_eq(err.next_offset, frames.size);
            frames.size = LETTER_FRAME;
        }
        scan_finish(scan, &frames);
        disk_free(disk);
        blob_free(&frames);
    }
}
END_TEST

START_TEST(small_records_are_read_in_bulk_and_large_ones_are_jumped_over)
{
    uint64_t seed = 26;
    for (size_t size = 100; size <= 100000; size *= 1000) {
        struct blob frames = {0};
        while (frames.size < 4 << 20)
            blob_add_random_record(&frames, size, &seed);
        struct disk *disk = disk_new(&frames, REC_CODEC_NONE);
        struct scan scan = scan_start(disk->file, (rec_scanner_options){0});
        expect_status(scan_on(scan), REC_OUT_OF_RANGE);
        ck_assert_uint_lt(disk->calls, 50);
        ck_assert_uint_lt(disk->bytes_read, size == 100 ? frames.size + 8192 : 8192);
        scan_finish(scan, &frames);
        disk_free(disk);
        blob_free(&frames);
    }
}
END_TEST

/* The loop index tells whether the scan had reached the torn record. */
START_TEST(a_torn_tail_that_is_replaced_leaves_no_trace)
{
    struct blob frames = blob_of_letters(1);
    struct disk *disk = disk_new(&frames, REC_CODEC_NONE);
    blob_add_header(&disk->bytes, 10000);
    struct scan scan = scan_start(disk->file, (rec_scanner_options){0});
    expect_status(scan_run(scan, UINT64_MAX, LETTER_FRAME + _i), _i ? REC_INCOMPLETE : REC_OK);

    uint64_t seed = 27;
    blob_add_random_record(&frames, 20000, &seed);
    disk->bytes.size = 0;
    blob_add(&disk->bytes, frames.data, frames.size);
    expect_status(scan_on(scan), REC_OUT_OF_RANGE);
    scan_finish(scan, &frames);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(a_sparse_file_is_indexed_and_read_beyond_four_gibibytes)
{
    const uint64_t huge = (1ULL << 31) + 1;
    const uint64_t stride = huge + REC_FRAME_OVERHEAD;
    char *path = scratch_path_new();
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    struct blob header = {0};
    struct blob last = blob_of_letters(1);
    blob_add_header(&header, huge);
    ck_assert_int_eq(pwrite(fd, header.data, header.size, 0), header.size);
    ck_assert_int_eq(pwrite(fd, header.data, header.size, (off_t)stride), header.size);
    ck_assert_int_eq(pwrite(fd, last.data, last.size, (off_t)(2 * stride)), last.size);

    rec_file *file = NULL;
    expect_ok(rec_file_from_fd(fd, &file, NULL));
    struct scan scan = scan_start(file, (rec_scanner_options){0});
    expect_status(scan_on(scan), REC_OUT_OF_RANGE);
    ck_assert_uint_eq(rec_index_count(scan.index), 3);
    uint64_t offset = rec_index_offset(scan.index, 2);
    rec_reader *reader = open_reader(file, REC_CODEC_AUTO, 0);
    ck_assert_uint_eq(expect_read_failure(reader, stride, REC_TOO_LARGE).next_offset, offset);
    rec_record record = {0};
    expect_ok(rec_reader_read(reader, &offset, &record, NULL));
    ck_assert_mem_eq(record.data, "aaaa", 4);

    rec_reader_free(reader);
    scan_free(scan);
    expect_ok(rec_file_close(file, NULL));
    close(fd);
    blob_free(&last);
    blob_free(&header);
    scratch_path_free(path);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("scanner");
    tcase_add_loop_test(tests, steps_of_any_size_give_the_same_index, 0, MODE_COUNT);
    tcase_add_loop_test(tests, a_growing_file_is_taken_in_without_starting_again, 0, MODE_COUNT);
    tcase_add_loop_test(tests, a_scan_goes_on_after_any_failed_read, 0, MODE_COUNT);
    tcase_add_loop_test(tests, a_scan_pauses_inside_a_huge_record_and_before_a_late_start, 0,
                        MODE_COUNT);
    tcase_add_loop_test(tests, only_a_verifying_scan_stops_at_a_bad_payload, 0, MODE_COUNT);
    tcase_add_test(tests, small_records_are_read_in_bulk_and_large_ones_are_jumped_over);
    tcase_add_loop_test(tests, a_torn_tail_that_is_replaced_leaves_no_trace, 0, 2);
    tcase_add_test(tests, a_sparse_file_is_indexed_and_read_beyond_four_gibibytes);

    Suite *suite = suite_create("scanner");
    suite_add_tcase(suite, tests);
    return suite;
}
