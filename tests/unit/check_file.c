/* check_file.c: files on disk, in memory and behind a table of the caller's. */
#include "tests/support/expect.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static rec_status commit_text(rec_file *file, uint64_t file_size, char *text, size_t size)
{
    struct iovec part = {text, size};
    return rec_commit(file, file_size, &part, 1, NULL);
}

static void expect_stored(rec_file *file, const char *text, size_t size)
{
    char bytes[32];
    size_t done = 0;
    uint64_t file_size = 0;
    expect_ok(rec_file_size(file, &file_size, NULL));
    expect_ok(rec_file_read(file, 0, bytes, sizeof bytes, &done, NULL));
    ck_assert_uint_eq(file_size, size);
    ck_assert_uint_eq(done, size);
    ck_assert_mem_eq(bytes, text, size);
}

START_TEST(reading_needs_a_file_that_exists)
{
    char *path = scratch_path_new();
    rec_file *file = NULL;
    rec_error err;
    expect_status(rec_file_open(path, REC_OPEN_READ, &file, &err), REC_NOT_FOUND);
    ck_assert_ptr_null(file);
    expect_detail(&err, path);
    expect_ok(rec_file_close(NULL, NULL));
    scratch_path_free(path);
}
END_TEST

START_TEST(creating_never_replaces_a_file)
{
    char *path = scratch_path_new();
    rec_file *file = NULL;
    rec_file *second = NULL;
    expect_ok(rec_file_open(path, REC_OPEN_CREATE, &file, NULL));
    expect_ok(commit_text(file, 0, "one", 3));
    expect_status(rec_file_open(path, REC_OPEN_CREATE, &second, NULL), REC_CONFLICT);
    expect_stored(file, "one", 3);
    expect_ok(rec_file_close(file, NULL));
    scratch_path_free(path);
}
END_TEST

START_TEST(appending_creates_a_file_and_then_keeps_its_content)
{
    char *path = scratch_path_new();
    for (size_t size = 0; size < 6; size += 2) {
        rec_file *file = NULL;
        expect_ok(rec_file_open(path, REC_OPEN_APPEND, &file, NULL));
        expect_ok(commit_text(file, size, "ab", 2));
        expect_stored(file, "ababab", size + 2);
        expect_ok(rec_file_close(file, NULL));
    }
    scratch_path_free(path);
}
END_TEST

START_TEST(a_file_opened_for_reading_refuses_writes)
{
    char *path = scratch_path_new();
    close(creat(path, 0600));
    rec_file *file = NULL;
    rec_writer *writer = NULL;
    expect_ok(rec_file_open(path, REC_OPEN_READ, &file, NULL));
    expect_status(commit_text(file, 0, "x", 1), REC_BAD_REQUEST);
    expect_status(rec_writer_new(file, NULL, &writer, NULL), REC_BAD_REQUEST);
    expect_ok(rec_file_close(file, NULL));
    scratch_path_free(path);
}
END_TEST

START_TEST(directories_and_pipes_are_refused_without_blocking)
{
    char *path = scratch_path_new();
    rec_file *file = NULL;
    rec_error err;
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    expect_status(rec_file_open(path, REC_OPEN_READ, &file, &err), REC_NOT_RECORD_FILE);
    expect_detail(&err, "a pipe");
    unlink(path);
    ck_assert_int_eq(mkdir(path, 0700), 0);
    expect_status(rec_file_open(path, REC_OPEN_READ, &file, &err), REC_NOT_RECORD_FILE);
    expect_status(rec_file_open(path, REC_OPEN_APPEND, &file, &err), REC_NOT_RECORD_FILE);
    expect_detail(&err, "a directory");
    scratch_path_free(path);
}
END_TEST

START_TEST(a_borrowed_descriptor_stays_open_and_is_never_overwritten)
{
    char *path = scratch_path_new();
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    ck_assert_int_eq(pwrite(fd, "old", 3, 0), 3);
    rec_file *file = NULL;
    expect_ok(rec_file_from_fd(fd, &file, NULL));
    expect_status(commit_text(file, 3, "new", 3), REC_IO_ERROR);
    ck_assert_int_eq(fcntl(fd, F_SETFL, O_APPEND), 0);
    expect_ok(commit_text(file, 3, "new", 3));
    expect_stored(file, "oldnew", 6);
    expect_ok(rec_file_close(file, NULL));
    ck_assert_int_eq(close(fd), 0);
    scratch_path_free(path);
}
END_TEST

START_TEST(reads_far_past_the_end_give_nothing)
{
    static const uint64_t offsets[] = {1, INT64_MAX - 3, INT64_MAX, UINT64_MAX};
    char *path = scratch_path_new();
    rec_file *file = NULL;
    expect_ok(rec_file_open(path, REC_OPEN_CREATE, &file, NULL));
    for (int i = 0; i < COUNT_OF(offsets); i++) {
        char bytes[12];
        size_t done = 1;
        expect_ok(rec_file_read(file, offsets[i], bytes, sizeof bytes, &done, NULL));
        ck_assert_uint_eq(done, 0);
    }
    expect_ok(rec_file_close(file, NULL));
    scratch_path_free(path);
}
END_TEST

START_TEST(a_memory_file_is_a_copy_that_can_grow)
{
    char start[] = "abc";
    rec_file *file = NULL;
    expect_ok(rec_file_memory(start, 3, &file, NULL));
    start[0] = 'X';
    expect_ok(commit_text(file, 3, "defghijk", 8));
    expect_stored(file, "abcdefghijk", 11);
    expect_ok(rec_file_close(file, NULL));
}
END_TEST

START_TEST(short_and_interrupted_calls_are_completed)
{
    for (unsigned call = 1; call <= 5; call++) {
        struct disk *disk = disk_new(NULL, REC_CODEC_NONE);
        blob_add(&disk->bytes, "abcdefg", 7);
        disk->max_transfer = 3;
        disk->fail_call = call;
        disk->fail_errno = EINTR;
        expect_stored(disk->file, "abcdefg", 7);
        ck_assert_uint_eq(disk->failures, 1);
        disk_free(disk);
    }
}
END_TEST

static int fail_to_close(void *context)
{
    ++*(int *)context;
    return EDQUOT;
}

START_TEST(a_table_may_lack_functions_and_its_close_may_fail)
{
    static const rec_io io = {.close = fail_to_close};
    int closes = 0;
    rec_file *file = NULL;
    rec_codec codec;
    uint64_t size;
    expect_ok(rec_file_new(&io, &closes, &file, NULL));
    expect_status(rec_detect(file, &codec, NULL), REC_BAD_REQUEST);
    expect_status(rec_file_size(file, &size, NULL), REC_BAD_REQUEST);
    expect_status(rec_file_close(file, NULL), REC_NO_SPACE);
    ck_assert_int_eq(closes, 1);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("file");
    tcase_add_test(tests, reading_needs_a_file_that_exists);
    tcase_add_test(tests, creating_never_replaces_a_file);
    tcase_add_test(tests, appending_creates_a_file_and_then_keeps_its_content);
    tcase_add_test(tests, a_file_opened_for_reading_refuses_writes);
    tcase_add_test(tests, directories_and_pipes_are_refused_without_blocking);
    tcase_add_test(tests, a_borrowed_descriptor_stays_open_and_is_never_overwritten);
    tcase_add_test(tests, reads_far_past_the_end_give_nothing);
    tcase_add_test(tests, a_memory_file_is_a_copy_that_can_grow);
    tcase_add_test(tests, short_and_interrupted_calls_are_completed);
    tcase_add_test(tests, a_table_may_lack_functions_and_its_close_may_fail);

    Suite *suite = suite_create("file");
    suite_add_tcase(suite, tests);
    return suite;
}
