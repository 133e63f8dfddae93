/* record_graph.h: TensorFlow graphs, and the registry of ops. The conventions of record.h apply. */
#ifndef RECORD_GRAPH_H
#define RECORD_GRAPH_H

#include "record_decode.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The op registry: TensorFlow's ApiDefMap ---- */

typedef struct rec_ops rec_ops;

/* From a serialized OpList. `budget` may be NULL, and must otherwise outlive the registry. */
rec_status rec_ops_new(const void *op_list, size_t size, const rec_budget *budget, rec_ops **ops,
                       rec_error *err);
/* From an OpList in protobuf's text format, which may have <<END blocks. */
rec_status rec_ops_from_text(const char *op_list, size_t size, rec_ops **ops, rec_error *err);
void rec_ops_free(rec_ops *ops);
/*
 * Merges text-format ApiDefs, and skips those of ops that the registry lacks. A failure changes
 * nothing. A fault in the text is REC_BAD_REQUEST, with a detail that starts "line N: ".
 */
rec_status rec_ops_put(rec_ops *ops, const char *api_defs, size_t size, rec_error *err);
/* The first op that the latest put has skipped, since the registry lacks it; or NULL. */
const char *rec_ops_skipped(const rec_ops *ops);

/* Any number of threads may call these while nobody puts. Names are in byte order. */
size_t rec_ops_count(const rec_ops *ops);
/* NULL past the last. */
const char *rec_ops_name(const rec_ops *ops, size_t number);
/* Each writes proto3 JSON, without a newline. An unknown name is REC_NOT_FOUND. */
rec_status rec_ops_op_def(const rec_ops *ops, const char *name, rec_sink sink, rec_error *err);
rec_status rec_ops_api_def(const rec_ops *ops, const char *name, rec_sink sink, rec_error *err);

/* ---- Trace info: the last graph of an event file, or the graphs of a debugger dump ---- */

typedef struct rec_trace rec_trace;

/* What a file holds. */
typedef enum rec_trace_part {
    REC_TRACE_EVENTS,
    REC_TRACE_SOURCE_FILES,
    REC_TRACE_STACK_FRAMES,
    REC_TRACE_GRAPHS
} rec_trace_part;

#define REC_MAX_TRACE_FILES 3

typedef struct rec_trace_files {
    char *names[REC_MAX_TRACE_FILES];
    rec_trace_part parts[REC_MAX_TRACE_FILES];
    size_t count;
} rec_trace_files;

/*
 * The files to read, in order, by the name alone: for any file of a dump, three of its siblings;
 * else the file itself. Call rec_trace_files_fini() whatever the result.
 */
rec_status rec_trace_files_find(const char *name, rec_trace_files *files, rec_error *err);
void rec_trace_files_fini(rec_trace_files *files);

/* `budget` may be NULL, and must otherwise outlive the trace and its registry. */
rec_status rec_trace_new(const rec_budget *budget, rec_trace **trace, rec_error *err);
void rec_trace_free(rec_trace *trace);
/*
 * Takes the next record of a file; `offset` only labels errors. One that says nothing of a graph is
 * passed over cheaply. After a failure, the trace may lack what it had before.
 */
rec_status rec_trace_add(rec_trace *trace, rec_trace_part part, const void *payload, size_t size,
                         uint64_t offset, rec_error *err);
/*
 * Writes TensorBoard's TraceInfo as proto3 JSON, with a final newline. A malformed graph is
 * REC_BAD_REQUEST, and one past a limit REC_TOO_LARGE. Once output has begun, only the sink can
 * fail.
 */
rec_status rec_trace_write(rec_trace *trace, rec_sink sink, rec_error *err);
/* The ops that the last meta graph defines; none if there was none. They outlive the trace. */
rec_status rec_trace_ops(rec_trace *trace, rec_ops **ops, rec_error *err);

#ifdef __cplusplus
}
#endif

#endif
