/* examine.h: brings a shard's facts up to date with its file, and decides on its generation. */
#ifndef DAEMON_EXAMINE_H
#define DAEMON_EXAMINE_H

#include "daemon/store/shard.h"

rec_status examine_blocking(struct shard *shard, rec_error *err);

/*
 * Between these two, the file's growth stays hidden from readers. The first fails if the file is no
 * longer as in `facts`. The second takes over `grown`, the index with the new records, if they were
 * committed and the file now has `stamp`; else pass NULL.
 */
bool examine_begin_write_blocking(struct shard *shard, const struct facts *facts);
void examine_end_write_blocking(struct shard *shard, rec_index *grown, struct stamp stamp,
                                rec_codec codec);

/* A generation for other content in the same file. */
uint64_t examine_next_generation(const struct facts *facts);

#endif
