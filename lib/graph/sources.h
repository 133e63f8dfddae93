/* sources.h: the source files that a debugger dump stores. No path is ever opened. */
#ifndef LIB_GRAPH_SOURCES_H
#define LIB_GRAPH_SOURCES_H

#include "lib/decode/arena.h"
#include "lib/graph/schema.h"
#include "lib/pb.h"

struct source {
    FileInfo *info; /* NULL for a file that trace info leaves out */
    uint64_t path_weight;
};

/* Starts zeroed. Stack frames name a file by the number of its record. */
struct sources {
    struct source *items;
    size_t count;
};

rec_status sources_add(struct sources *sources, struct pb_span payload, struct arena *arena,
                       rec_error *err);
rec_status sources_list(const struct sources *sources, struct arena *arena, TraceInfo *info,
                        rec_error *err);

#endif
