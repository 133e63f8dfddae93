/* op_append.c: checks the records of an append, and answers once they are durable. */
#include <inttypes.h>

#include "daemon/service/operations.h"
#include "daemon/store/appender.h"

static rec_status check_size(uint64_t size, rec_error *err)
{
    if (size <= service_max_record())
        return REC_OK;
    return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                    "a record of %" PRIu64 " bytes is over the limit of %" PRIu64
                    "; nothing was appended. --max-record sets the limit",
                    size, service_max_record());
}

static rec_status check_frames(const struct buf *data, uint32_t *count, rec_error *err)
{
    if (data->size == 0)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "there are no records to append");
    *count = 0;
    rec_record record;
    for (size_t at = 0; at < data->size; at += record.size + REC_FRAME_OVERHEAD) {
        rec_status status = rec_frame_parse(data->data + at, data->size - at, at, &record, NULL);
        if (status != REC_OK)
            return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                            "frame %" PRIu32 " of the body, at byte %zu, %s; nothing was appended. "
                            "Send whole, uncompressed TFRecord frames",
                            *count, at,
                            status == REC_INCOMPLETE ? "is cut short" : "fails its checksum");
        if (check_size(record.size, err) != REC_OK)
            return REC_TOO_LARGE;
        if (++*count > MAX_APPEND_RECORDS)
            return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                            "an append may have %d records; split it", MAX_APPEND_RECORDS);
    }
    return REC_OK;
}

static rec_status frame_payload(struct buf *data, rec_error *err)
{
    size_t size = data->size - REC_HEADER_SIZE;
    rec_status status = check_size(size, err);
    if (status == REC_OK)
        status = buf_reserve(data, size + REC_FRAME_OVERHEAD, err);
    if (status == REC_OK) {
        rec_frame_seal(data->data, size);
        data->size = size + REC_FRAME_OVERHEAD;
    }
    return status;
}

static void appended(struct append *append)
{
    struct request *request = CONTAINER_OF(append, struct request, append.append);
    request->append.span = (struct span){.generation = append->generation,
                                         .offset = append->offset,
                                         .next_offset = append->offset + append->size,
                                         .index = append->index,
                                         .count = append->count};
    request->error = append->error;
    buf_fini(&request->data);
    service_finish(request, append->error.status);
}

void op_append(struct request *request)
{
    struct append *append = &request->append.append;
    append->count = 1;
    rec_status status = request->append.is_framed
                            ? check_frames(&request->data, &append->count, &request->error)
                            : frame_payload(&request->data, &request->error);
    if (status != REC_OK) {
        service_finish(request, status);
        return;
    }
    append->name = request->targets->name;
    append->frames = request->data.data;
    append->size = request->data.size;
    append->expect_offset = request->append.expect_offset;
    append->done = appended;
    appender_submit(append);
}
