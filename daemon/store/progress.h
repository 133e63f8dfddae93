/* progress.h: how far all the indexing and inflating under way has come. From any thread. */
#ifndef DAEMON_PROGRESS_H
#define DAEMON_PROGRESS_H

#include <stdint.h>

/* The bytes are counted since there last were no files. */
struct progress {
    uint64_t files;
    uint64_t bytes_done;
    uint64_t bytes_total;
};

void progress_add(int64_t files, int64_t bytes_done, int64_t bytes_total);
struct progress progress_now(void);

#endif
