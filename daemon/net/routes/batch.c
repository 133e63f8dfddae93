/* batch.c: POST /records/batch. */
#include <string.h>

#include "daemon/net/routes/decoded.h"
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

static rec_status take_list(struct request *request, const cJSON *list, bool are_offsets)
{
    rec_status status =
        request_add_items(request, (size_t)cJSON_GetArraySize(list), &request->error);
    if (status != REC_OK)
        return status;
    size_t number = 0;
    const cJSON *entry;
    cJSON_ArrayForEach(entry, list) {
        struct item *item = &request->batch.items[number];
        *item = (struct item){.position.is_offset = are_offsets};
        if (!json_to_i64(entry, &item->position.value)) {
            request->batch.first_failed = number;
            return rec_fail(&request->error, REC_BAD_REQUEST, REC_NO_OFFSET,
                            "item %zu is not a whole number; from 2^53 on, write it as a string",
                            number);
        }
        number++;
    }
    return REC_OK;
}

/* cJSON takes 80 bytes for each value, and cuts a string at an escaped zero. */
static rec_status check_before_parsing(const struct buf *body, rec_error *err)
{
    size_t separators = 0;
    bool has_escapes = false;
    for (size_t i = 0; i < body->size; i++) {
        separators += body->data[i] == ',' || body->data[i] == '[';
        has_escapes |= body->data[i] == '\\' || body->data[i] == '\0';
    }
    if (has_escapes)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "the body has escapes or zero bytes; send plain JSON in UTF-8, such as "
                        "{\"indices\": [2, 0]}");
    if (separators > MAX_BATCH_ITEMS)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET, "a batch may have %d items; split it",
                        MAX_BATCH_ITEMS);
    return REC_OK;
}

static rec_status take_positions(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    struct buf *body = &exchange->body;
    rec_status status = check_before_parsing(body, &request->error);
    if (status == REC_OK)
        status = buf_reserve(body, body->size + 1, &request->error);
    if (status != REC_OK)
        return status;
    body->data[body->size] = '\0';
    cJSON *json = cJSON_ParseWithLengthOpts((char *)body->data, body->size + 1, NULL, true);
    const cJSON *list = cJSON_IsObject(json) ? json->child : NULL;
    bool is_one_list = list && !list->next && cJSON_IsArray(list);
    if (is_one_list && (!strcmp(list->string, "indices") || !strcmp(list->string, "offsets")))
        status = take_list(request, list, !strcmp(list->string, "offsets"));
    else
        status = rec_fail(&request->error, REC_BAD_REQUEST, REC_NO_OFFSET,
                          "the body %s; send {\"indices\": [2, 0]} or {\"offsets\": [0]}",
                          json ? "must have exactly one of two keys, in lower case, with a list"
                               : "is not valid JSON");
    cJSON_Delete(json);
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
    .parameters = TAKES_SOURCE | TAKES(FORMAT) | TAKES(TYPE),
    .consumes = "{\"application/json\":{\"schema\":{\"type\":\"object\",\"minProperties\":1,"
                "\"maxProperties\":1,\"additionalProperties\":false,\"properties\":{"
                "\"indices\":" LIST_SCHEMA ",\"offsets\":" LIST_SCHEMA "}}}}",
    .produces = {TYPE_BYTES, TYPE_JSON_LINES, TYPE_TEXT},
    .prepare = prepare_batch,
    .take_body = take_positions,
    .reply = reply_batch,
};
