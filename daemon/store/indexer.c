#include "daemon/store/indexer.h"

#include "daemon/base/pool.h"
#include "daemon/store/examine.h"
#include "daemon/store/progress.h"
#include "daemon/store/saving.h"

static atomic_bool stopping;

/* One slice works on its own copy of the facts, with no lock held. */
struct slice {
    struct facts facts;
    uint64_t trusted_count; /* while doubtful */
    uint64_t trusted_digest;
    rec_status status; /* not REC_OK: the waiters fail */
    rec_error error;
};

static rec_status resume(struct scan *scan, int fd, const struct facts *facts,
                         rec_scanner_options options, rec_error *err)
{
    if (scan->scanner && (scan->content_id != facts->content_id ||
                          rec_scanner_offset(scan->scanner) != options.offset))
        scan_fini(scan);
    scan->prefix = (struct prefix){.fd = fd, .size = facts->stamp.size};
    if (scan->scanner)
        return REC_OK;
    scan->content_id = facts->content_id;
    scan->file = prefix_file(&scan->prefix);
    options.codec = facts->codec;
    return rec_scanner_new(scan->file, &options, &scan->scanner, err);
}

/* Only a compressed stream is costly to take up again, and only some are likely to go on. */
static void keep_if_useful(struct scan *scan, const struct facts *facts, rec_status status)
{
    bool may_grow =
        status == REC_INCOMPLETE || (status == REC_OUT_OF_RANGE && facts->is_unconfirmed);
    if (facts->codec == REC_CODEC_NONE || (status != REC_OK && !may_grow))
        scan_fini(scan);
}

static void extend_index(struct shard *shard, struct slice *slice)
{
    struct facts *facts = &slice->facts;
    uint64_t max_records =
        facts->doubtful ? slice->trusted_count - rec_index_count(facts->index) : UINT64_MAX;
    rec_scanner_options options = {.offset = rec_index_end(facts->index)};
    rec_status status = resume(&shard->indexing, shard->fd, facts, options, &slice->error);
    if (status == REC_OK && max_records > 0)
        status = rec_scanner_run(shard->indexing.scanner, facts->index, max_records, SLICE_BYTES,
                                 &slice->error);
    facts->scanned_size = scan_has_ended(status)
                              ? facts->stamp.size
                              : max_u64(facts->scanned_size, shard->indexing.prefix.read_up_to);
    keep_if_useful(&shard->indexing, facts, status);

    facts->indexed = scan_has_ended(status);
    if (facts->indexed)
        facts->end = slice->error;
    else
        slice->status = status;
    if (facts->doubtful &&
        (facts->indexed || rec_index_count(facts->index) == slice->trusted_count)) {
        facts->doubtful = false;
        if (rec_index_digest(facts->index) != slice->trusted_digest)
            facts->generation = examine_next_generation(facts);
    }
    if (facts->indexed)
        saving_consider_blocking(shard, facts, false);
}

static void verify_payloads(struct shard *shard, struct slice *slice)
{
    struct facts *facts = &slice->facts;
    uint64_t end_offset = rec_index_end(facts->index);
    uint64_t left =
        rec_index_count(facts->index) - rec_index_find(facts->index, facts->verified_end);
    rec_scanner_options options = {.offset = facts->verified_end, .verify = true};
    slice->status = resume(&shard->verifying, shard->fd, facts, options, &slice->error);
    if (slice->status == REC_OK) {
        rec_scanner *scanner = shard->verifying.scanner;
        slice->status = rec_scanner_run(scanner, NULL, left, SLICE_BYTES, &slice->error);
        facts->verified_end = min_u64(rec_scanner_offset(scanner), end_offset);
    }
    if (slice->status == REC_DATA_LOSS)
        facts->damage_offset = facts->verified_end;
    else if (facts->damage_offset < facts->verified_end)
        facts->damage_offset = REC_NO_OFFSET;
    if (slice->status == REC_OUT_OF_RANGE)
        slice->status = rec_fail(&slice->error, REC_CONFLICT, REC_NO_OFFSET,
                                 "another program is changing the file");
    if (slice->status != REC_OK || facts->verified_end == end_offset)
        scan_fini(&shard->verifying);
}

/* Called with the lock held. The file may have grown or been replaced since the slice began. */
static void merge(struct shard *shard, const struct facts *found, bool was_indexing)
{
    struct facts *facts = &shard->facts;
    if (facts->content_id != found->content_id)
        return;
    if (was_indexing) {
        struct facts merged;
        facts_copy(&merged, found);
        merged.serial = facts->serial;
        merged.indexed = found->indexed && stamp_equal(found->stamp, facts->stamp);
        merged.stamp = facts->stamp;
        merged.sample = facts->sample;
        merged.is_unconfirmed = facts->is_unconfirmed;
        merged.damage_offset = facts->damage_offset;
        merged.verified_end = facts->verified_end;
        facts_fini(facts);
        *facts = merged;
    } else {
        facts->verified_end = found->verified_end;
        facts->damage_offset = found->damage_offset;
    }
    if (!facts->doubtful) {
        rec_index_free(shard->trusted_index);
        shard->trusted_index = NULL;
    }
    shard_publish(shard);
}

/* Called with the lock held. Moves the waiters that the slice answers to `answered`. */
static void answer_waiters(struct shard *shard, const struct slice *slice, struct list *answered)
{
    LIST_EACH(node, &shard->index_waiters) {
        struct index_waiter *waiter = CONTAINER_OF(node, struct index_waiter, link);
        if (waiter->serial > slice->facts.serial)
            continue;
        if (facts_reach(&slice->facts, waiter->goal)) {
            waiter->status = REC_OK;
            facts_copy(&waiter->facts, &slice->facts);
            /* These facts are the shard's own, unless the file has moved on meanwhile. */
            if (shard->facts.content_id == slice->facts.content_id &&
                shard->facts.serial == slice->facts.serial + 1)
                waiter->facts.serial++;
        } else if (slice->status != REC_OK) {
            waiter->status = slice->status;
            waiter->error = slice->error;
        } else {
            continue;
        }
        list_remove(node);
        list_append(answered, node);
    }
}

/* Called with the lock held. `files` is 1 as a scan starts, and -1 as it ends. */
static void count_progress(struct shard *shard, uint64_t scanned, int files)
{
    const struct facts *facts = &shard->facts;
    uint64_t left = files < 0 || facts->indexed
                        ? 0
                        : facts->stamp.size - min_u64(facts->stamp.size, facts->scanned_size);
    progress_add(files, (int64_t)scanned, (int64_t)(scanned + left - shard->counted_size));
    shard->counted_size = left;
}

static void run_slice(struct task *task)
{
    struct shard *shard = CONTAINER_OF(task, struct shard, scan_task);
    struct slice slice = {.status = REC_OK};
    pthread_mutex_lock(&shard->lock);
    facts_copy(&slice.facts, &shard->facts);
    if (slice.facts.doubtful) {
        slice.trusted_count = rec_index_count(shard->trusted_index);
        slice.trusted_digest = rec_index_digest(shard->trusted_index);
    }
    pthread_mutex_unlock(&shard->lock);

    bool is_indexing = !slice.facts.indexed;
    uint64_t scanned_before = slice.facts.scanned_size;
    slice.status = indexer_begin_slice_blocking(shard, &slice.error);
    if (slice.status == REC_OK) {
        if (is_indexing)
            extend_index(shard, &slice);
        else if (slice.facts.verified_end < rec_index_end(slice.facts.index))
            verify_payloads(shard, &slice);
        shard_close_blocking(shard);
    }

    struct list answered;
    list_init(&answered);
    pthread_mutex_lock(&shard->lock);
    merge(shard, &slice.facts, is_indexing);
    answer_waiters(shard, &slice, &answered);
    bool goes_on =
        !list_empty(&shard->index_waiters) || (slice.status == REC_OK && !shard->facts.indexed);
    shard->is_scanning = goes_on;
    count_progress(shard, slice.facts.scanned_size - scanned_before, goes_on ? 0 : -1);
    pthread_mutex_unlock(&shard->lock);

    facts_fini(&slice.facts);
    while (!list_empty(&answered)) {
        struct index_waiter *waiter =
            CONTAINER_OF(list_shift(&answered), struct index_waiter, link);
        waiter->done(waiter);
    }
    if (goes_on)
        pool_post(POOL_SCAN, task, run_slice);
    else
        shard_unref_blocking(shard);
}

static void start_scan(struct shard *shard)
{
    shard_ref(shard);
    pool_post(POOL_SCAN, &shard->scan_task, run_slice);
}

void indexer_await(struct shard *shard, struct index_waiter *waiter)
{
    pthread_mutex_lock(&shard->lock);
    bool is_reached = facts_reach(&shard->facts, waiter->goal);
    bool must_start = !is_reached && !shard->is_scanning;
    if (is_reached) {
        waiter->status = REC_OK;
        facts_copy(&waiter->facts, &shard->facts);
    } else {
        waiter->serial = shard->facts.serial;
        list_append(&shard->index_waiters, &waiter->link);
        shard->is_scanning = true;
    }
    if (must_start)
        count_progress(shard, 0, 1);
    pthread_mutex_unlock(&shard->lock);
    if (must_start)
        start_scan(shard);
    if (is_reached)
        waiter->done(waiter);
}

void indexer_begin(struct shard *shard)
{
    pthread_mutex_lock(&shard->lock);
    bool must_start = !shard->facts.indexed && !shard->is_scanning;
    shard->is_scanning |= must_start;
    if (must_start)
        count_progress(shard, 0, 1);
    pthread_mutex_unlock(&shard->lock);
    if (must_start)
        start_scan(shard);
}

void indexer_stop(void)
{
    stopping = true;
}

bool indexer_is_stopping(void)
{
    return stopping;
}

rec_status indexer_begin_slice_blocking(struct shard *shard, rec_error *err)
{
    return stopping ? rec_fail(err, REC_BUSY, REC_NO_OFFSET, "recordd is stopping")
                    : shard_reopen_blocking(shard, NULL, err);
}
