/* recount.h: reads the headers of a file's first records again, for their digest. */
#ifndef DAEMON_RECOUNT_H
#define DAEMON_RECOUNT_H

#include "daemon/store/shard.h"

/* Zero it, and set the first group of fields. The caller keeps a reference to the shard. */
struct recount {
    struct shard *shard;
    rec_codec codec;
    uint64_t file_size;
    uint64_t records;
    void (*done)(struct recount *recount); /* called later, in a pool */

    rec_error error; /* its status is REC_OK unless the file could not be read */
    uint64_t digest; /* of as many of those records as there are */

    struct task task;
    struct scan scan;
    rec_index *index;
};

void recount_start(struct recount *recount);
/*
 * Growth that we did not write has passed only a sample. If the time has come, this starts to check
 * the rest in the background, and a difference then starts a new generation.
 */
void recount_confirm_if_due(struct shard *shard);

#endif
