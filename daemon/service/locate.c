#include "daemon/service/locate.h"

#include <inttypes.h>

static rec_status fail_too_large(uint64_t offset, uint64_t next_offset, rec_error *err)
{
    rec_fail(err, REC_TOO_LARGE, offset,
             "the record at offset %" PRIu64 " is larger than the limit of %" PRIu64
             " bytes; skip it, or start recordd with a higher --max-record",
             offset, service_max_record());
    if (err)
        err->next_offset = next_offset;
    return REC_TOO_LARGE;
}

static bool is_too_large(uint64_t offset, uint64_t next_offset)
{
    return next_offset - offset - REC_FRAME_OVERHEAD > service_max_record();
}

/* For a position at or past the end of a whole index. */
static rec_status fail_at_end(const struct facts *facts, struct position position,
                              struct place *place, rec_error *err)
{
    const rec_error *end = &facts->end;
    uint64_t count = rec_index_count(facts->index);
    uint64_t end_offset = rec_index_end(facts->index);
    place->offset = end_offset;
    if (end->status == REC_OUT_OF_RANGE) {
        if (position.is_offset)
            place->offset = (uint64_t)position.value;
        return rec_fail(err, REC_OUT_OF_RANGE, place->offset,
                        "there is no record at %s %" PRId64 ": the file has %" PRIu64
                        " and ends cleanly at offset %" PRIu64,
                        position.is_offset ? "offset" : "index", position.value, count, end_offset);
    }
    /* Waiting for the rest of such a record would be in vain. */
    if (end->status == REC_INCOMPLETE && end->next_offset != REC_NO_OFFSET &&
        (uint64_t)position.value == (position.is_offset ? end_offset : count) &&
        is_too_large(end_offset, end->next_offset))
        return fail_too_large(end_offset, REC_NO_OFFSET, err);
    if (err) {
        *err = *end;
        err->offset = end_offset;
        err->next_offset = REC_NO_OFFSET;
    }
    return end->status;
}

static rec_status want(struct target *target, struct goal goal)
{
    target_want_index(target, goal);
    return REC_BUSY;
}

static rec_status find_offset(struct target *target, struct position position, struct place *place,
                              rec_error *err)
{
    const struct facts *facts = &target->view->facts;
    if (position.value < 0)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "an offset cannot be negative; a negative index counts from the end");
    uint64_t offset = (uint64_t)position.value;
    if (offset >= rec_index_end(facts->index))
        return facts->indexed ? fail_at_end(facts, position, place, err)
                              : want(target, (struct goal){.end_offset = offset + 1});
    place->number = rec_index_find(facts->index, offset);
    uint64_t start = rec_index_offset(facts->index, place->number);
    if (start == offset)
        return REC_OK;
    place->offset = offset;
    return rec_fail(err, REC_BAD_OFFSET, offset,
                    "no record starts at offset %" PRIu64 ": it is inside record %" PRIu64
                    ", which runs from offset %" PRIu64 " to %" PRIu64,
                    offset, place->number, start,
                    rec_index_offset(facts->index, place->number + 1));
}

static rec_status find_number(struct target *target, struct position position, struct place *place,
                              rec_error *err)
{
    const struct facts *facts = &target->view->facts;
    uint64_t count = rec_index_count(facts->index);
    place->number = (uint64_t)position.value;
    if (position.value >= 0) {
        if (place->number < count)
            return REC_OK;
        return facts->indexed ? fail_at_end(facts, position, place, err)
                              : want(target, (struct goal){.records = place->number + 1});
    }
    if (!facts->indexed)
        return want(target, GOAL_WHOLE_FILE);
    /* Where the framing is broken, the file's last records are beyond reach. */
    place->number += count;
    if (facts->end.status == REC_DATA_LOSS || count == 0)
        return fail_at_end(facts, position, place, err);
    if (place->number >= count)
        return rec_fail(err, REC_OUT_OF_RANGE, REC_NO_OFFSET,
                        "there is no record at index %" PRId64 ": the file has %" PRIu64,
                        position.value, count);
    return REC_OK;
}

rec_status locate(struct target *target, struct position position, struct place *place,
                  rec_error *err)
{
    place->offset = REC_NO_OFFSET;
    rec_status status = position.is_offset ? find_offset(target, position, place, err)
                                           : find_number(target, position, place, err);
    if (status != REC_OK)
        return status;
    const rec_index *index = target->view->facts.index;
    uint64_t next_offset = rec_index_offset(index, place->number + 1);
    place->offset = rec_index_offset(index, place->number);
    place->size = next_offset - place->offset;
    if (is_too_large(place->offset, next_offset))
        return fail_too_large(place->offset, next_offset, err);
    return REC_OK;
}
