/* staged.c: POST /staged/publish and /staged/discard. */
#include "daemon/net/routes/reply.h"
#include "daemon/net/routes/routes.h"

static rec_status prepare_publish(struct exchange *exchange)
{
    const char *to = exchange->query.values[PARAM_TO];
    rec_status status = route_set_target(exchange);
    if (status == REC_OK && !to)
        return rec_fail(&exchange->request.error, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "give the final name with to=NAME");
    if (status == REC_OK)
        exchange->request.write.to = must_strdup(to);
    return status;
}

static enum MHD_Result reply_publish(struct exchange *exchange)
{
    const struct change *change = &exchange->request.write.change;
    cJSON *json = must_have(cJSON_CreateObject());
    json_add_text(json, "file_path", change->to);
    json_add_u64(json, "records", change->records);
    json_add_u64(json, "end_offset", change->end_offset);
    json_add_version(json, "generation", change->generation);
    if (change->append.is_duplicate)
        must_have(cJSON_AddTrueToObject(json, "duplicate"));
    return reply_json(exchange, MHD_HTTP_OK, json);
}

const struct route route_publish = {
    .is_post = true,
    .path = "/staged/publish",
    .op = OP_PUBLISH,
    .prepare = prepare_publish,
    .reply = reply_publish,
};

static enum MHD_Result reply_discard(struct exchange *exchange)
{
    return reply_json(exchange, MHD_HTTP_OK, must_have(cJSON_CreateObject()));
}

const struct route route_discard = {
    .is_post = true,
    .path = "/staged/discard",
    .op = OP_DISCARD,
    .prepare = route_set_target,
    .reply = reply_discard,
};
