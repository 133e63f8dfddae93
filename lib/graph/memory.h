/* memory.h: the arenas for graphs and ops. */
#ifndef LIB_GRAPH_MEMORY_H
#define LIB_GRAPH_MEMORY_H

#include "lib/decode/arena.h"

/* Enough for over a million nodes. Empty ones take 100 times their size, so this cuts them short.
 */
static inline struct arena graph_arena(const rec_budget *budget)
{
    return (struct arena){.budget = budget, .limit = (size_t)1 << 30};
}

#endif
