/* batch.c: POST /records/batch. */
#include "daemon/net/routes/decoded.h"
#include "daemon/net/routes/positions.h"
#include "daemon/net/routes/reply.h"
#include "daemon/net/routes/routes.h"

/* Room for the most items, at their longest and indented. */
#define MAX_JSON_BYTES (2 * MIB)
#define LIST_SCHEMA "{\"type\":\"array\",\"maxItems\":65536,\"items\":{\"type\":\"integer\"}}"

static rec_status prepare_batch(struct exchange *exchange)
{
    rec_error *err = &exchange->request.error;
    exchange->max_body = MAX_JSON_BYTES;
    exchange->is_framed = true;
    rec_status status = route_set_target(exchange);
    if (status == REC_OK)
        status = decoded_prepare(exchange);
    if (status == REC_OK && !exchange->is_framed)
        status = rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                          "format=raw has no boundaries between records; leave out format");
    return status;
}

static rec_status take_positions(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    struct buf *body = &exchange->body;
    rec_status status = buf_reserve(body, body->size + 1, &request->error);
    if (status != REC_OK)
        return status;
    body->data[body->size] = '\0';
    status = positions_parse(request, (const char *)body->data, body->size);
    buf_fini(body);
    return status;
}

static enum MHD_Result reply_batch(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    const struct target *target = request->targets;
    if (request_has_failed_item(request))
        return reply_problem(exchange);
    if (target_check(target, &request->error) != REC_OK)
        return reply_problem(exchange);
    struct MHD_Response *response = response_of_bytes(request->data.data, request->data.size);
    if (!target->is_dataset)
        response_add_generation(response, target_version(target));
    response_add_u64(response, "Record-Count", request->batch.item_count);
    return reply_with(exchange, MHD_HTTP_OK, decoded_content_type(exchange), response);
}

const struct route route_batch = {
    .is_post = true,
    .path = "/records/batch",
    .op = OP_BATCH,
    .consumes = "{\"application/json\":{\"schema\":{\"type\":\"object\",\"minProperties\":1,"
                "\"maxProperties\":1,\"additionalProperties\":false,\"properties\":{"
                "\"indices\":" LIST_SCHEMA ",\"offsets\":" LIST_SCHEMA "}}}}",
    .produces = {TYPE_BYTES, TYPE_JSON_LINES, TYPE_TEXT},
    .prepare = prepare_batch,
    .take_body = take_positions,
    .reply = reply_batch,
};
