/* common_ops.h: the outputs of TensorFlow's common ops, for graphs that do not define their own. */
#ifndef LIB_GRAPH_COMMON_OPS_H
#define LIB_GRAPH_COMMON_OPS_H

struct common_ops {
    const char *outputs; /* a part of an OpDef, in text format */
    const char *names;   /* with a space between each two */
};

/* Ends with a zeroed entry. */
extern const struct common_ops common_ops[];

#endif
