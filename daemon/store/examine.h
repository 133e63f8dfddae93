/* examine.h: brings a shard's facts up to date with its file, and decides on its generation. */
#ifndef DAEMON_EXAMINE_H
#define DAEMON_EXAMINE_H

#include "daemon/store/shard.h"

rec_status examine_blocking(struct shard *shard, rec_error *err);

/*
 * Drops the index of that content, if it is still the shard's: because the file `is_replaced`, or
 * else because the index is damaged. Returns false if that has to be tried again.
 */
bool examine_start_over_blocking(struct shard *shard, uint64_t content_id, bool is_replaced);

/* The records that a commit has added. */
struct growth {
    rec_index *index; /* with them; it is taken over */
    rec_codec codec;
    uint64_t file_size;
};

/*
 * Between these two, we may change the file, and readers see it as it was. The first fails if it is
 * no longer as in `facts`. The second takes NULL if the content is as before, and returns whether
 * the file has been deleted. `committing` is held.
 */
bool examine_begin_write_blocking(struct shard *shard, const struct facts *facts);
bool examine_end_write_blocking(struct shard *shard, const struct growth *growth);

/* A generation for other content in the same file. */
uint64_t examine_next_generation(const struct facts *facts);

#endif
