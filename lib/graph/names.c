/* names.c: an AA tree. */
#include "lib/graph/names.h"

/* Twice the logarithm of the number of entries bounds the height. */
#define MAX_HEIGHT 128

static int compare(struct pb_span a, struct pb_span b)
{
    if (pb_size(a) != pb_size(b))
        return pb_size(a) < pb_size(b) ? -1 : 1;
    return pb_size(a) ? memcmp(a.at, b.at, pb_size(a)) : 0;
}

struct named *names_find(struct named *tree, struct pb_span name)
{
    for (int order; tree && (order = compare(name, tree->name)) != 0;)
        tree = tree->sides[order > 0];
    return tree;
}

/* Puts the child on that side in its parent's place. */
static void lift(struct named **link, int side)
{
    struct named *parent = *link;
    struct named *child = parent->sides[side];
    parent->sides[side] = child->sides[!side];
    child->sides[!side] = parent;
    *link = child;
}

static bool is_level(const struct named *a, const struct named *b)
{
    return a && a->level == b->level;
}

struct named *names_add(struct named **tree, struct named *entry)
{
    struct named **path[MAX_HEIGHT];
    size_t height = 0;
    while (*tree) {
        int order = compare(entry->name, (*tree)->name);
        if (order == 0)
            return *tree;
        path[height++] = tree;
        tree = &(*tree)->sides[order > 0];
    }
    *tree = entry;
    while (height > 0) {
        struct named **link = path[--height];
        if (is_level((*link)->sides[0], *link))
            lift(link, 0);
        if ((*link)->sides[1] && is_level((*link)->sides[1]->sides[1], *link)) {
            lift(link, 1);
            (*link)->level++;
        }
    }
    return entry;
}
