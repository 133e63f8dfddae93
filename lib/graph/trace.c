/* trace.c: collects the records of an event file or a dump, and writes their trace info. */
#include "record_graph.h"

#include "lib/decode/json.h"
#include "lib/graph/dump.h"
#include "lib/graph/events.h"
#include "lib/graph/memory.h"
#include "lib/status.h"

#include <stdlib.h>

struct rec_trace {
    const rec_budget *budget;
    struct events events;
    struct dump dump;
};

rec_status rec_trace_new(const rec_budget *budget, rec_trace **trace, rec_error *err)
{
    rec_trace *made = calloc(1, sizeof *made);
    if (!made)
        return status_no_memory(err);
    made->budget = budget;
    made->dump.arena = graph_arena(budget);
    events_init(&made->events, budget);
    *trace = made;
    return REC_OK;
}

void rec_trace_free(rec_trace *trace)
{
    if (!trace)
        return;
    events_fini(&trace->events);
    arena_fini(&trace->dump.arena);
    free(trace);
}

rec_status rec_trace_add(rec_trace *trace, rec_trace_part part, const void *payload, size_t size,
                         uint64_t offset, rec_error *err)
{
    struct pb_span record = pb_span_of(payload, size);
    rec_status status;
    if (part == REC_TRACE_EVENTS)
        status = events_add(&trace->events, record, offset, err);
    else if (part == REC_TRACE_SOURCE_FILES)
        status = sources_add(&trace->dump.sources, record, &trace->dump.arena, err);
    else
        status = dump_add(&trace->dump, record, err);
    if (status != REC_OK)
        status_locate(err, offset, REC_NO_OFFSET);
    return status;
}

static rec_status build(rec_trace *trace, struct arena *arena, TraceInfo *info, rec_error *err)
{
    struct wiring wiring = {.arena = arena, .err = err};
    rec_status status = events_wire(&trace->events, &wiring);
    if (status == REC_OK)
        status = dump_wire(&trace->dump, &wiring);
    if (status == REC_OK)
        status = wiring_finish(&wiring, info);
    return status == REC_OK ? sources_list(&trace->dump.sources, arena, info, err) : status;
}

rec_status rec_trace_write(rec_trace *trace, rec_sink sink, rec_error *err)
{
    struct arena arena = graph_arena(trace->budget);
    TraceInfo info = TENSORFLOW__CONTRIB__TENSORBOARD__TRACE_INFO__INIT;
    rec_status status = build(trace, &arena, &info, err);
    if (status == REC_OK) {
        struct printer printer;
        printer_init(&printer, sink, err);
        json_print_message(&printer, &info.base);
        print_char(&printer, '\n');
        status = printer_flush(&printer);
    }
    arena_fini(&arena);
    return status;
}

rec_status rec_trace_ops(rec_trace *trace, rec_ops **ops, rec_error *err)
{
    const struct kept *list = &trace->events.op_list;
    rec_status status = rec_ops_new(list->bytes.at, pb_size(list->bytes), trace->budget, ops, err);
    if (status != REC_OK && pb_size(list->bytes) > 0)
        status_locate(err, list->offset, REC_NO_OFFSET);
    return status;
}
