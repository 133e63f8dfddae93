/* prefix.h: the first bytes of a file, as a rec_file that ends there. */
#ifndef DAEMON_PREFIX_H
#define DAEMON_PREFIX_H

#include "record.h"

/* It hides bytes that are not yet examined or not yet durable. The first two may change later. */
struct prefix {
    int fd;
    uint64_t size;
    uint64_t read_up_to; /* where the latest read ended */
};

/* Borrows `prefix`. Free the result with rec_file_close(). */
rec_file *prefix_file(struct prefix *prefix);

#endif
