#include "daemon/store/view.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/pool.h"
#include "daemon/store/examine.h"
#include "daemon/store/indexer.h"
#include "daemon/store/listing.h"
#include "daemon/store/mapping.h"

/* A name can come to mean another file without any change to the old one, so look it up again. */
#define NAME_TRUST_MS 1000
/* An open file keeps its disk space after it is deleted. */
#define IDLE_CLOSE_MS 10000

static size_t max_cached;
static _Atomic int64_t spare_descriptors;

static _Thread_local struct {
    struct table by_key;
    struct list recent; /* the least recently used first */
    uv_timer_t sweeper;
    unsigned opening;
} cache;

struct opening {
    struct task task;
    struct loop *home;
    struct view *view;
    struct index_waiter waiter;
    view_callback *done;
    void *context;
};

static void view_free_blocking(struct view *view)
{
    facts_fini(&view->facts);
    mapping_unref(view->mapping);
    if (view->is_open) {
        shard_close_blocking(view->shard);
        spare_descriptors++;
    }
    if (view->shard)
        shard_unref(view->shard);
    free(view->key);
    free(view->name);
    free(view);
}

static void release(struct task *task)
{
    view_free_blocking(CONTAINER_OF(task, struct view, release));
}

static void flush_usage(struct view *view)
{
    if (view->usage.reads)
        shard_add_usage(view->shard, &view->usage);
    view->usage = (struct usage){0};
}

struct view *view_ref(struct view *view)
{
    view->refs++;
    return view;
}

void view_unref(struct view *view)
{
    if (!view)
        return;
    if (list_empty(&view->recent))
        flush_usage(view);
    /* The last close of a deleted file frees its blocks, which takes time. */
    if (--view->refs == 0)
        pool_post(POOL_READ, &view->release, release);
}

static struct view *find(const char *key)
{
    struct table_node *node = table_find(&cache.by_key, key, strlen(key));
    return node ? CONTAINER_OF(node, struct view, node) : NULL;
}

static void evict(struct view *view)
{
    if (!view)
        return;
    table_remove(&cache.by_key, &view->node);
    list_remove(&view->recent);
    view_unref(view);
}

static struct view *least_recent(void)
{
    return list_empty(&cache.recent) ? NULL : CONTAINER_OF(cache.recent.next, struct view, recent);
}

static void sweep(uv_timer_t *sweeper)
{
    struct view *view;
    while ((view = least_recent()) && loop_now_ms() - view->used_ms >= IDLE_CLOSE_MS)
        evict(view);
    if (view)
        uv_timer_start(sweeper, sweep, view->used_ms + IDLE_CLOSE_MS - loop_now_ms() + 500, 0);
}

static void remember(struct view *view)
{
    if (cache.by_key.count >= max_cached)
        evict(least_recent());
    view->opened_ms = view->used_ms = loop_now_ms();
    table_insert(&cache.by_key, &view_ref(view)->node, view->key, strlen(view->key));
    list_append(&cache.recent, &view->recent);
    if (!uv_is_active((uv_handle_t *)&cache.sweeper))
        uv_timer_start(&cache.sweeper, sweep, IDLE_CLOSE_MS, 0);
}

struct view *view_cached(const char *name)
{
    struct view *view = find(name);
    uint64_t now_ms = loop_now_ms();
    if (!view || now_ms - view->opened_ms >= NAME_TRUST_MS)
        return NULL;
    view->used_ms = now_ms;
    list_remove(&view->recent);
    list_append(&cache.recent, &view->recent);
    return view_ref(view);
}

static void deliver(struct task *task)
{
    struct opening *opening = CONTAINER_OF(task, struct opening, task);
    struct view *view = opening->view;
    cache.opening--;
    evict(find(view->key));
    if (opening->waiter.status == REC_OK) {
        remember(view);
        opening->done(opening->context, view, NULL);
    } else {
        view_unref(view);
        opening->done(opening->context, NULL, &opening->waiter.error);
    }
    free(opening);
}

static void index_reached(struct index_waiter *waiter)
{
    struct opening *opening = CONTAINER_OF(waiter, struct opening, waiter);
    struct view *view = opening->view;
    if (waiter->status == REC_OK) {
        view->facts = waiter->facts;
        if (view->is_open && view->facts.codec == REC_CODEC_NONE && view->facts.is_record_file)
            view->mapping = shard_map_blocking(view->shard, view->facts.stamp.size);
    }
    loop_post(opening->home, &opening->task, deliver);
}

static void open_file(struct task *task)
{
    struct opening *opening = CONTAINER_OF(task, struct opening, task);
    struct view *view = opening->view;
    rec_error *err = &opening->waiter.error;
    rec_status status = REC_OK;
    if (*view->key)
        view->name = must_strdup(view->key);
    else
        status = listing_only_file_blocking(&view->name, err);
    if (status == REC_OK)
        status = shard_open_blocking(view->name, FOR_READING, &view->shard, err);
    if (status == REC_OK) {
        status = examine_blocking(view->shard, err);
        view->is_open = atomic_fetch_sub(&spare_descriptors, 1) > 0;
        view->needs_pool = !view->is_open || view->shard->is_remote;
        if (!view->is_open) {
            spare_descriptors++;
            shard_close_blocking(view->shard);
        }
    }
    opening->waiter.status = status;
    if (status == REC_OK)
        indexer_await(view->shard, &opening->waiter);
    else
        loop_post(opening->home, task, deliver);
}

void view_open(const char *name, struct goal goal, view_callback *done, void *context)
{
    struct view *view = must_zalloc(sizeof *view);
    view->key = must_strdup(name);
    view->refs = 1;
    list_init(&view->recent);

    struct opening *opening = must_zalloc(sizeof *opening);
    opening->home = loop_current();
    opening->view = view;
    opening->waiter.goal = goal;
    opening->waiter.done = index_reached;
    opening->done = done;
    opening->context = context;
    cache.opening++;
    pool_post(POOL_READ, &opening->task, open_file);
}

bool view_is_current(const struct view *view)
{
    struct shard *shard = view->shard;
    /* The inode of an open local file is in memory. */
    INVARIANT(!view->needs_pool || !loop_current());
    if (!view->is_open && shard_reopen_blocking(shard, NULL) != REC_OK)
        return false;
    struct stat about;
    bool is_examined = fstat(shard->fd, &about) == 0;
    if (!view->is_open)
        shard_close_blocking(shard);
    if (!is_examined)
        return false;
    struct stamp stamp = stamp_of(&about);
    return stamp_equal(stamp, view->facts.stamp) ||
           (shard->is_writing && shard->serial == view->facts.serial &&
            stamp.size >= view->facts.stamp.size);
}

void views_flush_usage(void)
{
    LIST_EACH(node, &cache.recent)
        flush_usage(CONTAINER_OF(node, struct view, recent));
}

void views_init(size_t max_open)
{
    /* Replaced views linger while requests use them, so the caches leave them some room. */
    max_cached = max_u64(1, max_open * 7 / 8 / loop_count());
    spare_descriptors = (int64_t)max_open;
}

void views_start(void)
{
    list_init(&cache.recent);
    uv_timer_init(loop_uv(), &cache.sweeper);
}

bool views_idle(void)
{
    return cache.opening == 0;
}

void views_stop(void)
{
    while (!list_empty(&cache.recent))
        evict(least_recent());
    uv_close((uv_handle_t *)&cache.sweeper, NULL);
}
