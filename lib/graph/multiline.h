/* multiline.h: finds the brackets of Python source that open on one line and close on another. */
#ifndef LIB_GRAPH_MULTILINE_H
#define LIB_GRAPH_MULTILINE_H

#include <stddef.h>
#include <stdint.h>

/* Lines count from 0. */
struct multiline {
    uint32_t end;
    uint32_t start;
};

/*
 * A line that closes more brackets than it opens ends a statement, which starts on the nearest line
 * that brings the balance back to exactly 0. If the balance passes over 0, there is no statement.
 *
 * Returns how many there are, and stores the first `capacity` of them, in order of their ends.
 * Text whose brackets or quotes do not pair up is not Python, and has none.
 */
size_t multiline_find(const char *source, size_t size, struct multiline *found, size_t capacity);

#endif
