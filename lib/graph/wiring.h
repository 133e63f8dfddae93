/* wiring.h: joins ops by the names of their inputs, whether a graph or a dump told of them. */
#ifndef LIB_GRAPH_WIRING_H
#define LIB_GRAPH_WIRING_H

#include "lib/decode/arena.h"
#include "lib/graph/names.h"
#include "lib/graph/schema.h"

/* The outputs that all ops together may have beyond the first of each. */
#define WIRING_MAX_OUTPUTS ((size_t)1 << 20)

/* Starts zeroed but for the first two. */
struct wiring {
    struct arena *arena;
    rec_error *err;
    uint64_t weight; /* about how much JSON the tracebacks and tensors will make */
    struct named *graphs;
    struct node *first;
    struct node *last;
    size_t op_count;
    size_t further_outputs;
};

/* Its strings must last as long as the wiring. */
struct op_sketch {
    const char *graph_id; /* names mean something only within a graph */
    char *name;
    char *type;
    char *device;
    char **inputs; /* "op" or "op:slot" */
    size_t input_count;
};

/* Copies the strings but for the graph's id, and leaves out control inputs. False as the arena. */
bool op_sketch_keep(struct op_sketch *sketch, struct arena *arena, rec_error *err);

rec_status wiring_add(struct wiring *wiring, const struct op_sketch *sketch, OpInfo **op);
/* Gives an op at least `count` outputs. The new ones say nothing. */
rec_status wiring_widen(struct wiring *wiring, OpInfo *op, size_t count);
/* Fills in inputs and consumers, and lists the ops. Fails if the JSON would be too large. */
rec_status wiring_finish(struct wiring *wiring, TraceInfo *info);

/* An upper bound of the size of a string in JSON. */
uint64_t wiring_weigh(const char *text);

#endif
