/* dump.h: the ops of a debugger dump, with their tracebacks. Its files may come in any order. */
#ifndef LIB_GRAPH_DUMP_H
#define LIB_GRAPH_DUMP_H

#include "lib/graph/sources.h"
#include "lib/graph/wiring.h"

/* Starts zeroed but for the arena, and ends with arena_fini(). */
struct dump {
    struct arena arena;
    struct sources sources;
    struct named *frames;
    struct dump_op *first;
    struct dump_op *last;
};

/* Takes a record of the graphs or of the stack frames. */
rec_status dump_add(struct dump *dump, struct pb_span payload, rec_error *err);
/* Adds the ops. A traceback lacks the frames that have not come, or whose files are left out. */
rec_status dump_wire(struct dump *dump, struct wiring *wiring);

#endif
