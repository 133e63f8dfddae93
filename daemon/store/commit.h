/* commit.h: stores a group of appends with one write and one sync. */
#ifndef DAEMON_COMMIT_H
#define DAEMON_COMMIT_H

#include "daemon/store/append.h"
#include "daemon/store/shard.h"

/* What the index must reach before a commit: nothing is ever written behind damage. */
#define GOAL_APPENDABLE ((struct goal){.records = UINT64_MAX, .verified = true})

/*
 * Gives every append in `group` its result. Returns false instead, having changed nothing, if the
 * index does not reach GOAL_APPENDABLE yet. The shard is claimed, and `committing` is held.
 */
bool commit_group_blocking(struct shard *shard, const char *name, struct list *group);

/* Gives `error` to the appends that have no other yet. */
void commit_fail_group(struct list *group, const rec_error *error);

#endif
