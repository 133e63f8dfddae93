/* op_read.c: reads consecutive records, and waits for the first if asked to. */
#include "daemon/service/locate.h"
#include "daemon/service/operations.h"
#include "daemon/store/indexer.h"

/*
 * Only the index can tell a record from a valid frame inside a payload, so a read by offset waits
 * for it if that takes a moment. Further ahead, it trusts the checksums, as TensorFlow does.
 */
#define WAIT_FOR_INDEX_WITHIN (256 * MIB)

static rec_status plan(struct request *request);
static void finish(struct request *request, rec_status planned);
static const struct reading_steps steps = {plan, finish};

static bool goes_ahead(const struct read_request *read, const struct facts *facts)
{
    uint64_t offset = (uint64_t)read->position.value;
    return read->position.is_offset && read->position.value > 0 && !read->must_index &&
           !facts->indexed && facts->codec == REC_CODEC_NONE &&
           offset > rec_index_end(facts->index) + WAIT_FOR_INDEX_WITHIN &&
           offset + max_u64(read->ahead_size, REC_FRAME_OVERHEAD) <= facts->stamp.size;
}

/* Takes two rounds: the header, and then the frames. */
static rec_status plan_ahead(struct request *request, const struct view *view)
{
    struct read_request *read = &request->read;
    struct extent extent = {.offset = (uint64_t)read->position.value};
    indexer_begin(view->shard);
    read->span.index = REC_NO_OFFSET;
    if (read->ahead_content != view->facts.content_id) {
        extent.kind = EXTENT_BYTES;
        extent.size = REC_HEADER_SIZE;
    } else {
        uint64_t limit = min_u64(MAX_READ_BYTES, service_max_record() + REC_FRAME_OVERHEAD);
        extent.kind = EXTENT_FRAMES;
        extent.count = (uint32_t)min_u64(read->count, UINT32_MAX);
        extent.size = max_u64(read->ahead_size, min_u64(read->ahead_size * extent.count, limit));
        extent.size = min_u64(extent.size, view->facts.stamp.size - extent.offset);
    }
    return reading_plan_one(request, extent);
}

/* The number after the last record to read. */
static uint64_t end_of_run(struct target *target, struct place first, uint64_t count)
{
    const struct facts *facts = &target->view->facts;
    uint64_t fitting = rec_index_find(facts->index, first.offset + MAX_READ_BYTES);
    uint64_t end = max_u64(first.number + 1, min_u64(first.number + count, fitting));
    if (!facts->indexed && end == rec_index_count(facts->index) && end < first.number + count)
        target_want_index(target, (struct goal){.records = end + 1});
    if (rec_index_offset(facts->index, end) - first.offset <= service_max_record())
        return end;
    for (uint64_t number = first.number + 1; number < end; number++) {
        struct place place;
        if (locate(target, (struct position){.value = (int64_t)number}, &place, NULL) != REC_OK)
            return number;
    }
    return end;
}

static rec_status plan(struct request *request)
{
    struct read_request *read = &request->read;
    struct target *target = request->targets;
    rec_status status = target_check(target, &request->error);
    if (status != REC_OK)
        return status;
    if (goes_ahead(read, &target->view->facts))
        return plan_ahead(request, target->view);

    struct place place;
    status = locate(target, read->position, &place, &request->error);
    if (status != REC_OK)
        return status;
    struct extent extent = {
        .kind = EXTENT_FRAME, .offset = place.offset, .size = place.size, .count = 1};
    if (read->count > 1) {
        uint64_t end = end_of_run(target, place, read->count);
        extent.kind = EXTENT_FRAMES;
        extent.size = rec_index_offset(target->view->facts.index, end) - place.offset;
        extent.count = (uint32_t)(end - place.number);
    }
    read->span.index = place.number;
    return target->wants_index ? REC_BUSY : reading_plan_one(request, extent);
}

/* Returns whether the read ahead of the index has its records. If not, sets up the next round. */
static bool has_read_ahead(struct request *request)
{
    struct read_request *read = &request->read;
    const struct extent *extent = &request->only_extent;
    uint64_t size;
    if (extent->status == REC_OK && extent->kind == EXTENT_FRAMES)
        return true;
    if (extent->status == REC_OK && rec_frame_header(extent->into, &size) &&
        size <= service_max_record()) {
        read->ahead_size = size + REC_FRAME_OVERHEAD;
        read->ahead_content = extent->view->facts.content_id;
    } else {
        read->must_index = true;
    }
    return false;
}

static void wake(struct follower *follower)
{
    struct request *request = CONTAINER_OF(follower, struct request, read.follower);
    struct target *target = request->targets;
    request->read.is_parked = false;
    view_unref(target->view);
    target->view = NULL;
    target->is_fresh = false;
    reading_start(request, &steps);
}

static bool park(struct request *request, rec_status status)
{
    struct read_request *read = &request->read;
    struct target *target = request->targets;
    if ((status != REC_OUT_OF_RANGE && status != REC_INCOMPLETE) || request->is_hurried ||
        loop_now_ms() >= read->follower.deadline_ms)
        return false;
    /* The same position in other content would be another record. */
    if (rec_index_count(target->view->facts.index) > 0)
        target->generation = target->view->facts.generation;
    read->is_parked = true;
    read->follower.wake = wake;
    watch_park(&read->follower, target->view);
    return true;
}

static void finish(struct request *request, rec_status planned)
{
    struct span *span = &request->read.span;
    const struct extent *extent = &request->only_extent;
    struct view *view = request->targets->view;
    if (planned != REC_OK) {
        if (!park(request, planned))
            service_finish(request, planned);
        return;
    }
    if (span->index != REC_NO_OFFSET) {
        reading_note_payload(extent);
    } else if (!has_read_ahead(request)) {
        reading_start(request, &steps);
        return;
    }
    if (extent->status != REC_OK) {
        request->error = request->fetch.error;
    } else {
        span->generation = view->facts.generation;
        span->offset = extent->offset;
        span->next_offset = extent->offset + extent->size;
        span->count = extent->count;
        request->data.size = extent->size;
        view->usage.reads++;
        view->usage.records_read += extent->count;
        view->usage.bytes_read += extent->size;
    }
    service_finish(request, extent->status);
}

void op_read(struct request *request)
{
    struct read_request *read = &request->read;
    if (read->count == 0 || read->wait_ms > MAX_WAIT_MS) {
        service_finish(request, rec_fail(&request->error, REC_BAD_REQUEST, REC_NO_OFFSET, "%s",
                                         read->count ? "a wait lasts at most 3600 seconds"
                                                     : "count must be at least 1"));
        return;
    }
    /* The loop's clock is rounded down and read once a turn, and a wait must not end early. */
    if (read->wait_ms)
        read->follower.deadline_ms = request->started_ns / 1000000 + read->wait_ms + 1;
    reading_start(request, &steps);
}

void op_read_hurry(struct request *request)
{
    if (!request->read.is_parked)
        return;
    request->read.is_parked = false;
    watch_cancel(&request->read.follower);
    service_finish(request, request->error.status);
}
