/* copy_records.c: a user of the installed library. Copies IN to OUT, printing each offset. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <record.h>

static rec_codec codec_named(const char *name)
{
    for (rec_codec codec = REC_CODEC_NONE; codec <= REC_CODEC_SNAPPY; codec++) {
        if (strcmp(name, rec_codec_name(codec)) == 0)
            return codec;
    }
    return REC_CODEC_AUTO;
}

static rec_status copy(rec_reader *reader, rec_writer *writer, rec_error *err)
{
    uint64_t offset = 0;
    for (;;) {
        printf("%" PRIu64 "\n", offset);
        rec_record record;
        rec_status status = rec_reader_read(reader, &offset, &record, err);
        if (status == REC_OUT_OF_RANGE)
            return rec_writer_close(writer, err);
        if (status == REC_OK)
            status = rec_writer_write(writer, record.data, record.size, err);
        if (status != REC_OK)
            return status;
    }
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: copy_records IN OUT none|gzip|zlib\n", stderr);
        return 2;
    }

    rec_writer_options options = {.codec = codec_named(argv[3])};
    rec_file *in = NULL;
    rec_file *out = NULL;
    rec_reader *reader = NULL;
    rec_writer *writer = NULL;
    rec_error err;
    bool copied = rec_file_open(argv[1], REC_OPEN_READ, &in, &err) == REC_OK &&
                  rec_file_open(argv[2], REC_OPEN_APPEND, &out, &err) == REC_OK &&
                  rec_reader_new(in, NULL, &reader, &err) == REC_OK &&
                  rec_writer_new(out, &options, &writer, &err) == REC_OK &&
                  copy(reader, writer, &err) == REC_OK && rec_writer_sync(writer, &err) == REC_OK;
    if (!copied)
        fprintf(stderr, "%s: %s\n", rec_status_name(err.status), err.detail);

    rec_writer_free(writer);
    rec_reader_free(reader);
    rec_file_close(out, NULL);
    rec_file_close(in, NULL);
    return copied ? 0 : 1;
}
