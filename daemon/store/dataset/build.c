#include "daemon/store/dataset/build.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/pool.h"
#include "daemon/store/dataset/spec.h"
#include "daemon/store/names.h"
#include "daemon/store/notices.h"
#include "daemon/store/progress.h"
#include "daemon/store/recount.h"

/* Enough to keep the scan threads busy, and few enough that other files get their turn. */
#define WORKERS_PER_THREAD 4

/* Opens one shard after another. */
struct worker {
    struct build *build;
    size_t place;
    struct opening opening;
    struct recount recount;
};

static struct manifest *describe(const struct build *build)
{
    struct manifest *manifest = manifest_new(build->count);
    for (size_t i = 0; i < build->count; i++) {
        const struct facts *facts = &build->views[i]->facts;
        const struct manifest_entry *pinned = build->pinned ? &build->pinned->entries[i] : NULL;
        manifest->entries[i] = (struct manifest_entry){
            .name = must_strdup(build->names[i] + strlen(build->folder)),
            .records = pinned ? pinned->records : rec_index_count(facts->index),
            .digest = pinned ? pinned->digest : rec_index_digest(facts->index),
            .content_id = facts->content_id};
    }
    return manifest;
}

static void fail_unknown_snapshot(struct build *build)
{
    rec_fail(&build->error, REC_STALE, REC_NO_OFFSET,
             "snapshot %016" PRIx64 " is not this data set as it is now, nor one that this daemon "
             "remembers; open the data set again",
             build->snapshot);
}

static void assemble(struct build *build)
{
    const struct dataset *previous = build->previous;
    if (previous && previous->count == build->count &&
        !memcmp(previous->views, build->views, build->count * sizeof(struct view *))) {
        build->dataset = dataset_ref(build->previous);
        return;
    }
    build->dataset = dataset_new(build->folder, build->views, describe(build));
    build->views = NULL;
    if (build->snapshot && build->dataset->snapshot != build->snapshot) {
        dataset_unref(build->dataset);
        build->dataset = NULL;
        fail_unknown_snapshot(build);
    }
}

static void finish(struct build *build)
{
    if (build->error.status == REC_OK)
        assemble(build);
    else if (build->snapshot && !build->pinned && build->error.status != REC_BUSY &&
             build->error.status != REC_IO_ERROR && build->error.status != REC_FORBIDDEN)
        fail_unknown_snapshot(build);
    for (size_t i = 0; i < build->count; i++) {
        if (build->views)
            view_unref(build->views[i]);
        free(build->names[i]);
    }
    free(build->views);
    free(build->names);
    free(build->sizes);
    free(build->folder);
    manifest_unref(build->pinned);
    build->done(build);
}

static void shard_opened(struct opening *opening);

static void take_next(struct worker *worker)
{
    struct build *build = worker->build;
    pthread_mutex_lock(&build->lock);
    size_t place = build->count;
    while (build->next < build->count && place == build->count) {
        size_t next = build->next++;
        if (build->views[next])
            continue;
        /* If it does need a scan, the indexer counts it again. */
        progress_add(-1, 0, -(int64_t)build->sizes[next]);
        if (build->failed == build->count)
            place = next;
    }
    bool has_work = place < build->count;
    bool is_last = !has_work && --build->workers == 0;
    pthread_mutex_unlock(&build->lock);
    if (!has_work) {
        free(worker);
        if (is_last) {
            progress_add(-1, 0, 0);
            finish(build);
        }
        return;
    }
    worker->place = place;
    worker->opening = (struct opening){.name = build->names[place],
                                       .goal = GOAL_WHOLE_FILE,
                                       .is_in_dataset = true,
                                       .done = shard_opened};
    view_start_opening(&worker->opening);
}

static void conclude(struct worker *worker, const rec_error *error)
{
    struct build *build = worker->build;
    pthread_mutex_lock(&build->lock);
    build->views[worker->place] = worker->opening.view;
    if (error && worker->place < build->failed) {
        build->failed = worker->place;
        build->error = *error;
        free(build->shard_name);
        build->shard_name = must_strdup(build->names[worker->place]);
    }
    pthread_mutex_unlock(&build->lock);
    take_next(worker);
}

static void conclude_pinned(struct worker *worker, bool is_same)
{
    rec_error error;
    rec_fail(&error, REC_STALE, REC_NO_OFFSET,
             "%.200s no longer has the records of the snapshot; open the data set again",
             worker->opening.name);
    conclude(worker, is_same ? NULL : &error);
}

static void recounted(struct recount *recount)
{
    struct worker *worker = CONTAINER_OF(recount, struct worker, recount);
    if (recount->error.status != REC_OK)
        conclude(worker, &recount->error);
    else
        conclude_pinned(worker,
                        recount->digest == worker->build->pinned->entries[worker->place].digest);
}

static void check_pinned(struct worker *worker, const struct view *view)
{
    const struct manifest_entry *entry = &worker->build->pinned->entries[worker->place];
    const struct facts *facts = &view->facts;
    uint64_t count = rec_index_count(facts->index);
    if (count <= entry->records) {
        conclude_pinned(worker,
                        count == entry->records && rec_index_digest(facts->index) == entry->digest);
    } else if (facts->content_id == entry->content_id) {
        conclude(worker, NULL);
    } else {
        worker->recount = (struct recount){.shard = view->shard,
                                           .codec = facts->codec,
                                           .file_size = facts->stamp.size,
                                           .records = entry->records,
                                           .done = recounted};
        recount_start(&worker->recount);
    }
}

/* Damage to a payload does not count: it moves no record's number. */
static void check_framing(struct worker *worker, const struct view *view)
{
    const rec_error *end = &view->facts.end;
    if (end->status == REC_OUT_OF_RANGE ||
        (end->status == REC_INCOMPLETE && worker->build->accepts_partial)) {
        conclude(worker, NULL);
        return;
    }
    const char *advice = end->status == REC_INCOMPLETE ? "partial=1 accepts its whole records"
                         : end->status == REC_DATA_LOSS
                             ? "recordctl repair salvages its sound records"
                             : "move it away, or name the shards with a glob or as name@N";
    rec_error error;
    rec_fail(&error, end->status, end->offset, "%.250s (in the shard %.150s; %s)", end->detail,
             view->name, advice);
    conclude(worker, &error);
}

static void shard_opened(struct opening *opening)
{
    struct worker *worker = CONTAINER_OF(opening, struct worker, opening);
    const rec_error *error = &opening->waiter.error;
    if (worker->build->pinned && !opening->view && error->status == REC_NOT_FOUND)
        conclude_pinned(worker, false);
    else if (!opening->view)
        conclude(worker, error);
    else if (worker->build->pinned)
        check_pinned(worker, opening->view);
    else
        check_framing(worker, opening->view);
}

static rec_status name_pinned(struct build *build)
{
    build->folder =
        build->previous ? must_strdup(build->previous->folder) : spec_folder_blocking(build->spec);
    build->count = build->pinned->count;
    build->names = must_zalloc(build->count * sizeof(char *));
    rec_status status = REC_OK;
    for (size_t i = 0; i < build->count && status == REC_OK; i++) {
        build->names[i] = must_format("%s%s", build->folder, build->pinned->entries[i].name);
        status = name_check(build->names[i], &build->error);
    }
    if (status == REC_OK && !build->previous &&
        !spec_selects(build->spec, build->names, build->count))
        status = rec_fail(&build->error, REC_STALE, REC_NO_OFFSET,
                          "that snapshot is of other shards than this spec names, such as %.200s",
                          build->pinned->entries[0].name);
    return status;
}

static rec_status name_current(struct build *build)
{
    rec_shards shards = {0};
    rec_status status = spec_expand_blocking(build->spec, &shards, &build->error);
    if (status == REC_OK) {
        build->folder = must_have(strndup(shards.paths[0], shards.folder_length));
        build->count = shards.count;
        build->names = must_zalloc(build->count * sizeof(char *));
        for (size_t i = 0; i < build->count; i++)
            build->names[i] = must_strdup(shards.paths[i]);
    } else if (shards.missing) {
        build->shard_name = must_strdup(shards.missing);
    }
    rec_shards_fini(&shards);
    return status;
}

static rec_status name_as_before(struct build *build)
{
    build->folder = must_strdup(build->previous->folder);
    build->count = build->previous->count;
    build->names = must_zalloc(build->count * sizeof(char *));
    for (size_t i = 0; i < build->count; i++)
        build->names[i] = must_strdup(build->previous->views[i]->name);
    notices_catch_up();
    return REC_OK;
}

/* A new reference to the view that the previous data set has of that shard, if it still holds. */
static struct view *unchanged_view(const struct build *build, size_t place)
{
    const struct dataset *previous = build->previous;
    if (!previous)
        return NULL;
    if (!build->is_recheck)
        place = dataset_find_name(previous, build->names[place]);
    struct view *view = place < previous->count ? previous->views[place] : NULL;
    bool holds = view && (build->is_recheck ? view_currency(view) == VIEW_CURRENT
                                            : view_is_named_blocking(view));
    return holds ? view_ref(view) : NULL;
}

/* Returns how many shards are left to open. */
static size_t take_unchanged(struct build *build)
{
    size_t left = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < build->count; i++) {
        struct stat about;
        if ((build->views[i] = unchanged_view(build, i)))
            continue;
        build->sizes[i] = root_stat_blocking(build->names[i], &about) ? (uint64_t)about.st_size : 0;
        bytes += build->sizes[i];
        left++;
    }
    /* One more stands for the build itself, so that the count does not touch 0 between shards. */
    if (left)
        progress_add((int64_t)left + 1, 0, (int64_t)bytes);
    return left;
}

static void begin(struct task *task)
{
    struct build *build = CONTAINER_OF(task, struct build, task);
    uint64_t started_ns = uv_hrtime();
    if (build->snapshot && build->previous)
        build->pinned = manifest_ref(build->previous->manifest);
    else if (build->snapshot)
        build->pinned = manifest_recall_blocking(build->snapshot);
    if (!build->pinned && build->presented)
        build->pinned = manifest_ref(build->presented);
    /* A snapshot that is not known may yet be the current one, partial shards and all. */
    build->accepts_partial |= build->snapshot != 0;
    build->error.status = build->is_recheck && build->previous ? name_as_before(build)
                          : build->pinned                      ? name_pinned(build)
                                                               : name_current(build);
    build->views = must_zalloc(build->count * sizeof(struct view *));
    build->sizes = must_zalloc(build->count * sizeof *build->sizes);
    build->failed = build->count;
    size_t left = build->error.status == REC_OK ? take_unchanged(build) : 0;
    build->survey_ms = (uv_hrtime() - started_ns) / 1000000;
    if (left == 0) {
        finish(build);
        return;
    }
    unsigned workers = build->workers =
        (unsigned)min_u64(left, WORKERS_PER_THREAD * pool_threads(POOL_SCAN));
    while (workers--) {
        struct worker *worker = must_zalloc(sizeof *worker);
        worker->build = build;
        take_next(worker);
    }
}

void build_start(struct build *build)
{
    pthread_mutex_init(&build->lock, NULL);
    pool_post(POOL_READ, &build->task, begin);
}
