/* op_batch.c: reads records in any order from any files, with a result for each. */
#include <inttypes.h>
#include <string.h>

#include "daemon/service/locate.h"
#include "daemon/service/operations.h"

static rec_status locate_item(struct request *request, const struct item *item, struct place *place,
                              rec_error *err)
{
    struct target *target = &request->targets[item->target];
    place->offset = REC_NO_OFFSET;
    rec_status status = target_check(target, err);
    return status == REC_OK ? locate(target, item->position, place, err) : status;
}

static rec_status plan(struct request *request)
{
    struct batch_request *batch = &request->batch;
    struct extent *extents = (struct extent *)(void *)batch->extent_memory.data;
    size_t count = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < batch->item_count; i++) {
        struct item *item = &batch->items[i];
        struct place place;
        item->status = locate_item(request, item, &place, NULL);
        item->offset = place.offset;
        if (item->status != REC_OK)
            continue;
        extents[count++] = (struct extent){.view = request->targets[item->target].view,
                                           .kind = EXTENT_FRAME,
                                           .offset = place.offset,
                                           .size = place.size};
        total += place.size;
    }
    uint64_t limit = max_u64(MAX_BATCH_BYTES, service_max_record() + REC_FRAME_OVERHEAD);
    if (total > limit)
        return rec_fail(&request->error, REC_TOO_LARGE, REC_NO_OFFSET,
                        "these records add up to %" PRIu64 " bytes, and a batch may have %" PRIu64
                        "; split it",
                        total, limit);
    rec_status status = buf_reserve(&request->data, total, &request->error);
    if (status != REC_OK)
        return status;
    uint8_t *into = request->data.data;
    for (size_t i = 0; i < count; i++) {
        extents[i].into = into;
        into += extents[i].size;
    }
    request->fetch.extents = extents;
    request->fetch.count = count;
    return REC_OK;
}

static void finish(struct request *request, rec_status planned)
{
    struct batch_request *batch = &request->batch;
    struct buf *data = &request->data;
    size_t fetched = 0;
    for (size_t i = 0; planned == REC_OK && i < batch->item_count; i++) {
        struct item *item = &batch->items[i];
        bool is_first_failure = batch->first_failed > i;
        if (item->status != REC_OK) {
            struct place place;
            if (is_first_failure)
                locate_item(request, item, &place, &request->error);
        } else {
            const struct extent *extent = &request->fetch.extents[fetched++];
            reading_note_payload(extent);
            item->status = extent->status;
            if (extent->status == REC_OK) {
                /* Close the gaps that failed items have left. */
                if (extent->into != data->data + data->size)
                    memmove(data->data + data->size, extent->into, extent->size);
                data->size += extent->size;
                extent->view->usage.records_read++;
                extent->view->usage.bytes_read += extent->size;
                continue;
            }
            if (is_first_failure)
                request->error = request->fetch.error;
        }
        if (is_first_failure)
            batch->first_failed = i;
    }
    for (size_t i = 0; planned == REC_OK && i < request->target_count; i++) {
        if (request->targets[i].view)
            request->targets[i].view->usage.reads++;
    }
    service_finish(request, planned);
}

void op_batch(struct request *request)
{
    static const struct reading_steps steps = {plan, finish};
    struct batch_request *batch = &request->batch;
    rec_status status = buf_reserve(&batch->extent_memory,
                                    batch->item_count * sizeof(struct extent), &request->error);
    if (status == REC_OK)
        reading_start(request, &steps);
    else
        service_finish(request, status);
}
