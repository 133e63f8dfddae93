#include "daemon/store/cache/unpacked.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/pool.h"
#include "daemon/store/cache/cursors.h"
#include "daemon/store/indexer.h"
#include "daemon/store/progress.h"

/* Each holds an inflater of over half a MiB, so the others wait until one has ended. */
#define MAX_PASSES 16
#define RETRY_COPY_NS ((uint64_t)5 * 1000000000)

static struct {
    pthread_mutex_t lock; /* guards the rest, and the middle part of each struct unpacked */
    struct table by_content;
    unsigned passes;
    struct list queued;
} all = {.lock = PTHREAD_MUTEX_INITIALIZER, .queued = {&all.queued, &all.queued}};

struct unpacked *unpacked_for(struct shard *shard, const struct facts *facts)
{
    pthread_mutex_lock(&all.lock);
    struct table_node *node = table_find(&all.by_content, &facts->content_id, sizeof(uint64_t));
    struct unpacked *unpacked =
        node ? CONTAINER_OF(node, struct unpacked, node) : must_zalloc(sizeof *unpacked);
    if (!node) {
        unpacked->content_id = facts->content_id;
        unpacked->shard = shard;
        unpacked->codec = facts->codec;
        checkpoints_init(&unpacked->points);
        list_init(&unpacked->waiters);
        table_insert(&all.by_content, &unpacked->node, &unpacked->content_id, sizeof(uint64_t));
    }
    unpacked->refs++;
    pthread_mutex_unlock(&all.lock);
    return unpacked;
}

static void drop_inflater(struct unpacked *unpacked)
{
    rec_inflater_free(unpacked->inflater);
    unpacked->inflater = NULL;
}

void unpacked_unref_blocking(struct unpacked *unpacked)
{
    if (!unpacked)
        return;
    pthread_mutex_lock(&all.lock);
    bool is_last = --unpacked->refs == 0;
    if (is_last)
        table_remove(&all.by_content, &unpacked->node);
    pthread_mutex_unlock(&all.lock);
    if (!is_last)
        return;
    cursors_forget(unpacked->content_id);
    drop_inflater(unpacked);
    rec_file_close(unpacked->file, NULL);
    copy_fini_blocking(&unpacked->copy);
    checkpoints_fini_blocking(&unpacked->points);
    free(unpacked);
}

void unpacked_forget_blocking(uint64_t content_id)
{
    cache_forget(CACHE_COPY, content_id);
    cache_forget(CACHE_CHECKPOINTS, content_id);
}

bool unpacked_reaches(const struct unpacked *unpacked, uint64_t end_offset)
{
    return !unpacked->is_distrusted &&
           (unpacked->copy.end >= end_offset || unpacked->explored >= end_offset);
}

static void load(struct unpacked *unpacked)
{
    if (!unpacked->is_loaded) {
        unpacked->is_loaded = true;
        unpacked->file = prefix_file(&unpacked->prefix);
        copy_load_blocking(&unpacked->copy, unpacked->content_id);
        checkpoints_load_blocking(&unpacked->points, unpacked->content_id);
        /* The pass goes over this part only to add to the copy. */
        unpacked->explored = checkpoints_before(&unpacked->points, UINT64_MAX);
    }
    if (unpacked->is_distrusted) {
        unpacked->explored = 0;
        unpacked->resume_size = 0;
        drop_inflater(unpacked);
        copy_drop_blocking(&unpacked->copy);
        checkpoints_drop_blocking(&unpacked->points);
        unpacked->is_distrusted = false;
    }
}

/* Decides between a copy and checkpoints, and starts as far in as it can. */
static rec_status start_inflater(struct unpacked *unpacked, uint64_t stream_size, bool may_copy)
{
    unpacked->is_copying = may_copy && copy_reserve_blocking(&unpacked->copy, stream_size);
    rec_inflater_options options = {.codec = unpacked->codec,
                                    .finds_checkpoints = !unpacked->is_copying};
    if (unpacked->is_copying && unpacked->resume_size) {
        options.checkpoint = unpacked->resume;
        options.checkpoint_size = unpacked->resume_size;
        return rec_inflater_new(unpacked->file, &options, &unpacked->inflater, NULL);
    }
    if (!unpacked->is_copying)
        checkpoints_plan_blocking(&unpacked->points, stream_size, unpacked->prefix.size);
    rec_status status = checkpoints_resume_blocking(
        &unpacked->points, unpacked->is_copying ? unpacked->copy.end : UINT64_MAX, unpacked->file,
        options, &unpacked->inflater, NULL);
    if (status == REC_STALE)
        unpacked->is_distrusted = true;
    return status;
}

static rec_status take_piece(struct unpacked *unpacked, uint64_t stream_size, size_t *size)
{
    const uint8_t *bytes;
    uint64_t offset = rec_inflater_offset(unpacked->inflater);
    rec_status status = rec_inflater_next(unpacked->inflater, &bytes, size, NULL);
    if (status != REC_OK)
        return status;
    if (!unpacked->is_copying) {
        checkpoints_offer_blocking(&unpacked->points, unpacked->inflater);
        unpacked->explored = max_u64(unpacked->explored, offset + *size);
    } else if (!copy_extend_blocking(&unpacked->copy, offset, bytes, *size)) {
        drop_inflater(unpacked);
        return start_inflater(unpacked, stream_size, false);
    }
    return REC_OK;
}

static void note_end(struct unpacked *unpacked, rec_status status)
{
    uint8_t checkpoint[REC_MAX_CHECKPOINT];
    if (status == REC_OUT_OF_RANGE && unpacked->is_copying) {
        size_t size = rec_inflater_checkpoint(unpacked->inflater, checkpoint);
        unpacked->resume_size = size <= sizeof unpacked->resume ? size : 0;
        memcpy(unpacked->resume, checkpoint, unpacked->resume_size);
    }
    /* A stream that is still being written can be taken up only where the inflater stands. */
    if (status != REC_INCOMPLETE || !unpacked->is_copying)
        drop_inflater(unpacked);
}

/* Returns whether there is more to do. */
static bool inflate_slice(struct unpacked *unpacked, uint64_t stream_size, bool ends_cleanly)
{
    if (!unpacked->inflater && (unpacked->copy.end >= stream_size ||
                                (unpacked->explored >= stream_size &&
                                 !copy_reserve_blocking(&unpacked->copy, stream_size))))
        return false;
    rec_status status = unpacked->inflater ? REC_OK : start_inflater(unpacked, stream_size, true);
    for (size_t done = 0, size = 0; status == REC_OK && done < SLICE_BYTES; done += size + KIB) {
        if (!ends_cleanly && rec_inflater_offset(unpacked->inflater) >= stream_size)
            return false;
        status = take_piece(unpacked, stream_size, &size);
    }
    if (status != REC_OK)
        note_end(unpacked, status);
    return status == REC_OK || status == REC_STALE;
}

/* Called with the lock held. `files` is 1 as a pass starts, and -1 as it ends. */
static void count_progress(struct unpacked *unpacked, int files)
{
    uint64_t reached = unpacked->is_copying ? unpacked->copy.end : unpacked->explored;
    uint64_t left = 0;
    /* Progress is in stored bytes, which are taken to be spread evenly over the stream. */
    if (files >= 0 && reached < unpacked->stream_size)
        left = (uint64_t)((double)unpacked->file_size *
                          (1 - (double)reached / (double)unpacked->stream_size));
    uint64_t done = unpacked->counted_size - min_u64(unpacked->counted_size, left);
    progress_add(files, (int64_t)done, (int64_t)(done + left - unpacked->counted_size));
    unpacked->counted_size = left;
}

static void run_slice(struct task *task);

/* Called with the lock held. */
static void pass_turn_on(void)
{
    if (list_empty(&all.queued))
        all.passes--;
    else
        pool_post(POOL_INFLATE, CONTAINER_OF(list_shift(&all.queued), struct task, link),
                  run_slice);
}

static void run_slice(struct task *task)
{
    struct unpacked *unpacked = CONTAINER_OF(task, struct unpacked, task);
    struct shard *shard = unpacked->shard;
    pthread_mutex_lock(&all.lock);
    uint64_t file_size = unpacked->file_size;
    uint64_t stream_size = unpacked->stream_size;
    bool ends_cleanly = unpacked->ends_cleanly;
    pthread_mutex_unlock(&all.lock);

    load(unpacked);
    bool goes_on = !indexer_is_stopping() && shard_reopen_blocking(shard, NULL, NULL) == REC_OK;
    if (goes_on) {
        unpacked->prefix = (struct prefix){.fd = shard->fd, .size = file_size};
        goes_on = inflate_slice(unpacked, stream_size, ends_cleanly);
        shard_close_blocking(shard);
    }

    pthread_mutex_lock(&all.lock);
    goes_on |= stream_size < unpacked->stream_size && !indexer_is_stopping();
    count_progress(unpacked, goes_on ? 0 : -1);
    LIST_EACH(node, &unpacked->waiters) {
        struct unpack_waiter *waiter = CONTAINER_OF(node, struct unpack_waiter, task.link);
        if (!goes_on || unpacked_reaches(unpacked, waiter->end_offset)) {
            list_remove(node);
            pool_post(POOL_INFLATE, &waiter->task, waiter->task.run);
        }
    }
    unpacked->is_passing = goes_on;
    if (goes_on)
        pool_post(POOL_INFLATE, task, run_slice);
    else
        pass_turn_on();
    pthread_mutex_unlock(&all.lock);
    if (!goes_on) {
        unpacked_unref_blocking(unpacked);
        shard_unref_blocking(shard);
    }
}

/* Called with the lock held. */
static void start_pass(struct unpacked *unpacked)
{
    if (unpacked->is_passing)
        return;
    unpacked->is_passing = true;
    count_progress(unpacked, 1);
    unpacked->refs++;
    unpacked->retry_copy_ns = uv_hrtime() + RETRY_COPY_NS;
    shard_ref(unpacked->shard);
    if (all.passes < MAX_PASSES) {
        all.passes++;
        pool_post(POOL_INFLATE, &unpacked->task, run_slice);
    } else {
        list_append(&all.queued, &unpacked->task.link);
    }
}

void unpacked_retry_copy(struct unpacked *unpacked)
{
    if (!unpacked->explored || uv_hrtime() < unpacked->retry_copy_ns)
        return;
    pthread_mutex_lock(&all.lock);
    start_pass(unpacked);
    pthread_mutex_unlock(&all.lock);
}

void unpacked_await(struct unpacked *unpacked, struct unpack_waiter *waiter,
                    void (*run)(struct task *))
{
    const struct facts *facts = waiter->facts;
    waiter->task.run = run;
    pthread_mutex_lock(&all.lock);
    list_append(&unpacked->waiters, &waiter->task.link);
    if (rec_index_end(facts->index) >= unpacked->stream_size) {
        unpacked->stream_size = rec_index_end(facts->index);
        unpacked->file_size = max_u64(unpacked->file_size, facts->stamp.size);
        unpacked->ends_cleanly = facts->indexed && facts->end.status == REC_OUT_OF_RANGE;
    }
    start_pass(unpacked);
    pthread_mutex_unlock(&all.lock);
}
