/*
 * commit.h: stores a group of appends with one write and one sync. For these functions, the shard
 * is claimed, and `committing` is held.
 */
#ifndef DAEMON_COMMIT_H
#define DAEMON_COMMIT_H

#include "daemon/base/histogram.h"
#include "daemon/store/shard.h"
#include "daemon/store/write/change.h"

/* What the index must reach before a commit: nothing is ever written behind damage. */
#define GOAL_APPENDABLE ((struct goal){.records = UINT64_MAX, .verified = true})

/* A file that has been checked for a change. */
struct checked {
    int fd; /* for writing, or -1 */
    struct facts facts;
    bool needs_index;  /* nothing is decided until the index reaches GOAL_APPENDABLE */
    rec_error refusal; /* its status is REC_OK if the file is whole, recovered, and ours alone */
};

void commit_check_blocking(struct shard *shard, const char *name, struct checked *checked);
void checked_fini(struct checked *checked);

/*
 * Gives every append in `group` its result. Returns false instead if it needs the index first. If
 * that has failed, pass the failure, and else NULL.
 */
bool commit_group_blocking(struct shard *shard, const char *name, struct list *group,
                           const rec_error *scan_failure);
/* Gives `error` to every change. */
void commit_fail_group(struct list *group, const rec_error *error);
/* How the latest commit to any file went, as far as the disk is concerned. From any thread. */
rec_status commit_health(void);
/* How long each group took to be noted in the journal, written and synced. From any thread. */
const struct histogram *commit_durations(void);

#endif
