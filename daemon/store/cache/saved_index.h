/* saved_index.h: keeps a shard's facts and index in the cache, and large indexes off the heap. */
#ifndef DAEMON_SAVED_INDEX_H
#define DAEMON_SAVED_INDEX_H

#include "daemon/store/shard.h"

/* An empty index that moves into mapped files as it grows. */
rec_index *saved_index_new(void);

/* Reads the facts as they were last saved. The file may have changed since. */
bool saved_index_load_blocking(const struct identity *identity, struct facts *facts);
/* On success, facts->index is replaced by the saved one, which is mapped. */
bool saved_index_store_blocking(const struct identity *identity, struct facts *facts);

#endif
