/* manifest.h: the list behind a snapshot, and where such lists are remembered. */
#ifndef DAEMON_MANIFEST_H
#define DAEMON_MANIFEST_H

#include <stdatomic.h>

#include "record.h"

struct manifest_entry {
    char *name; /* below the data set's folder; owned */
    uint64_t records;
    uint64_t digest;
    uint64_t content_id; /* of an index that is known to start with those records, or 0 */
};

/* It does not change once it is shared. */
struct manifest {
    atomic_uint refs;
    size_t count;
    struct manifest_entry entries[];
};

/* Its entries are zeroed. */
struct manifest *manifest_new(size_t count);
struct manifest *manifest_ref(struct manifest *manifest);
/* Accepts NULL. */
void manifest_unref(struct manifest *manifest);
/* It depends on the names, counts and digests alone, and is never 0. */
uint64_t manifest_snapshot(const struct manifest *manifest);

void manifest_remember_blocking(struct manifest *manifest);
/* A new reference, or NULL. */
struct manifest *manifest_recall_blocking(uint64_t snapshot);
void manifests_fini(void);

#endif
