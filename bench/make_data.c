/*
 * make_data.c: writes COUNT records of SIZE random letters, which halve in gzip, to a new file.
 * With "skewed", SIZE is the least, and the share of records over n times that is 1 / n.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/text.h"
#include "record.h"

#define MAX_SKEW 1024

static uint64_t next_state(uint64_t state)
{
    return state * 6364136223846793005U + 1442695040888963407U;
}

static rec_status write_records(rec_writer *writer, uint64_t count, uint64_t least, bool is_skewed,
                                rec_error *err)
{
    uint8_t *payload = malloc(least * (is_skewed ? MAX_SKEW : 1) + 1);
    if (!payload)
        return rec_fail(err, REC_BUSY, REC_NO_OFFSET, "out of memory");
    uint64_t state = 1;
    rec_status status = REC_OK;
    for (uint64_t number = 0; number < count && status == REC_OK; number++) {
        state = next_state(state);
        uint64_t size = is_skewed ? least * MAX_SKEW / ((state >> 32) % MAX_SKEW + 1) : least;
        for (uint64_t i = 0; i < size; i++) {
            if (i % 8 == 0)
                state = next_state(state);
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
    bool is_skewed = argc == 5 && !strcmp(argv[4], "skewed");
    if (argc != 4 + is_skewed || !text_to_u64(argv[2], &count) || !text_to_size(argv[3], &size)) {
        fputs("usage: make_data FILE COUNT SIZE [skewed]\n", stderr);
        return 2;
    }
    rec_error error;
    rec_file *file = NULL;
    rec_writer *writer = NULL;
    rec_status status = rec_file_open(argv[1], REC_OPEN_CREATE, &file, &error);
    if (status == REC_OK)
        status = rec_writer_new(file, NULL, &writer, &error);
    if (status == REC_OK)
        status = write_records(writer, count, size, is_skewed, &error);
    rec_writer_free(writer);
    rec_file_close(file, NULL);
    if (status != REC_OK)
        fprintf(stderr, "make_data: %s: %s\n", argv[1], error.detail);
    return status != REC_OK;
}
