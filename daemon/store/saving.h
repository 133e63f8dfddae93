/* saving.h: decides when a shard's index is worth saving in the cache. */
#ifndef DAEMON_SAVING_H
#define DAEMON_SAVING_H

#include "daemon/store/shard.h"

/*
 * Saves `facts` if they are worth it, and then gives them the saved index. While the file is in
 * use, it takes more news to be worth it than when `is_leaving`.
 */
void saving_consider_blocking(struct shard *shard, struct facts *facts, bool is_leaving);

/* With `saving` held: these facts are in the cache. */
void saving_note(struct shard *shard, const struct facts *facts);

#endif
