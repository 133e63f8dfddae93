#include "daemon/store/recount.h"

#include <stdlib.h>

#include "daemon/base/pool.h"
#include "daemon/store/cache/saved_index.h"
#include "daemon/store/examine.h"
#include "daemon/store/indexer.h"

/* A file that keeps growing is being rescanned for at most this part of the time. */
#define REST_PER_WORK 20

static rec_status scan_slice(struct recount *recount, rec_error *err)
{
    struct scan *scan = &recount->scan;
    scan->prefix = (struct prefix){.fd = recount->shard->fd, .size = recount->file_size};
    rec_status status = REC_OK;
    if (!scan->file) {
        scan->file = prefix_file(&scan->prefix);
        status = rec_scanner_new(scan->file, &(rec_scanner_options){.codec = recount->codec},
                                 &scan->scanner, err);
    }
    if (status != REC_OK)
        return status;
    return rec_scanner_run(scan->scanner, recount->index,
                           recount->records - rec_index_count(recount->index), SLICE_BYTES, err);
}

static void run_slice(struct task *task)
{
    struct recount *recount = CONTAINER_OF(task, struct recount, task);
    rec_status status = indexer_begin_slice_blocking(recount->shard, &recount->error);
    if (status == REC_OK) {
        status = scan_slice(recount, &recount->error);
        shard_close_blocking(recount->shard);
    }
    if (status == REC_OK && rec_index_count(recount->index) < recount->records) {
        pool_post(POOL_SCAN, task, run_slice);
        return;
    }
    recount->error.status = scan_has_ended(status) ? REC_OK : status;
    recount->digest = rec_index_digest(recount->index);
    scan_fini(&recount->scan);
    rec_index_free(recount->index);
    recount->done(recount);
}

void recount_start(struct recount *recount)
{
    recount->index = saved_index_new();
    pool_post(POOL_SCAN, &recount->task, run_slice);
}

struct confirmation {
    struct recount recount;
    uint64_t content_id;
    uint64_t digest;
    uint64_t started_ns;
};

static void confirmed(struct recount *recount)
{
    struct confirmation *confirmation = CONTAINER_OF(recount, struct confirmation, recount);
    struct shard *shard = recount->shard;
    bool is_settled = recount->error.status == REC_OK &&
                      (recount->digest == confirmation->digest ||
                       examine_start_over_blocking(shard, confirmation->content_id, true));
    uint64_t now_ns = uv_hrtime();
    pthread_mutex_lock(&shard->lock);
    shard->confirm_after_ns = now_ns + REST_PER_WORK * (now_ns - confirmation->started_ns);
    /* If it has grown again meanwhile, it is still unconfirmed. */
    if (is_settled && shard->facts.content_id == confirmation->content_id &&
        shard->foreign_size <= recount->file_size)
        shard->facts.is_unconfirmed = false;
    pthread_mutex_unlock(&shard->lock);
    shard_unref_blocking(shard);
    free(confirmation);
}

void recount_confirm_if_due(struct shard *shard)
{
    const struct facts *facts = &shard->facts;
    struct confirmation *confirmation = NULL;
    pthread_mutex_lock(&shard->lock);
    if (facts->is_unconfirmed && !facts->doubtful && uv_hrtime() >= shard->confirm_after_ns) {
        shard->confirm_after_ns = UINT64_MAX;
        confirmation = must_zalloc(sizeof *confirmation);
        *confirmation = (struct confirmation){.recount = {.shard = shard,
                                                          .codec = facts->codec,
                                                          .file_size = facts->stamp.size,
                                                          .records = rec_index_count(facts->index),
                                                          .done = confirmed},
                                              .content_id = facts->content_id,
                                              .digest = rec_index_digest(facts->index),
                                              .started_ns = uv_hrtime()};
    }
    pthread_mutex_unlock(&shard->lock);
    if (confirmation) {
        shard_ref(shard);
        recount_start(&confirmation->recount);
    }
}
