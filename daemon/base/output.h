/* output.h: a stream that writes into a buffer within the memory budget. For any one thread. */
#ifndef DAEMON_OUTPUT_H
#define DAEMON_OUTPUT_H

#include <stdio.h>

#include "daemon/base/account.h"
#include "daemon/base/buf.h"
#include "daemon/base/util.h"

#define MAX_OUTPUT (2 * GIB)

struct output {
    FILE *stream; /* unbuffered, so `text` is always up to date */
    struct buf text;
    struct account account; /* of the job that writes */
    rec_error error;        /* of the first write that failed */
};

/* `output` must stay in place until output_finish(). */
void output_init(struct output *output);
/* For librecord to write to. */
rec_sink output_sink(struct output *output);
/* Takes back all but the first `size` bytes, and the failure to write them. */
void output_rewind(struct output *output, size_t size);
/* Closes the stream. If `status` and all writes were good, the text replaces `into`. */
rec_status output_finish(struct output *output, rec_status status, struct buf *into,
                         rec_error *err);

#endif
