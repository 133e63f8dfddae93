/* reports.c: the URLs that describe files and the daemon, in JSON. */
#include <stdlib.h>

#include "daemon/base/percent.h"
#include "daemon/net/routes/reply.h"
#include "daemon/net/routes/routes.h"
#include "daemon/service/trace.h"

/* In a snapshot, `records` may be fewer than the file has by now. */
static void describe_file(cJSON *json, const struct view *view, uint64_t records)
{
    const struct facts *facts = &view->facts;
    rec_error fault;
    rec_status state = facts_state(facts, &fault);
    json_add_text(json, "file_path", view->name);
    json_add_text(json, "compression", rec_codec_name(facts->codec));
    json_add_u64(json, "records", records);
    json_add_u64(json, "end_offset", rec_index_offset(facts->index, records));
    json_add_u64(json, "size", facts->stamp.size);
    json_add_text(json, "state", rec_status_name(state));
    json_add_version(json, "generation", facts->generation);
    if (state != REC_OK)
        json_add_text(json, "detail", fault.detail);
}

static void describe_dataset(cJSON *json, const struct dataset *dataset)
{
    json_add_u64(json, "records", dataset->starts[dataset->count]);
    json_add_version(json, "snapshot", dataset->snapshot);
    cJSON *files = must_have(cJSON_AddArrayToObject(json, "files"));
    for (size_t i = 0; i < dataset->count; i++) {
        cJSON *entry = json_add_entry(files);
        describe_file(entry, dataset->views[i], dataset->starts[i + 1] - dataset->starts[i]);
        json_add_u64(entry, "first_index", dataset->starts[i]);
    }
}

static enum MHD_Result reply_info(struct exchange *exchange)
{
    const struct handle *handle = exchange->request.targets->handle;
    cJSON *json = must_have(cJSON_CreateObject());
    if (handle->dataset)
        describe_dataset(json, handle->dataset);
    else
        describe_file(json, handle->view, rec_index_count(handle->view->facts.index));
    return reply_json(exchange, MHD_HTTP_OK, json);
}

const struct route route_info = {
    .path = "/info",
    .op = OP_INFO,
    .parameters = ACCEPTS_SOURCE,
    .prepare = route_set_target,
    .reply = reply_info,
};

/* JSON cannot carry a name that is not UTF-8. As a cursor, it is a slash and the encoded name. */
static void add_cursor(cJSON *json, const char *name)
{
    char *encoded = percent_encode(name);
    char *marked = must_format("/%s", encoded);
    json_add_text(json, "next", json_is_utf8(name) ? name : marked);
    free(marked);
    free(encoded);
}

static rec_status prepare_files(struct exchange *exchange)
{
    const struct query *query = &exchange->query;
    struct files_request *files = &exchange->request.files;
    const char *prefix = query->values[PARAM_PREFIX];
    const char *after = query->values[PARAM_AFTER];
    files->prefix = prefix ? must_strdup(prefix) : NULL;
    files->after = after ? must_strdup(after + (*after == '/')) : NULL;
    if (after && *after == '/' && !percent_decode(files->after, false))
        return rec_fail(&exchange->request.error, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "after must be a file's name, or the \"next\" of the page before");
    files->limit = DEFAULT_LISTED;
    if (query_bool(query, PARAM_STAGED, &files->of_staged, &exchange->request.error) != REC_OK)
        return REC_BAD_REQUEST;
    if (query->values[PARAM_LIMIT] && !*query->values[PARAM_LIMIT])
        return REC_OK;
    return query_u64(query, PARAM_LIMIT, &files->limit, &exchange->request.error);
}

static enum MHD_Result reply_files(struct exchange *exchange)
{
    const struct listing *listing = &exchange->request.files.listing;
    cJSON *json = must_have(cJSON_CreateObject());
    cJSON *files = must_have(cJSON_AddArrayToObject(json, "files"));
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->files[i].name;
        cJSON *entry = json_add_entry(files);
        json_add_text(entry, "file_path", name);
        json_add_u64(entry, "size", listing->files[i].size);
        if (!json_is_utf8(name)) {
            char *encoded = percent_encode(name);
            json_add_text(entry, "encoded_path", encoded);
            free(encoded);
        }
    }
    if (listing->more)
        add_cursor(json, listing->files[listing->count - 1].name);
    else
        must_have(cJSON_AddNullToObject(json, "next"));
    return reply_json(exchange, MHD_HTTP_OK, json);
}

const struct route route_files = {
    .path = "/files",
    .op = OP_FILES,
    .parameters = ACCEPTS(PREFIX) | ACCEPTS(AFTER) | ACCEPTS(LIMIT) | ACCEPTS(STAGED),
    .prepare = prepare_files,
    .reply = reply_files,
};

static rec_status prepare_nothing(struct exchange *exchange)
{
    (void)exchange;
    return REC_OK;
}

static void add_traced_file(cJSON *entry, const struct traced_file *file)
{
    json_add_text(entry, "file_path", file->name);
    json_add_text(entry, "compression", rec_codec_name(file->codec));
    json_add_text(entry, "state", rec_status_name(file->state));
    must_have(cJSON_AddBoolToObject(entry, "indexed", file->is_indexed));
    json_add_u64(entry, "indexed_bytes", file->scanned_size);
    json_add_u64(entry, "records", file->records);
    json_add_u64(entry, "end_offset", file->end_offset);
    json_add_u64(entry, "size", file->size);
    json_add_version(entry, "generation", file->generation);
    json_add_u64(entry, "reads", file->usage.reads);
    json_add_u64(entry, "records_read", file->usage.records_read);
    json_add_u64(entry, "bytes_read", file->usage.bytes_read);
    json_add_u64(entry, "appends", file->usage.appends);
    json_add_u64(entry, "records_appended", file->usage.records_appended);
}

static void add_traced_op(cJSON *entry, const struct traced_op *op, uint64_t now_ns)
{
    json_add_text(entry, "op_type", service_op_name(op->op));
    if (*op->file)
        json_add_text(entry, "file_path", op->file);
    json_add_text(entry, "result", rec_status_name(op->result));
    json_add_u64(entry, "duration_us", op->duration_ns / 1000);
    json_add_u64(entry, "age_ms", (now_ns - op->started_ns) / 1000000);
}

static void add_recovery(cJSON *entry, const struct recovery *recovery)
{
    json_add_text(entry, "file_path", recovery->name);
    json_add_u64(entry, "offset", recovery->file_offset);
    json_add_u64(entry, "bytes", recovery->size);
    json_add_text(entry, "saved_as", recovery->saved_as);
}

static enum MHD_Result reply_trace(struct exchange *exchange)
{
    const struct trace_report *report = exchange->request.trace;
    cJSON *json = must_have(cJSON_CreateObject());
    cJSON *files = must_have(cJSON_AddArrayToObject(json, "files"));
    cJSON *ops = must_have(cJSON_AddArrayToObject(json, "ops"));
    cJSON *recoveries = must_have(cJSON_AddArrayToObject(json, "recoveries"));
    for (size_t i = 0; i < report->recovery_count; i++)
        add_recovery(json_add_entry(recoveries), &report->recoveries[i]);
    cJSON *indexing = must_have(cJSON_AddObjectToObject(json, "indexing"));
    json_add_u64(indexing, "files", report->progress.files);
    json_add_u64(indexing, "bytes_done", report->progress.bytes_done);
    json_add_u64(indexing, "bytes_total", report->progress.bytes_total);
    uint64_t now_ns = uv_hrtime();
    for (size_t i = 0; i < report->file_count; i++)
        add_traced_file(json_add_entry(files), &report->files[i]);
    for (size_t i = 0; i < report->op_count; i++)
        add_traced_op(json_add_entry(ops), &report->ops[i], now_ns);
    return reply_json(exchange, MHD_HTTP_OK, json);
}

const struct route route_trace = {
    .path = "/trace",
    .op = OP_TRACE,
    .prepare = prepare_nothing,
    .reply = reply_trace,
};

static enum MHD_Result reply_health(struct exchange *exchange)
{
    cJSON *json = must_have(cJSON_CreateObject());
    json_add_text(json, "status", "ok");
    rec_status appends = service_append_health();
    if (appends != REC_OK)
        json_add_text(json, "appends", rec_status_name(appends));
    return reply_json(exchange, MHD_HTTP_OK, json);
}

static enum MHD_Result reply_ready(struct exchange *exchange)
{
    if (service_admit(OP_READ, ACCESS_READ, &exchange->request.error) != REC_OK)
        return reply_problem(exchange);
    return reply_health(exchange);
}

const struct route route_health = {.path = "/healthz", .reply = reply_health};
const struct route route_ready = {.path = "/readyz", .reply = reply_ready};
