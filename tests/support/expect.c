/* expect.c: assertions about librecord's results. */
#include "tests/support/expect.h"

#include "bytes.h"

#include <inttypes.h>

void expect_status_at(rec_status got, rec_status expected, const char *what, const char *file,
                      int line)
{
    if (got != expected)
        ck_abort_msg("%s:%d: %s is %s, not %s", file, line, what, rec_status_name(got),
                     rec_status_name(expected));
}

void expect_equal_at(uint64_t got, uint64_t expected, const char *what, const char *file, int line)
{
    if (got != expected)
        ck_abort_msg("%s:%d: %s is %" PRIu64 ", not %" PRIu64, file, line, what, got, expected);
}

void expect_same_bytes(const struct blob *got, const struct blob *expected)
{
    ck_assert_uint_eq(got->size, expected->size);
    ck_assert(got->size == 0 || memcmp(got->data, expected->data, got->size) == 0);
}

void expect_detail(const rec_error *err, const char *phrase)
{
    ck_assert_msg(strstr(err->detail, phrase), "\"%s\" lacks \"%s\"", err->detail, phrase);
}

rec_reader *open_reader(rec_file *file, rec_codec codec, size_t buffer_size)
{
    rec_reader_options options = {.codec = codec, .buffer_size = buffer_size};
    rec_reader *reader = NULL;
    expect_ok(rec_reader_new(file, &options, &reader, NULL));
    return reader;
}

static rec_status read_one(rec_reader *reader, uint64_t *offset, const struct blob *frames,
                           rec_error *err)
{
    uint64_t start = *offset;
    rec_record record;
    rec_status status = rec_reader_read(reader, offset, &record, err);
    if (status != REC_OK) {
        expect_equal(*offset, start);
        expect_status(err->status, status);
        expect_equal(err->offset, start);
        expect_equal(strncmp(err->detail, "Data loss", 9) == 0, status == REC_DATA_LOSS);
        return status;
    }
    size_t size = record.size + REC_FRAME_OVERHEAD;
    expect_equal(*offset, start + size);
    if (!frames || *offset > frames->size ||
        memcmp(record.data - REC_HEADER_SIZE, frames->data + start, size) != 0)
        ck_abort_msg("an unexpected record at offset %" PRIu64, start);
    expect_equal(record.stored_crc, get_le32(record.data + record.size));
    return REC_OK;
}

void expect_record(rec_reader *reader, uint64_t *offset, const struct blob *frames)
{
    rec_error err;
    if (read_one(reader, offset, frames, &err) != REC_OK)
        ck_abort_msg("%s", err.detail);
}

rec_error expect_read_failure(rec_reader *reader, uint64_t offset, rec_status status)
{
    rec_error err = {0};
    expect_status(read_one(reader, &offset, NULL, &err), status);
    return err;
}

rec_status read_matching(rec_reader *reader, uint64_t *offset, const struct blob *frames)
{
    rec_error err;
    rec_status status;
    do
        status = read_one(reader, offset, frames, &err);
    while (status == REC_OK);
    return status;
}

void expect_content(rec_file *file, rec_codec codec, const struct blob *frames, uint64_t end,
                    rec_status status)
{
    for (size_t buffer_size = 0; buffer_size <= 1000; buffer_size += 1000) {
        rec_reader *reader = open_reader(file, codec, buffer_size);
        uint64_t offset = 0;
        expect_status(read_matching(reader, &offset, frames), status);
        expect_equal(offset, end);
        expect_read_failure(reader, end, status);
        rec_reader_free(reader);
    }

    rec_scanner_options options = {.codec = codec, .verify = true};
    rec_scanner *scanner = NULL;
    expect_ok(rec_scanner_new(file, &options, &scanner, NULL));
    for (int attempt = 0; attempt < 2; attempt++) {
        rec_error err = {0};
        expect_status(rec_scanner_run(scanner, NULL, UINT64_MAX, UINT64_MAX, &err), status);
        expect_equal(rec_scanner_offset(scanner), end);
        expect_equal(err.offset, end);
    }
    rec_scanner_free(scanner);
}
