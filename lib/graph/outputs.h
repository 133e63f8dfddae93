/* outputs.h: what a node's attrs, and the definition of its op, tell of its outputs. */
#ifndef LIB_GRAPH_OUTPUTS_H
#define LIB_GRAPH_OUTPUTS_H

#include "lib/graph/wiring.h"

/* Adds an op to a tree of them, unless that has one of this name. `op` must outlive the wiring. */
rec_status outputs_define(struct wiring *wiring, struct named **op_types, const OpDef *op);
/* The same for those of common_ops.h. */
rec_status outputs_define_common(struct wiring *wiring, struct named **op_types);
/* Gives `op` its outputs, with their dtypes and shapes where those are known. */
rec_status outputs_describe(struct wiring *wiring, struct named *op_types, const NodeDef *node,
                            OpInfo *op);

#endif
