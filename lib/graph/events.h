/* events.h: keeps the last graph of an event file, and the ops that its last meta graph defines. */
#ifndef LIB_GRAPH_EVENTS_H
#define LIB_GRAPH_EVENTS_H

#include "lib/graph/wiring.h"

/* A serialized message, and the record that had it. */
struct kept {
    struct arena arena;
    struct pb_span bytes;
    uint64_t offset;
};

struct events {
    struct kept graph;
    struct kept op_list;
    bool is_log; /* a record has shown that this is a file of events */
};

void events_init(struct events *events, const rec_budget *budget);
void events_fini(struct events *events);
rec_status events_add(struct events *events, struct pb_span payload, uint64_t offset,
                      rec_error *err);
/* Adds the graph's top-level nodes. */
rec_status events_wire(const struct events *events, struct wiring *wiring);

#endif
