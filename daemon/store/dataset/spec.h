/* spec.h: expands a data set spec within the served path. */
#ifndef DAEMON_SPEC_H
#define DAEMON_SPEC_H

#include "record.h"

/* As rec_shards_find(). */
rec_status spec_expand_blocking(const char *spec, rec_shards *shards, rec_error *err);
/* The folder that the spec fixes, whether or not it has shards now. The caller frees it. */
char *spec_folder_blocking(const char *spec);

/* Whether the spec would stand for all these paths, which are sorted, if they were all there is. */
bool spec_selects(const char *spec, char *const *paths, size_t count);

#endif
