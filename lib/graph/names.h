/* names.h: a balanced tree of names, which no choice of names can make slow. */
#ifndef LIB_GRAPH_NAMES_H
#define LIB_GRAPH_NAMES_H

#include "lib/pb.h"

/* The first member of whatever has a name. A tree is a pointer to one, and NULL when empty. */
struct named {
    struct pb_span name;
    struct named *sides[2];
    unsigned level;
};

static inline struct pb_span name_of(const char *text)
{
    return pb_span_of(text, strlen(text));
}

struct named *names_find(struct named *tree, struct pb_span name);
/* Adds `entry`, which has only its name set, unless that name is taken. Returns the name's owner.
 */
struct named *names_add(struct named **tree, struct named *entry);

#endif
