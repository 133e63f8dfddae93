#include "daemon/service/reading.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/store/names.h"

#define MAX_REPLACEMENTS 3

#define EACH_TARGET(each, request)                                                                 \
    for (struct target * (each) = (request)->targets;                                              \
         (each) < (request)->targets + (request)->target_count; (each)++)

static void advance(struct request *request);

void target_want_index(struct target *target, struct goal goal)
{
    target->wants_index = true;
    target->goal.records = max_u64(target->goal.records, goal.records);
    target->goal.end_offset = max_u64(target->goal.end_offset, goal.end_offset);
}

rec_status target_check(const struct target *target, rec_error *err)
{
    if (target->error) {
        if (err)
            *err = *target->error;
        return target->error->status;
    }
    if (target->generation && target->generation != target->view->facts.generation)
        return rec_fail(err, REC_STALE, REC_NO_OFFSET,
                        "the file has been replaced: its generation is %016" PRIx64
                        ", not %016" PRIx64 "; start again with the new one",
                        target->view->facts.generation, target->generation);
    return REC_OK;
}

rec_status reading_plan_one(struct request *request, struct extent extent)
{
    rec_status status = buf_reserve(&request->data, extent.size, &request->error);
    if (status != REC_OK)
        return status;
    request->only_extent = extent;
    request->only_extent.view = request->targets->view;
    request->only_extent.into = request->data.data;
    request->fetch.extents = &request->only_extent;
    request->fetch.count = 1;
    return REC_OK;
}

void reading_note_payload(const struct extent *extent)
{
    const struct view *view = extent->view;
    bool is_damaged = extent->status == REC_DATA_LOSS;
    if (is_damaged ? extent->offset < view->facts.damage_offset
                   : extent->status == REC_OK && extent->offset == view->facts.damage_offset)
        shard_note_payload(view->shard, view->facts.content_id, extent->offset, is_damaged);
}

static void set_outcome(struct target *target, struct view *view, const rec_error *error)
{
    view_unref(target->view);
    target->view = view;
    target->is_fresh = true;
    if (error) {
        target->error = must_zalloc(sizeof *error);
        *target->error = *error;
    }
}

static void opened(void *context, struct view *view, const rec_error *error)
{
    struct target *target = context;
    set_outcome(target, view, error);
    if (--target->request->opening_count == 0)
        advance(target->request);
}

/* Returns whether any opening is under way. */
static bool open_targets(struct request *request)
{
    EACH_TARGET(target, request) {
        bool must_open = target->wants_index || target->is_changed;
        target->wants_index = target->is_changed = false;
        if (target->error || (target->view && !must_open))
            continue;
        if (!must_open && (target->view = view_cached(target->name)))
            continue;
        request->opening_count++;
        view_open(target->name, target->goal, opened, target);
    }
    return request->opening_count > 0;
}

static void finish(struct request *request)
{
    request->steps->finish(request, request->status);
}

/*
 * A file that is being appended to may never be current. What was read from it still holds if the
 * generation is the same afterwards.
 */
static void confirmed(void *context, struct view *view, const rec_error *error)
{
    struct target *target = context;
    struct request *request = target->request;
    if (view && view->facts.generation == target->view->facts.generation) {
        target->is_changed = false;
        view_unref(view);
    } else if (view && ++target->replacements > MAX_REPLACEMENTS) {
        rec_error restless;
        rec_fail(&restless, REC_STALE, REC_NO_OFFSET,
                 "the file keeps being rewritten; retry when its writer has finished");
        view_unref(view);
        set_outcome(target, NULL, &restless);
    } else {
        set_outcome(target, view, error);
    }
    if (--request->opening_count > 0)
        return;
    bool is_confirmed = true;
    EACH_TARGET(other, request) {
        is_confirmed &= !other->is_changed;
        other->is_changed = false;
    }
    if (is_confirmed)
        finish(request);
    else
        advance(request);
}

static void check_views(struct request *request)
{
    EACH_TARGET(target, request)
        target->is_changed = target->view && !view_is_current(target->view);
}

/* Returns false if the request has to go back to the start. */
static bool conclude(struct request *request)
{
    EACH_TARGET(target, request) {
        if (target->is_changed && !target->is_fresh)
            return false;
    }
    EACH_TARGET(target, request) {
        if (target->is_changed) {
            request->opening_count++;
            view_open(target->name, (struct goal){0}, confirmed, target);
        }
    }
    if (request->opening_count == 0)
        finish(request);
    return true;
}

static void fetch_in_pool(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    fetch_blocking(&request->fetch);
    check_views(request);
}

static void fetched_in_pool(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    if (!conclude(request))
        advance(request);
}

static void advance(struct request *request)
{
    while (!open_targets(request)) {
        request->fetch.count = request->fetch.done = 0;
        request->data.size = 0;
        request->status = request->steps->plan(request);
        bool wants_index = false;
        bool needs_pool = false;
        EACH_TARGET(target, request) {
            wants_index |= target->wants_index;
            needs_pool |= target->view && target->view->needs_pool;
        }
        if (wants_index)
            continue;
        if (needs_pool || !fetch_cached(&request->fetch)) {
            pool_run(POOL_READ, &request->job, fetch_in_pool, fetched_in_pool);
            return;
        }
        check_views(request);
        if (conclude(request))
            return;
    }
}

void reading_start(struct request *request, const struct reading_steps *steps)
{
    request->steps = steps;
    EACH_TARGET(target, request) {
        rec_error error;
        target->request = request;
        if (request->op == OP_BATCH && name_check(target->name, &error) != REC_OK)
            set_outcome(target, NULL, &error);
    }
    advance(request);
}
