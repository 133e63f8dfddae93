/* profile.c: POST and GET /trace/profile. */
#include "daemon/net/routes/reply.h"
#include "daemon/net/routes/routes.h"

static rec_status prepare_start(struct exchange *exchange)
{
    const struct query *query = &exchange->query;
    struct request *request = &exchange->request;
    if (!query->values[PARAM_START] || !query->values[PARAM_END])
        return rec_fail(&request->error, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "give both start and end; start=0&end=100 profiles the next 100 requests");
    rec_status status = query_u64(query, PARAM_START, &request->profile.start, &request->error);
    if (status == REC_OK)
        status = query_u64(query, PARAM_END, &request->profile.end, &request->error);
    return status;
}

static enum MHD_Result reply_start(struct exchange *exchange)
{
    cJSON *json = must_have(cJSON_CreateObject());
    json_add_u64(json, "start", exchange->request.profile.start);
    json_add_u64(json, "end", exchange->request.profile.end);
    return reply_json(exchange, MHD_HTTP_OK, json);
}

const struct route route_start_profile = {
    .is_post = true,
    .path = "/trace/profile",
    .op = OP_START_PROFILE,
    .prepare = prepare_start,
    .reply = reply_start,
};

const struct route route_get_profile = {
    .path = "/trace/profile",
    .op = OP_GET_PROFILE,
    .prepare = route_prepare_nothing,
    .reply = reply_rendered_json,
};
