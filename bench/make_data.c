/* make_data.c: writes COUNT records of SIZE random letters, which halve in gzip, to a new file. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/text.h"
#include "record.h"

static rec_status write_records(rec_writer *writer, uint64_t count, uint64_t size, rec_error *err)
{
    uint8_t *payload = malloc(size + 1);
    if (!payload)
        return rec_fail(err, REC_BUSY, REC_NO_OFFSET, "out of memory");
    uint64_t state = 1;
    rec_status status = REC_OK;
    for (uint64_t number = 0; number < count && status == REC_OK; number++) {
        for (uint64_t i = 0; i < size; i++) {
            if (i % 8 == 0)
                state = state * 6364136223846793005U + 1442695040888963407U;
            payload[i] = (uint8_t)('a' + (state >> (32 + i % 8 * 4) & 15));
        }
        status = rec_writer_write(writer, payload, size, err);
    }
    free(payload);
    return status == REC_OK ? rec_writer_sync(writer, err) : status;
}

int main(int argc, char **argv)
{
    uint64_t count;
    uint64_t size;
    if (argc != 4 || !text_to_u64(argv[2], &count) || !text_to_size(argv[3], &size)) {
        fputs("usage: make_data FILE COUNT SIZE\n", stderr);
        return 2;
    }
    rec_error error;
    rec_file *file = NULL;
    rec_writer *writer = NULL;
    rec_status status = rec_file_open(argv[1], REC_OPEN_CREATE, &file, &error);
    if (status == REC_OK)
        status = rec_writer_new(file, NULL, &writer, &error);
    if (status == REC_OK)
        status = write_records(writer, count, size, &error);
    rec_writer_free(writer);
    rec_file_close(file, NULL);
    if (status != REC_OK)
        fprintf(stderr, "make_data: %s: %s\n", argv[1], error.detail);
    return status != REC_OK;
}
