#include "daemon/service/service.h"

#include "daemon/base/log.h"
#include "daemon/service/operations.h"
#include "daemon/service/trace.h"
#include "daemon/store/names.h"
#include "daemon/store/write/commit.h"

#define GUESSED_RECORD (64 * KIB)

static const struct operation {
    const char *name;
    enum access needs;
    void (*start)(struct request *request);
    void (*hurry)(struct request *request);
} operations[OP_COUNT] = {
    [OP_READ] = {"read", ACCESS_READ, op_read, op_read_hurry},
    [OP_BATCH] = {"batch", ACCESS_READ, op_batch, NULL},
    [OP_APPEND] = {"append", ACCESS_WRITE, op_append, NULL},
    [OP_PUBLISH] = {"publish", ACCESS_WRITE, op_publish, NULL},
    [OP_DISCARD] = {"discard", ACCESS_WRITE, op_discard, NULL},
    [OP_INFO] = {"info", ACCESS_READ, op_info, NULL},
    [OP_FILES] = {"files", ACCESS_READ, op_files, NULL},
    [OP_DOWNLOAD] = {"download", ACCESS_READ, op_download, NULL},
    [OP_TRACE] = {"trace", ACCESS_READ, op_trace, NULL},
    [OP_PROGRESS] = {"progress", ACCESS_READ, op_progress, NULL},
};

static struct service_options settings;

static _Thread_local struct {
    struct list active; /* submitted, and not yet answered */
    bool is_draining;
} service;

rec_status service_check_options(const struct service_options *options, rec_error *err)
{
    (void)options, (void)err;
    return REC_OK;
}

rec_status service_init(const struct service_options *options, rec_error *err)
{
    settings = *options;
    return service_check_options(options, err);
}

void service_fini(void)
{
}

uint64_t service_max_record(void)
{
    return settings.max_record;
}

uint64_t service_max_body(void)
{
    return max_u64(settings.max_record, REC_DEFAULT_MAX_RECORD) + MIB;
}

const char *service_op_name(enum op op)
{
    return operations[op].name;
}

rec_status service_admit(enum op op, enum access access, rec_error *err)
{
    if (access == ACCESS_NONE)
        return rec_fail(err, REC_UNAUTHENTICATED, REC_NO_OFFSET,
                        "the token is missing or wrong; send one from the daemon's token file, in "
                        "\"Authorization: Bearer TOKEN\" or through RECORDD_TOKEN");
    if (operations[op].needs == ACCESS_WRITE && !settings.is_writable)
        return rec_fail(err, REC_FORBIDDEN, REC_NO_OFFSET,
                        "this daemon is read-only; start it with --writable to allow appends");
    if (operations[op].needs > access)
        return rec_fail(err, REC_FORBIDDEN, REC_NO_OFFSET,
                        "this token may only read; use a write token");
    if (service.is_draining)
        return rec_fail(err, REC_BUSY, REC_NO_OFFSET, "recordd is stopping; retry once it is back");
    return REC_OK;
}

/* A read's size is not known until its file is indexed. A wait must not hold up what follows it. */
static uint64_t weight_of(const struct request *request)
{
    if (request->op == OP_BATCH)
        return request->batch.item_count * GUESSED_RECORD;
    if (request->op == OP_READ && !request->read.wait_ms)
        return min_u64(request->read.count, MAX_READ_BYTES / GUESSED_RECORD) * GUESSED_RECORD;
    return request->data.size;
}

bool service_submit(struct request *request)
{
    request->started_ns = uv_hrtime();
    request->is_submitting = true;
    request->is_finished = false;
    request->weight = weight_of(request);
    list_append(&service.active, &request->active);

    rec_status status = service_admit(request->op, request->access, &request->error);
    /* A batch answers for each of its files on its own. */
    if (status == REC_OK && request->op != OP_BATCH && request->target_count)
        status = name_check(request->targets->name, &request->error);
    if (status == REC_OK)
        operations[request->op].start(request);
    else
        service_finish(request, status);
    request->is_submitting = false;
    return request->is_finished;
}

static bool needs_an_operator(rec_status status)
{
    return status == REC_DATA_LOSS || status == REC_IO_ERROR || status == REC_NO_SPACE ||
           status == REC_OUTCOME_UNKNOWN;
}

void service_finish(struct request *request, rec_status status)
{
    INVARIANT(!request->is_finished);
    request->status = status;
    request->is_finished = true;
    list_remove(&request->active);

    rec_status result = status;
    if (status == REC_OK && request->op == OP_BATCH &&
        request->batch.first_failed < request->batch.item_count)
        result = request->error.status;
    const char *file = request_error_file(request);
    trace_note(request->op, file, request->started_ns, result);
    if (needs_an_operator(result))
        log_line("%s of %s: %s: %s", service_op_name(request->op), file ? file : "a file",
                 rec_status_name(result), request->error.detail);
    if (!request->is_submitting)
        request->done(request);
}

void service_hurry(struct request *request)
{
    request->is_hurried = true;
    if (!request->is_finished && operations[request->op].hurry)
        operations[request->op].hurry(request);
}

void service_start(void)
{
    list_init(&service.active);
    trace_start();
}

void service_drain(void)
{
    service.is_draining = true;
    /* An answer may lead to more answers, so take each request from the head afresh. */
    struct list unhurried;
    list_init(&unhurried);
    list_splice(&unhurried, &service.active);
    while (!list_empty(&unhurried)) {
        struct request *request = CONTAINER_OF(list_shift(&unhurried), struct request, active);
        list_append(&service.active, &request->active);
        service_hurry(request);
    }
}

rec_status service_append_health(void)
{
    return commit_health();
}

bool service_idle(void)
{
    return list_empty(&service.active);
}

void service_stop(void)
{
    trace_stop();
}
