/*
 * op_trace.c: reports what is already known, and never touches a file. The request visits each loop
 * in turn, so that the loops need no lock around what they count.
 */
#include <stdlib.h>

#include "daemon/service/operations.h"
#include "daemon/service/trace.h"

static void add_file(const struct shard *shard, void *context)
{
    struct trace_report *report = context;
    const struct facts *facts = &shard->facts;
    if (facts->end.status == REC_NOT_RECORD_FILE)
        return;
    report->files[report->file_count++] = (struct traced_file){
        .name = must_strdup(shard->name),
        .generation = facts->generation,
        .size = facts->stamp.size,
        .records = rec_index_count(facts->index),
        .end_offset = rec_index_end(facts->index),
        .codec = facts->codec,
        .state = facts_state(facts, NULL),
        .is_indexed = facts->indexed,
        .scanned_size = facts->indexed ? facts->stamp.size : facts->scanned_size,
        .usage = shard->usage,
    };
}

static int latest_first(const void *left, const void *right)
{
    const struct traced_op *a = left;
    const struct traced_op *b = right;
    return (a->started_ns < b->started_ns) - (a->started_ns > b->started_ns);
}

static void visit_loop(struct task *task)
{
    struct request *request = CONTAINER_OF(task, struct request, job.task);
    struct trace_report *report = request->trace;
    handles_flush_usage();
    report->op_count += trace_copy(report->ops + report->op_count);
    qsort(report->ops, report->op_count, sizeof *report->ops, latest_first);
    report->op_count = min_u64(report->op_count, TRACE_OPS);
    if (loop_current() != request->job.home) {
        loop_post(loop_at((loop_number() + 1) % loop_count()), task, visit_loop);
        return;
    }
    shards_visit(TRACE_FILES, add_file, report);
    report->progress = progress_now();
    report->recovery_count = recoveries_copy(report->recoveries);
    service_finish(request, REC_OK);
}

void op_trace(struct request *request)
{
    request->trace = must_zalloc(sizeof *request->trace);
    request->trace->ops = must_zalloc(2 * TRACE_OPS * sizeof *request->trace->ops);
    request->job.home = loop_current();
    loop_post(loop_at((loop_number() + 1) % loop_count()), &request->job.task, visit_loop);
}
