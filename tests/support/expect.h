/* expect.h: assertions about librecord's results. */
#ifndef TESTS_EXPECT_H
#define TESTS_EXPECT_H

#include "tests/support/disk.h"
#include "tests/support/runner.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Check's own assertions make a system call even when they hold; these suit long loops. */
#define expect_status(call, status) expect_status_at(call, status, #call, __FILE__, __LINE__)
#define expect_ok(call) expect_status(call, REC_OK)
#define expect_equal(value, expected) expect_equal_at(value, expected, #value, __FILE__, __LINE__)
void expect_status_at(rec_status got, rec_status expected, const char *what, const char *file,
                      int line);
void expect_equal_at(uint64_t got, uint64_t expected, const char *what, const char *file, int line);

void expect_same_bytes(const struct blob *got, const struct blob *expected);
void expect_detail(const rec_error *err, const char *phrase);

rec_reader *open_reader(rec_file *file, rec_codec codec, size_t buffer_size);
/* Reads the record that `frames` has at *offset. */
void expect_record(rec_reader *reader, uint64_t *offset, const struct blob *frames);
/* The read fails in this way, describes it, and leaves the offset alone. */
rec_error expect_read_failure(rec_reader *reader, uint64_t offset, rec_status status);
/* Reads from *offset up to the first failure, which it returns. Each record is as in `frames`. */
rec_status read_matching(rec_reader *reader, uint64_t *offset, const struct blob *frames);
/* Reading, with a buffer and without, and a verifying scan all get to `end`, and then `status`. */
void expect_content(rec_file *file, rec_codec codec, const struct blob *frames, uint64_t end,
                    rec_status status);

#endif
