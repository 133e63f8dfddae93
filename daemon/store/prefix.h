/* prefix.h: the first bytes of a file, as a rec_file that ends there. */
#ifndef DAEMON_PREFIX_H
#define DAEMON_PREFIX_H

#include "record.h"

/* It hides bytes that are not yet examined or not yet durable. Both fields may change later. */
struct prefix {
    int fd;
    uint64_t size;
};

/* Borrows `prefix`. Free the result with rec_file_close(). */
rec_file *prefix_file(struct prefix *prefix);

#endif
