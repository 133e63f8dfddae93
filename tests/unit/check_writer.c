/* check_writer.c: what a writer stores, judged by zlib and by frames built without it. */
#include "tests/support/expect.h"

#include <errno.h>
#include <zlib.h>

static rec_writer *open_writer(struct disk *disk, rec_codec codec)
{
    rec_writer_options options = {.codec = codec};
    rec_writer *writer = NULL;
    expect_ok(rec_writer_new(disk->file, &options, &writer, NULL));
    return writer;
}

/* Writes the records of `frames` from the writer's offset on, up to the first failure. */
static rec_status write_rest(rec_writer *writer, const struct blob *frames)
{
    for (uint64_t offset = rec_writer_offset(writer); offset < frames->size;) {
        uint64_t next = blob_next_offset(frames, offset);
        rec_status status = rec_writer_write(writer, frames->data + offset + REC_HEADER_SIZE,
                                             next - offset - REC_FRAME_OVERHEAD, NULL);
        expect_equal(rec_writer_offset(writer), status == REC_OK ? next : offset);
        if (status != REC_OK)
            return status;
        offset = next;
    }
    return REC_OK;
}

static void expect_stored(struct disk *disk, rec_codec codec, const struct blob *frames,
                          bool closed)
{
    if (codec == REC_CODEC_NONE) {
        expect_same_bytes(&disk->bytes, frames);
        return;
    }
    bool finished = false;
    struct blob inflated = blob_inflate(&disk->bytes, &finished);
    expect_same_bytes(&inflated, frames);
    ck_assert_int_eq(finished, closed);
    expect_content(disk->file, codec, frames, frames->size,
                   closed ? REC_OUT_OF_RANGE : REC_INCOMPLETE);
    blob_free(&inflated);
}

static void expect_refusal(struct disk *disk, rec_writer_options options, rec_status status)
{
    rec_writer *writer = NULL;
    size_t size = disk->bytes.size;
    expect_status(rec_writer_new(disk->file, &options, &writer, NULL), status);
    ck_assert_ptr_null(writer);
    ck_assert_uint_eq(disk->bytes.size, size);
    disk_free(disk);
}

START_TEST(no_records_make_an_empty_stream)
{
    struct blob nothing = {0};
    struct disk *disk = disk_new(NULL, _i);
    rec_writer_free(open_writer(disk, _i));
    expect_stored(disk, _i, &nothing, true);
    disk_free(disk);
}
END_TEST

START_TEST(records_of_every_size_are_stored_through_short_writes)
{
    uint64_t seed = 13;
    struct blob frames = {0};
    blob_add_skewed_records(&frames, 500, 17, &seed);
    blob_add_random_record(&frames, 1 << 20, &seed);
    blob_add_skewed_records(&frames, 100000, 3, &seed);
    struct disk *disk = disk_new(NULL, _i);
    disk->max_transfer = 4099;
    rec_writer *writer = open_writer(disk, _i);
    expect_ok(write_rest(writer, &frames));
    expect_ok(rec_writer_close(writer, NULL));
    expect_stored(disk, _i, &frames, true);
    rec_writer_free(writer);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(a_gather_write_makes_one_record)
{
    static struct iovec parts[3000];
    uint64_t seed = 14;
    struct blob payload = {0};
    blob_add_random(&payload, 1 << 20, &seed);
    size_t size = 0;
    for (int i = 0; i < COUNT_OF(parts); i++) {
        parts[i] = (struct iovec){payload.data + size, i == 7 ? 300000 : (size_t)i % 200};
        size += parts[i].iov_len;
    }
    struct blob frames = {0};
    blob_add_record(&frames, payload.data, size);
    blob_add_text_record(&frames, "");

    struct disk *disk = disk_new(NULL, _i);
    rec_writer *writer = open_writer(disk, _i);
    expect_ok(rec_writer_writev(writer, parts, COUNT_OF(parts), NULL));
    expect_ok(rec_writer_writev(writer, NULL, 0, NULL));
    struct iovec absurd[] = {{payload.data, SIZE_MAX}, {payload.data, 2}};
    expect_status(rec_writer_writev(writer, absurd, 2, NULL), REC_TOO_LARGE);
    rec_writer_free(writer);
    expect_stored(disk, _i, &frames, true);
    disk_free(disk);
    blob_free(&frames);
    blob_free(&payload);
}
END_TEST

START_TEST(flush_makes_records_readable_and_sync_makes_them_durable)
{
    struct blob frames = blob_of_letters(1);
    struct disk *disk = disk_new(NULL, _i);
    rec_writer *writer = open_writer(disk, _i);
    expect_ok(write_rest(writer, &frames));
    expect_ok(rec_writer_flush(writer, NULL));
    expect_ok(rec_writer_flush(writer, NULL));
    expect_stored(disk, _i, &frames, false);
    ck_assert_uint_eq(disk->syncs, 0);

    blob_add_text_record(&frames, "more");
    expect_ok(write_rest(writer, &frames));
    expect_ok(rec_writer_sync(writer, NULL));
    expect_stored(disk, _i, &frames, false);
    ck_assert_uint_eq(disk->synced_size, disk->bytes.size);
    rec_writer_free(writer);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(a_closed_writer_can_only_sync_and_close)
{
    struct blob frames = blob_of_letters(2);
    struct disk *disk = disk_new(NULL, _i);
    rec_writer *writer = open_writer(disk, _i);
    expect_ok(write_rest(writer, &frames));
    expect_ok(rec_writer_close(writer, NULL));
    expect_status(rec_writer_write(writer, "x", 1, NULL), REC_BAD_REQUEST);
    expect_status(rec_writer_flush(writer, NULL), REC_BAD_REQUEST);
    expect_ok(rec_writer_close(writer, NULL));
    expect_ok(rec_writer_sync(writer, NULL));
    rec_writer_free(writer);
    expect_stored(disk, _i, &frames, true);
    ck_assert_uint_eq(disk->synced_size, disk->bytes.size);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(a_new_writer_continues_a_file_in_its_codec)
{
    struct blob frames = blob_of_letters(2);
    struct disk *disk = disk_new(&frames, _i);
    size_t size = disk->bytes.size;
    rec_writer *writer = open_writer(disk, _i);
    expect_ok(rec_writer_flush(writer, NULL));
    rec_writer_free(writer);
    ck_assert_uint_eq(disk->bytes.size, size);

    writer = open_writer(disk, REC_CODEC_AUTO);
    ck_assert_uint_eq(rec_writer_offset(writer), frames.size);
    blob_add_text_record(&frames, "more");
    expect_ok(write_rest(writer, &frames));
    rec_writer_free(writer);
    expect_stored(disk, _i, &frames, true);
    disk_free(disk);
    blob_free(&frames);
}
END_TEST

START_TEST(nothing_is_written_behind_a_break)
{
    const rec_writer_options defaults = {0};
    struct blob frames = blob_of_letters(2);
    struct disk *unfinished = disk_new(NULL, REC_CODEC_GZIP);
    blob_add_deflated(&unfinished->bytes, REC_CODEC_GZIP, frames.data, frames.size, Z_SYNC_FLUSH);
    expect_refusal(unfinished, defaults, REC_INCOMPLETE);
    frames.size--;
    expect_refusal(disk_new(&frames, REC_CODEC_NONE), defaults, REC_INCOMPLETE);
    frames.size++;
    frames.data[13] ^= 1;
    expect_refusal(disk_new(&frames, REC_CODEC_NONE), defaults, REC_DATA_LOSS);
    frames.data[0] ^= 1;
    expect_refusal(disk_new(&frames, REC_CODEC_NONE), defaults, REC_NOT_RECORD_FILE);
    blob_free(&frames);
}
END_TEST

START_TEST(codecs_are_never_mixed_in_a_file)
{
    struct blob frames = blob_of_letters(2);
    for (rec_codec stored = REC_CODEC_NONE; stored <= REC_CODEC_SNAPPY; stored++) {
        for (rec_codec asked = REC_CODEC_AUTO; asked <= REC_CODEC_ZLIB; asked++) {
            if (stored > REC_CODEC_GZIP || (asked != REC_CODEC_AUTO && asked != stored))
                expect_refusal(disk_new(&frames, stored), (rec_writer_options){.codec = asked},
                               REC_CONFLICT);
        }
    }
    blob_free(&frames);
}
END_TEST

START_TEST(impossible_options_are_refused)
{
    static const rec_writer_options options[] = {
        {.codec = REC_CODEC_SNAPPY}, {.codec = 99}, {.level = -1}, {.level = 10}};
    for (int i = 0; i < COUNT_OF(options); i++)
        expect_refusal(disk_new(NULL, REC_CODEC_NONE), options[i], REC_BAD_REQUEST);
}
END_TEST

START_TEST(a_higher_level_gives_a_smaller_file)
{
    uint64_t seed = 15;
    struct blob frames = {0};
    blob_add_random_record(&frames, 100000, &seed);
    size_t sizes[2];
    for (int i = 0; i < 2; i++) {
        struct disk *disk = disk_new(NULL, REC_CODEC_GZIP);
        rec_writer_options options = {.codec = REC_CODEC_GZIP, .level = i ? 9 : 1};
        rec_writer *writer = NULL;
        expect_ok(rec_writer_new(disk->file, &options, &writer, NULL));
        expect_ok(write_rest(writer, &frames));
        rec_writer_free(writer);
        sizes[i] = disk->bytes.size;
        disk_free(disk);
    }
    ck_assert_uint_lt(sizes[1], sizes[0]);
    blob_free(&frames);
}
END_TEST

static void expect_stuck(rec_writer *writer, struct disk *disk, rec_status status)
{
    rec_error err = {0};
    unsigned calls = disk->calls;
    expect_status(status, disk->failed_syncs ? REC_OUTCOME_UNKNOWN : REC_NO_SPACE);
    expect_status(rec_writer_write(writer, "x", 1, NULL), status);
    expect_status(rec_writer_flush(writer, NULL), status);
    expect_status(rec_writer_sync(writer, NULL), status);
    expect_status(rec_writer_close(writer, NULL), status);
    expect_status(rec_writer_close(writer, &err), status);
    ck_assert_int_eq(err.sys_errno, ENOSPC);
    ck_assert_uint_eq(disk->calls, calls);
}

START_TEST(any_failed_call_is_reported_and_then_repeated)
{
    uint64_t seed = 16;
    struct blob frames = blob_of_letters(3);
    blob_add_random_record(&frames, 600000, &seed);
    blob_add_text_record(&frames, "last");
    bool failed = true;
    for (unsigned call = 1; failed; call++) {
        struct disk *disk = disk_new(NULL, _i);
        rec_writer *writer = open_writer(disk, _i);
        disk->max_transfer = 150000;
        disk->fail_call = disk->calls + call;
        disk->fail_errno = ENOSPC;
        rec_status status = write_rest(writer, &frames);
        if (status == REC_OK)
            status = rec_writer_sync(writer, NULL);
        if (status == REC_OK)
            status = rec_writer_close(writer, NULL);

        failed = disk->failures > 0;
        disk->fail_call = 0;
        if (failed)
            expect_stuck(writer, disk, status);
        else
            expect_stored(disk, _i, &frames, true);
        rec_writer_free(writer);
        disk_free(disk);
    }
    blob_free(&frames);
}
END_TEST

START_TEST(a_file_that_cannot_be_verified_is_not_written_to)
{
    struct blob frames = blob_of_letters(3);
    struct disk *sound = disk_new(&frames, REC_CODEC_GZIP);
    rec_writer_free(open_writer(sound, REC_CODEC_AUTO));
    for (unsigned call = 1; call <= sound->calls; call++) {
        struct disk *disk = disk_new(&frames, REC_CODEC_GZIP);
        disk->fail_call = call;
        expect_refusal(disk, (rec_writer_options){0}, REC_IO_ERROR);
    }
    disk_free(sound);
    blob_free(&frames);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("writer");
    tcase_add_loop_test(tests, no_records_make_an_empty_stream, REC_CODEC_NONE, REC_CODEC_ZLIB + 1);
    tcase_add_loop_test(tests, records_of_every_size_are_stored_through_short_writes,
                        REC_CODEC_NONE, REC_CODEC_ZLIB + 1);
    tcase_add_loop_test(tests, a_gather_write_makes_one_record, REC_CODEC_NONE, REC_CODEC_ZLIB + 1);
    tcase_add_loop_test(tests, flush_makes_records_readable_and_sync_makes_them_durable,
                        REC_CODEC_NONE, REC_CODEC_ZLIB + 1);
    tcase_add_loop_test(tests, a_closed_writer_can_only_sync_and_close, REC_CODEC_NONE,
                        REC_CODEC_ZLIB + 1);
    tcase_add_loop_test(tests, a_new_writer_continues_a_file_in_its_codec, REC_CODEC_NONE,
                        REC_CODEC_GZIP + 1);
    tcase_add_test(tests, nothing_is_written_behind_a_break);
    tcase_add_test(tests, codecs_are_never_mixed_in_a_file);
    tcase_add_test(tests, impossible_options_are_refused);
    tcase_add_test(tests, a_higher_level_gives_a_smaller_file);
    tcase_add_loop_test(tests, any_failed_call_is_reported_and_then_repeated, REC_CODEC_NONE,
                        REC_CODEC_ZLIB + 1);
    tcase_add_test(tests, a_file_that_cannot_be_verified_is_not_written_to);

    Suite *suite = suite_create("writer");
    suite_add_tcase(suite, tests);
    return suite;
}
