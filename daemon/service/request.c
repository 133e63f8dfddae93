#include "daemon/service/request.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/service/service.h"
#include "daemon/service/trace.h"

void request_init(struct request *request, enum op op, enum access access)
{
    memset(request, 0, sizeof *request);
    request->op = op;
    request->access = access;
}

void request_fini(struct request *request)
{
    EACH_TARGET(target, request)
        target_fini(target);
    if (request->targets != &request->only_target)
        free(request->targets);
    buf_fini(&request->data);
    buf_fini(&request->extent_memory);
    if (request->op == OP_BATCH) {
        buf_fini(&request->batch.item_memory);

    } else if (request->op == OP_APPEND || request->op == OP_PUBLISH || request->op == OP_DISCARD) {
        free(request->write.producer);
        free(request->write.to);
        free(request->write.staged_name);
    } else if (request->op == OP_FILES) {
        free(request->files.prefix);
        free(request->files.after);
        listing_fini(&request->files.listing);
    } else if (request->op == OP_TRACE) {
        trace_report_free(request->trace);
    }
}

rec_status request_add_targets(struct request *request, size_t count, rec_error *err)
{
    if (count > MAX_BATCH_FILES)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "a batch may name %d files, and this one names %zu; split it",
                        MAX_BATCH_FILES, count);
    request->targets =
        count == 1 ? &request->only_target : must_zalloc(count * sizeof *request->targets);
    request->target_count = count;
    return REC_OK;
}

rec_status request_add_items(struct request *request, size_t count, rec_error *err)
{
    struct batch_request *batch = &request->batch;
    if (count > MAX_BATCH_ITEMS)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "a batch may have %d items, and this one has %zu; split it",
                        MAX_BATCH_ITEMS, count);
    rec_status status = buf_reserve(&batch->item_memory, count * sizeof *batch->items, err);
    if (status == REC_OK) {
        batch->items = (struct item *)(void *)batch->item_memory.data;
        batch->item_count = batch->first_failed = count;
    }
    return status;
}

const char *request_error_file(const struct request *request)
{
    const char *name = request->error_file;
    if (!name && request->target_count == 1)
        name = target_name(request->targets);
    return name && *name ? name : NULL;
}
