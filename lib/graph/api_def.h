/* api_def.h: an op's ApiDef, which is its OpDef with the changes that were put for it. */
#ifndef LIB_GRAPH_API_DEF_H
#define LIB_GRAPH_API_DEF_H

#include "lib/decode/arena.h"
#include "lib/graph/schema.h"

struct api_change {
    const ApiDef *parsed; /* by text_format_parse() */
    struct api_change *next;
};

/*
 * Merges the changes in order, and fails, naming the line, at one that does not fit the op. The
 * result points into the arena, the op and the changes.
 */
rec_status api_def_merge(const OpDef *op, const struct api_change *changes, struct arena *arena,
                         ApiDef *api, rec_error *err);
/* Puts the new names in place of the old ones, where the texts have those in back quotes. */
rec_status api_def_rename_in_texts(ApiDef *api, struct arena *arena, rec_error *err);

#endif
