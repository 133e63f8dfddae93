/* check_commit.c: an append is stored, not stored, or unknown, and says which. */
#include "tests/support/expect.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

/* A file with one record, which moves few bytes at a time. */
static struct disk *slow_disk(void)
{
    struct blob first = blob_of_letters(1);
    struct disk *disk = disk_new(&first, REC_CODEC_NONE);
    disk->max_transfer = 7;
    blob_free(&first);
    return disk;
}

/* Appends the second and third record. */
static rec_status commit_two(rec_file *file, rec_error *err)
{
    struct blob all = blob_of_letters(3);
    struct iovec parts[] = {{all.data + 20, 15}, {NULL, 0}, {all.data + 35, 25}};
    rec_status status = rec_commit(file, LETTER_FRAME, parts, COUNT_OF(parts), err);
    blob_free(&all);
    return status;
}

static void expect_durable(const struct disk *disk, size_t records)
{
    struct blob expected = blob_of_letters(records);
    expect_same_bytes(&disk->bytes, &expected);
    ck_assert_uint_eq(disk->synced_size, expected.size);
    blob_free(&expected);
}

START_TEST(success_means_stored_and_synced_once)
{
    struct disk *disk = slow_disk();
    expect_ok(commit_two(disk->file, NULL));
    expect_durable(disk, 3);
    ck_assert_uint_eq(disk->syncs, 1);
    disk_free(disk);
}
END_TEST

START_TEST(more_parts_than_one_call_takes_are_stored_in_order)
{
    static struct iovec parts[5000];
    uint64_t seed = 17;
    struct blob bytes = {0};
    blob_add_random(&bytes, 3 * COUNT_OF(parts), &seed);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = (struct iovec){bytes.data + 3 * i, 3};
    struct disk *disk = disk_new(NULL, REC_CODEC_NONE);
    expect_ok(rec_commit(disk->file, 0, parts, COUNT_OF(parts), NULL));
    expect_same_bytes(&disk->bytes, &bytes);
    disk_free(disk);
    blob_free(&bytes);
}
END_TEST

START_TEST(another_size_is_a_conflict_and_changes_nothing)
{
    struct disk *disk = slow_disk();
    blob_add_text_record(&disk->bytes, "bbbb");
    rec_error err;
    expect_status(commit_two(disk->file, &err), REC_CONFLICT);
    expect_detail(&err, "40 bytes");
    ck_assert_uint_eq(disk->bytes.size, 40);
    disk_free(disk);
}
END_TEST

START_TEST(a_full_disk_is_rolled_back_and_recovers)
{
    for (size_t quota = 20; quota < 60; quota++) {
        struct disk *disk = slow_disk();
        disk->quota = quota;
        expect_status(commit_two(disk->file, NULL), REC_NO_SPACE);
        expect_durable(disk, 1);
        ck_assert_uint_eq(disk->syncs, quota > 20);
        disk->quota = 0;
        expect_ok(commit_two(disk->file, NULL));
        expect_durable(disk, 3);
        disk_free(disk);
    }
}
END_TEST

START_TEST(a_file_size_limit_leaves_a_real_file_as_it_was)
{
    char *path = scratch_path_new();
    struct blob first = blob_of_letters(1);
    struct iovec part = {first.data, first.size};
    rec_file *file = NULL;
    expect_ok(rec_file_open(path, REC_OPEN_CREATE, &file, NULL));
    expect_ok(rec_commit(file, 0, &part, 1, NULL));

    /* Check reports through a file too, so nothing is asserted under the limit. */
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){30, usual.rlim_max});
    rec_status status = commit_two(file, NULL);
    setrlimit(RLIMIT_FSIZE, &usual);

    expect_status(status, REC_NO_SPACE);
    expect_content(file, REC_CODEC_AUTO, &first, first.size, REC_OUT_OF_RANGE);
    expect_ok(rec_file_close(file, NULL));
    blob_free(&first);
    scratch_path_free(path);
}
END_TEST

/* Bit 0 of the loop index makes the failure last, and bit 1 fills the disk as well. */
START_TEST(whichever_call_fails_the_result_is_true)
{
    bool failed = true;
    for (unsigned call = 1; failed; call++) {
        struct disk *disk = slow_disk();
        disk->fail_call = call;
        disk->keep_failing = _i & 1;
        disk->quota = _i & 2 ? 45 : 0;
        rec_error err = {0};
        rec_status status = commit_two(disk->file, &err);
        failed = disk->failures > 0;

        expect_status(err.status, status);
        ck_assert_int_eq(status == REC_OK, !failed && !disk->quota);
        ck_assert_uint_le(disk->syncs, 1);
        if (disk->failed_syncs)
            expect_status(status, REC_OUTCOME_UNKNOWN);
        if (status != REC_OUTCOME_UNKNOWN)
            expect_durable(disk, status == REC_OK ? 3 : 1);
        else if (_i == 0) /* a single failed write can always be undone */
            ck_assert_uint_eq(disk->bytes.size, 60);
        disk_free(disk);
    }
}
END_TEST

START_TEST(an_interrupted_write_is_retried_but_a_sync_is_not)
{
    bool failed = true;
    for (unsigned call = 1; failed; call++) {
        struct disk *disk = slow_disk();
        disk->fail_call = call;
        disk->fail_errno = EINTR;
        rec_status status = commit_two(disk->file, NULL);
        expect_status(status, disk->failed_syncs ? REC_OUTCOME_UNKNOWN : REC_OK);
        ck_assert_uint_eq(disk->syncs, 1);
        ck_assert_uint_eq(disk->bytes.size, 60);
        failed = disk->failures > 0;
        disk_free(disk);
    }
}
END_TEST

/* The loop index tells whether our own write fails too. */
START_TEST(another_writer_is_noticed_and_its_bytes_are_kept)
{
    struct disk *alone = slow_disk();
    alone->quota = _i ? 45 : 0;
    commit_two(alone->file, NULL);
    /* No check can cover the truncation and its sync, which follow the last look at the size. */
    unsigned calls = _i ? alone->calls - 2 : alone->calls;
    for (unsigned call = 1; call <= calls; call++) {
        struct disk *disk = slow_disk();
        disk->quota = alone->quota;
        disk->intrude_call = call;
        expect_status(commit_two(disk->file, NULL), call == 1 ? REC_CONFLICT : REC_OUTCOME_UNKNOWN);
        ck_assert_ptr_nonnull(
            memmem(disk->bytes.data, disk->bytes.size, DISK_INTRUSION, strlen(DISK_INTRUSION)));
        disk_free(disk);
    }
    disk_free(alone);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("commit");
    tcase_add_test(tests, success_means_stored_and_synced_once);
    tcase_add_test(tests, more_parts_than_one_call_takes_are_stored_in_order);
    tcase_add_test(tests, another_size_is_a_conflict_and_changes_nothing);
    tcase_add_test(tests, a_full_disk_is_rolled_back_and_recovers);
    tcase_add_test(tests, a_file_size_limit_leaves_a_real_file_as_it_was);
    tcase_add_loop_test(tests, whichever_call_fails_the_result_is_true, 0, 4);
    tcase_add_test(tests, an_interrupted_write_is_retried_but_a_sync_is_not);
    tcase_add_loop_test(tests, another_writer_is_noticed_and_its_bytes_are_kept, 0, 2);

    Suite *suite = suite_create("commit");
    suite_add_tcase(suite, tests);
    return suite;
}
