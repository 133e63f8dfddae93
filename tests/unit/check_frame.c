/* check_frame.c: results, checksums and single frames. */
#include "tests/support/expect.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

static const uint8_t empty_frame[] = {0,    0,    0,    0,    0,    0,    0,    0,
                                      0x29, 0x03, 0x98, 0x07, 0xd8, 0xea, 0x82, 0xa2};
static const uint8_t foo_frame[] = {3,    0,    0,   0,   0,   0,    0,    0,    0xb0, 0x99,
                                    0x49, 0x0e, 'f', 'o', 'o', 0x61, 0x8a, 0xbe, 0xfe};

START_TEST(every_status_has_its_public_name_and_http_code)
{
    static const struct {
        const char *name;
        unsigned http;
    } expected[] = {
        {"ok", 200},
        {"out_of_range", 416},
        {"incomplete", 409},
        {"bad_offset", 400},
        {"data_loss", 500},
        {"not_record_file", 422},
        {"bad_request", 400},
        {"unauthenticated", 401},
        {"not_found", 404},
        {"forbidden", 403},
        {"conflict", 409},
        {"stale", 412},
        {"too_large", 413},
        {"busy", 503},
        {"no_space", 507},
        {"io_error", 500},
        {"outcome_unknown", 500},
        {"unknown", 500},
    };
    for (int i = 0; i < COUNT_OF(expected); i++) {
        ck_assert_str_eq(rec_status_name((rec_status)i), expected[i].name);
        ck_assert_uint_eq(rec_status_http((rec_status)i), expected[i].http);
    }
    ck_assert_str_eq(rec_status_name((rec_status)-1), "unknown");
}
END_TEST

START_TEST(errno_values_map_to_what_the_user_can_do)
{
    static const struct {
        int errnum;
        rec_status status;
    } expected[] = {
        {ENOENT, REC_NOT_FOUND}, {ENOTDIR, REC_NOT_FOUND}, {EACCES, REC_FORBIDDEN},
        {EPERM, REC_FORBIDDEN},  {EROFS, REC_FORBIDDEN},   {ELOOP, REC_FORBIDDEN},
        {ENOSPC, REC_NO_SPACE},  {EDQUOT, REC_NO_SPACE},   {EFBIG, REC_NO_SPACE},
        {ENOMEM, REC_BUSY},      {EMFILE, REC_BUSY},       {ENFILE, REC_BUSY},
        {EEXIST, REC_CONFLICT},  {EIO, REC_IO_ERROR},      {ENAMETOOLONG, REC_BAD_REQUEST},
    };
    for (int i = 0; i < COUNT_OF(expected); i++) {
        rec_error err;
        int errnum = expected[i].errnum;
        expect_status(rec_fail_errno(NULL, errnum, 7, "Ignored"), expected[i].status);
        expect_status(rec_fail_errno(&err, errnum, 7, "Step %d", 3), expected[i].status);
        ck_assert_int_eq(err.sys_errno, errnum);
        ck_assert_uint_eq(err.offset, 7);
        ck_assert_uint_eq(err.next_offset, REC_NO_OFFSET);
        expect_detail(&err, "Step 3: ");
        expect_detail(&err, strerror(errnum));
    }
}
END_TEST

START_TEST(a_detail_can_wrap_the_last_one_and_is_cut_to_fit)
{
    rec_error err;
    rec_fail(&err, REC_STALE, 1, "inner");
    rec_fail(&err, REC_STALE, 1, "outer: %s", err.detail);
    ck_assert_str_eq(err.detail, "outer: inner");
    rec_fail_errno(&err, EIO, 1, "%2000d", 5);
    ck_assert_uint_eq(strlen(err.detail), REC_DETAIL_SIZE - 1);
}
END_TEST

START_TEST(the_checksum_is_crc32c_however_the_data_is_split)
{
    const char *digits = "123456789";
    for (size_t split = 0; split <= 9; split++)
        ck_assert_uint_eq(rec_crc32c(rec_crc32c(0, digits, split), digits + split, 9 - split),
                          0xe3069283);
    ck_assert_uint_eq(rec_crc32c(0, NULL, 0), 0);
}
END_TEST

START_TEST(the_checksum_covers_data_beyond_two_gibibytes)
{
    const size_t size = ((size_t)1 << 31) + 1;
    const size_t piece = 1000003;
    uint8_t *data = mmap(NULL, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(data != MAP_FAILED);
    data[0] = 1;
    data[size / 2] = 2;
    data[size - 1] = 3;
    uint32_t expected = 0;
    for (size_t done = 0; done < size; done += piece)
        expected = rec_crc32c(expected, data + done, size - done < piece ? size - done : piece);
    ck_assert_uint_eq(rec_crc32c(0, data, size), expected);
    munmap(data, size);
}
END_TEST

START_TEST(sealed_frames_equal_those_of_tensorflow)
{
    uint8_t frame[sizeof foo_frame] = {[REC_HEADER_SIZE] = 'f', 'o', 'o'};
    rec_frame_seal(frame, 3);
    ck_assert_mem_eq(frame, foo_frame, sizeof foo_frame);
    rec_frame_seal(frame, 0);
    ck_assert_mem_eq(frame, empty_frame, sizeof empty_frame);
}
END_TEST

START_TEST(parsing_gives_the_payload_and_its_stored_checksum)
{
    rec_record record = {0};
    expect_ok(rec_frame_parse(foo_frame, sizeof foo_frame, 0, &record, NULL));
    ck_assert_ptr_eq(record.data, foo_frame + REC_HEADER_SIZE);
    ck_assert_uint_eq(record.size, 3);
    ck_assert_uint_eq(record.stored_crc, 0xfebe8a61);
}
END_TEST

START_TEST(every_cut_of_a_frame_is_incomplete)
{
    rec_record record;
    rec_error err;
    expect_status(rec_frame_parse(foo_frame, 0, 100, &record, &err), REC_OUT_OF_RANGE);
    for (size_t size = 1; size < sizeof foo_frame; size++) {
        expect_status(rec_frame_parse(foo_frame, size, 100, &record, &err), REC_INCOMPLETE);
        expect_equal(err.offset, 100);
        expect_equal(err.next_offset, size < REC_HEADER_SIZE ? REC_NO_OFFSET : 119);
    }
}
END_TEST

START_TEST(every_flipped_bit_of_a_frame_is_data_loss)
{
    for (size_t bit = 0; bit < 8 * sizeof foo_frame; bit++) {
        uint8_t frame[sizeof foo_frame];
        memcpy(frame, foo_frame, sizeof frame);
        frame[bit / 8] ^= 1 << bit % 8;
        rec_record record;
        rec_error err;
        expect_status(rec_frame_parse(frame, sizeof frame, 100, &record, &err), REC_DATA_LOSS);
        expect_equal(err.next_offset, bit / 8 < REC_HEADER_SIZE ? REC_NO_OFFSET : 119);
        expect_detail(&err, "offset 100");
    }
}
END_TEST

START_TEST(a_length_that_would_wrap_around_is_incomplete)
{
    for (uint64_t below = 0; below <= REC_FRAME_OVERHEAD; below++) {
        struct blob frame = {0};
        blob_add_header(&frame, UINT64_MAX - below);
        blob_add(&frame, foo_frame, sizeof foo_frame);
        rec_record record;
        rec_error err;
        expect_status(rec_frame_parse(frame.data, frame.size, 5, &record, &err), REC_INCOMPLETE);
        expect_equal(err.next_offset, INT64_MAX);
        blob_free(&frame);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("frame");
    tcase_add_test(tests, every_status_has_its_public_name_and_http_code);
    tcase_add_test(tests, errno_values_map_to_what_the_user_can_do);
    tcase_add_test(tests, a_detail_can_wrap_the_last_one_and_is_cut_to_fit);
    tcase_add_test(tests, the_checksum_is_crc32c_however_the_data_is_split);
    tcase_add_test(tests, the_checksum_covers_data_beyond_two_gibibytes);
    tcase_add_test(tests, sealed_frames_equal_those_of_tensorflow);
    tcase_add_test(tests, parsing_gives_the_payload_and_its_stored_checksum);
    tcase_add_test(tests, every_cut_of_a_frame_is_incomplete);
    tcase_add_test(tests, every_flipped_bit_of_a_frame_is_data_loss);
    tcase_add_test(tests, a_length_that_would_wrap_around_is_incomplete);

    Suite *suite = suite_create("frame");
    suite_add_tcase(suite, tests);
    return suite;
}
