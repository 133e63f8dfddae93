/* graph.c: GET /trace/graph, /ops and /ops/NAME. */
#include <string.h>

#include "daemon/net/routes/reply.h"
#include "daemon/net/routes/routes.h"

static enum MHD_Result reply_graph(struct exchange *exchange)
{
    const struct request *request = &exchange->request;
    struct MHD_Response *response = response_of_bytes(request->data.data, request->data.size);
    if (request->graph.is_incomplete)
        response_add_text(response, "Record-Incomplete", "true");
    return reply_with(exchange, MHD_HTTP_OK, TYPE_JSON, response);
}

const struct route route_graph = {
    .path = "/trace/graph",
    .op = OP_GRAPH,
    .prepare = route_set_target,
    .reply = reply_graph,
};

static rec_status render_names(struct request *request, struct output *out)
{
    fputs("{\"op_names\":[", out->stream);
    for (size_t i = 0; i < rec_ops_count(request->graph.ops); i++) {
        fputs(i ? "," : "", out->stream);
        json_write(out->stream, json_of_text(rec_ops_name(request->graph.ops, i)));
    }
    fputs("]}\n", out->stream);
    return REC_OK;
}

static rec_status render_op(struct request *request, struct output *out)
{
    const char *name = route_path_value(CONTAINER_OF(request, struct exchange, request));
    fputs("{\"op_def\":", out->stream);
    rec_status status = rec_ops_op_def(request->graph.ops, name, output_sink(out), &request->error);
    if (status == REC_NOT_FOUND)
        return rec_fail(&request->error, status, REC_NO_OFFSET,
                        "there is no op named \"%.128s\"; /ops%s lists them", name,
                        request->target_count ? ", with the same file," : "");
    fputs(",\"api_def\":", out->stream);
    if (status == REC_OK)
        status = rec_ops_api_def(request->graph.ops, name, output_sink(out), &request->error);
    fputs("}\n", out->stream);
    return status;
}

static rec_status prepare_ops(struct exchange *exchange)
{
    exchange->request.render = exchange->request.op == OP_GET_OP ? render_op : render_names;
    return exchange->query.values[PARAM_FILE] ? route_set_target(exchange) : REC_OK;
}

const struct route route_list_ops = {
    .path = "/ops",
    .op = OP_LIST_OPS,
    .prepare = prepare_ops,
    .reply = reply_graph,
};

const struct route route_get_op = {
    .path = "/ops/",
    .in_path = TAKES(NAME),
    .op = OP_GET_OP,
    .prepare = prepare_ops,
    .reply = reply_graph,
};
