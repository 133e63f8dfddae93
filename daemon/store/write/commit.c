#include "daemon/store/write/commit.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "bytes.h"
#include "daemon/base/pool.h"
#include "daemon/store/examine.h"
#include "daemon/store/names.h"
#include "daemon/store/watch.h"
#include "daemon/store/write/claim.h"
#include "daemon/store/write/naming.h"
#include "daemon/store/write/recovery.h"

static _Atomic rec_status health;

rec_status commit_health(void)
{
    return health;
}

static struct {
    pthread_mutex_t lock; /* makes the writers take turns */
    struct histogram durations;
} syncs = {.lock = PTHREAD_MUTEX_INITIALIZER};

const struct histogram *commit_durations(void)
{
    return &syncs.durations;
}

static void note_duration(uint64_t duration_ns)
{
    pthread_mutex_lock(&syncs.lock);
    histogram_add(&syncs.durations, duration_ns);
    pthread_mutex_unlock(&syncs.lock);
}

static void note_health(rec_status status)
{
    if (status == REC_OK || status == REC_NO_SPACE || status == REC_IO_ERROR ||
        status == REC_OUTCOME_UNKNOWN)
        health = status;
}

void commit_fail_group(struct list *group, const rec_error *error)
{
    note_health(error->status);
    LIST_EACH(node, group)
        CHANGE_OF(node)->append.error = *error;
}

static rec_status check_content(const char *name, const struct facts *facts, rec_error *err)
{
    rec_error cause;
    if (facts->codec == REC_CODEC_ZLIB || facts->codec == REC_CODEC_SNAPPY)
        return rec_fail(err, REC_CONFLICT, REC_NO_OFFSET,
                        "readers ignore whatever follows a %s stream, so it takes no appends; make "
                        "a copy that does with: recordctl convert IN OUT --compression gzip",
                        rec_codec_name(facts->codec));
    if (facts_state(facts, &cause) != REC_OK)
        return rec_fail(err, cause.status, cause.offset,
                        "%s. Nothing was changed, since no reader would get past that point",
                        cause.detail);
    if (facts->stamp.size == 0 && !name_is_staged(name))
        return name_check_new(name, err);
    return REC_OK;
}

static rec_status refresh(struct shard *shard, struct checked *checked)
{
    rec_status status = examine_blocking(shard, &checked->refusal);
    facts_fini(&checked->facts);
    if (status == REC_OK)
        shard_copy_facts(shard, &checked->facts);
    /* What a power loss leaves of our first write may look like anything. */
    if (status == REC_OK && checked->facts.end.status == REC_NOT_RECORD_FILE &&
        !rec_journal_needs_recovery(shard->journal)) {
        checked->refusal = checked->facts.end;
        status = REC_NOT_RECORD_FILE;
    }
    return status;
}

void commit_check_blocking(struct shard *shard, const char *name, struct checked *checked)
{
    MAY_BLOCK();
    *checked = (struct checked){.fd = -1};
    rec_error *err = &checked->refusal;
    /* What is no record file is not even opened for writing. */
    rec_status status = refresh(shard, checked);
    if (status == REC_OK)
        status = claim_open_blocking(shard, name, &checked->fd, err);
    /* On overlayfs, the first opening for writing copies the file. */
    if (status == REC_OK &&
        (rec_journal_needs_recovery(shard->journal) || !shard->is_name_durable)) {
        status = recovery_settle_blocking(shard, name, checked->fd, err);
        if (status == REC_OK)
            status = refresh(shard, checked);
    }
    rec_codec codec = checked->facts.codec;
    checked->needs_index = status == REC_OK && codec != REC_CODEC_ZLIB &&
                           codec != REC_CODEC_SNAPPY &&
                           !facts_reach(&checked->facts, GOAL_APPENDABLE);
    if (status == REC_OK && !checked->needs_index)
        status = check_content(name, &checked->facts, err);
    err->status = status;
}

void checked_fini(struct checked *checked)
{
    if (checked->fd >= 0)
        close(checked->fd);
    facts_fini(&checked->facts);
}

/* NULL if memory is short: the indexer then finds the records instead. */
static rec_index *index_with(const rec_index *before, const rec_group *group, struct usage *usage)
{
    rec_index *index = NULL;
    rec_status status = rec_index_share(before, &index, NULL);
    for (size_t i = 0; i < group->count; i++) {
        const rec_append *append = group->appends[i];
        if (append->error.status != REC_OK || append->is_duplicate)
            continue;
        usage->appends++;
        usage->records_appended += append->count;
        const uint8_t *frame = append->frames;
        for (uint32_t j = 0; j < append->count && status == REC_OK; j++) {
            uint64_t size = get_le64(frame);
            status = rec_index_add(index, size, get_le32(frame + REC_HEADER_SIZE + size), NULL);
            frame += size + REC_FRAME_OVERHEAD;
        }
    }
    if (status == REC_OK)
        return index;
    rec_index_free(index);
    return NULL;
}

static rec_status run_journal(struct shard *shard, int fd, rec_group *group, rec_error *err)
{
    rec_file *file = NULL;
    rec_file_from_fd(fd, &file, NULL);
    rec_status status = rec_journal_append(shard->journal, must_have(file), group, err);
    rec_file_close(file, NULL);
    return status;
}

static void write_group(struct shard *shard, const char *name, const struct checked *checked,
                        rec_group *group, struct list *changes)
{
    const struct facts *facts = &checked->facts;
    rec_error error;
    changes_enter(changes, SPAN_SYNC);
    uint64_t started_ns = uv_hrtime();
    rec_status status = run_journal(shard, checked->fd, group, &error);
    bool has_grown = group->file_size > facts->stamp.size;
    if (has_grown || status != REC_OK) {
        note_duration(uv_hrtime() - started_ns);
        note_health(status);
    }
    changes_enter(changes, SPAN_INDEX);
    if (rec_journal_needs_recovery(shard->journal)) {
        /* Until this succeeds, now or later, readers see the file as it was. */
        recovery_settle_blocking(shard, name, checked->fd, &error);
        return;
    }
    struct usage usage = {0};
    struct growth growth = {.index = has_grown ? index_with(facts->index, group, &usage) : NULL,
                            .codec = group->codec,
                            .file_size = group->file_size};
    if (examine_end_write_blocking(shard, growth.index ? &growth : NULL) && has_grown) {
        /* Records in a file that nobody can open any more are as good as lost. */
        for (size_t i = 0; i < group->count; i++)
            rec_fail(&group->appends[i]->error, REC_OUTCOME_UNKNOWN, REC_NO_OFFSET,
                     "another program deleted or replaced the file during the append");
    }
    if (has_grown) {
        shard_add_usage(shard, &usage);
        watches_poke();
    }
}

static rec_codec codec_for(const char *name, const struct facts *facts)
{
    bool is_named_gzip = name_has_suffix(name, name_is_staged(name) ? ".gz.staged" : ".gz");
    return facts->stamp.size == 0 && is_named_gzip ? REC_CODEC_GZIP : facts->codec;
}

/* The last steps before a write. A failure becomes the refusal. */
static rec_status begin(struct shard *shard, struct checked *checked)
{
    rec_error *err = &checked->refusal;
    if (err->status != REC_OK)
        return err->status;
    /* Even of a file that was there: we may have created it just before a crash. */
    if (!shard->is_name_durable && naming_sync_blocking(shard->fd, err) != REC_OK)
        return err->status;
    shard->is_name_durable = true;
    if (!examine_begin_write_blocking(shard, &checked->facts))
        return rec_fail(err, REC_CONFLICT, REC_NO_OFFSET, "another program is changing the file");
    return REC_OK;
}

static void answer(struct shard *shard, const char *name, struct checked *checked,
                   struct list *changes)
{
    size_t count = 0;
    LIST_EACH(node, changes)
        count++;
    rec_append **appends = must_zalloc(count * sizeof(rec_append *));
    rec_group group = {.appends = appends, .now = time(NULL)};
    LIST_EACH(node, changes)
        appends[group.count++] = &CHANGE_OF(node)->append;

    const struct facts *facts = &checked->facts;
    if (begin(shard, checked) == REC_OK) {
        group.codec = codec_for(name, facts);
        group.file_size = facts->stamp.size;
        group.end_offset = rec_index_end(facts->index);
        group.records = rec_index_count(facts->index);
        write_group(shard, name, checked, &group, changes);
    } else {
        /* A repeat still gets its answer. And the file's end is now someone else's. */
        note_health(checked->refusal.status);
        group.refusal = &checked->refusal;
        run_journal(shard, shard->fd, &group, NULL);
        rec_journal_release(shard->journal, group.now, NULL);
    }
    free(appends);
}

bool commit_group_blocking(struct shard *shard, const char *name, struct list *group,
                           const rec_error *scan_failure)
{
    struct checked checked;
    commit_check_blocking(shard, name, &checked);
    if (checked.needs_index && scan_failure) {
        checked.needs_index = false;
        checked.refusal = *scan_failure;
    }
    if (checked.refusal.status != REC_OK && rec_journal_needs_recovery(shard->journal)) {
        commit_fail_group(group, &checked.refusal);
        /* Only a repeat of the unfinished write is still in doubt. */
        LIST_EACH(node, group) {
            rec_append *append = &CHANGE_OF(node)->append;
            if (append->error.status == REC_OUTCOME_UNKNOWN && !append->producer)
                rec_fail(&append->error, REC_IO_ERROR, REC_NO_OFFSET,
                         "an earlier sync of this file failed, and the disk still fails; nothing "
                         "was appended");
        }
    } else if (!checked.needs_index) {
        answer(shard, name, &checked, group);
        pthread_mutex_lock(&shard->lock);
        LIST_EACH(node, group)
            CHANGE_OF(node)->generation = shard->facts.generation;
        pthread_mutex_unlock(&shard->lock);
    }
    checked_fini(&checked);
    return !checked.needs_index;
}
