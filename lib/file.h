/* file.h: the library's own calls on a rec_file. Not installed. */
#ifndef RECORD_FILE_H
#define RECORD_FILE_H

#include "record.h"

/* Sets *reaches to whether the file has at least `size` bytes, which is more than 0. */
rec_status file_reaches(rec_file *file, uint64_t size, bool *reaches, rec_error *err);
/* Fails unless the file supports writing and, if `durably`, syncing. */
rec_status file_check_writable(const rec_file *file, bool durably, rec_error *err);
/* Writes all of `parts` to a writable file. On failure too, *written tells how much went out. */
rec_status file_append(rec_file *file, const struct iovec *parts, size_t count, uint64_t *written,
                       rec_error *err);
rec_status file_truncate(rec_file *file, uint64_t size, rec_error *err);
/* Any failure is REC_OUTCOME_UNKNOWN. */
rec_status file_sync(rec_file *file, rec_error *err);

#endif
