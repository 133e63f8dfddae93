#include "daemon/base/output.h"

#include <inttypes.h>
#include <string.h>

static rec_status append(void *context, const void *bytes, size_t size, rec_error *err)
{
    struct output *output = context;
    struct buf *text = &output->text;
    if (size > MAX_OUTPUT - text->size)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "the reply would have over %" PRIu64 " bytes; ask for less at once",
                        MAX_OUTPUT);
    size_t capacity = text->capacity;
    rec_status status = buf_grow(text, size, MAX_OUTPUT, err);
    output->account.besides += text->capacity - capacity;
    /* A buffer grows by at least an eighth. */
    if (status == REC_BUSY)
        return account_refuse(&output->account, (text->size + size) / 8 * 9 + 8 - capacity, err);
    if (status == REC_OK && size) {
        memcpy(text->data + text->size, bytes, size);
        text->size += size;
    }
    return status;
}

static ssize_t write_stream(void *context, const char *bytes, size_t size)
{
    struct output *output = context;
    bool is_written =
        output->error.status == REC_OK && append(output, bytes, size, &output->error) == REC_OK;
    return is_written ? (ssize_t)size : 0;
}

void output_init(struct output *output)
{
    *output = (struct output){0};
    account_init(&output->account);
    output->stream =
        must_have(fopencookie(output, "w", (cookie_io_functions_t){.write = write_stream}));
    setvbuf(output->stream, NULL, _IONBF, 0);
}

rec_sink output_sink(struct output *output)
{
    return (rec_sink){append, output};
}

void output_rewind(struct output *output, size_t size)
{
    output->text.size = size;
    output->error.status = REC_OK;
}

rec_status output_finish(struct output *output, rec_status status, struct buf *into, rec_error *err)
{
    fclose(output->stream);
    if (status == REC_OK && output->error.status != REC_OK) {
        *err = output->error;
        status = err->status;
    }
    buf_fini(status == REC_OK ? into : &output->text);
    if (status == REC_OK)
        *into = buf_take(&output->text);
    return status;
}
