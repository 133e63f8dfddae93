#include "daemon/store/facts.h"

#include <inttypes.h>

#include "daemon/base/util.h"

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

struct stamp stamp_of(const struct stat *about)
{
    return (struct stamp){.size = (uint64_t)about->st_size,
                          .modified_ns = nanoseconds(about->st_mtim),
                          .changed_ns = nanoseconds(about->st_ctim)};
}

bool stamp_equal(struct stamp a, struct stamp b)
{
    return a.size == b.size && a.modified_ns == b.modified_ns && a.changed_ns == b.changed_ns;
}

void facts_copy(struct facts *to, const struct facts *from)
{
    *to = *from;
    to->index = NULL;
    rec_index_share(from->index, &to->index, NULL);
    must_have(to->index);
}

void facts_fini(struct facts *facts)
{
    rec_index_free(facts->index);
    facts->index = NULL;
}

bool facts_reach(const struct facts *facts, struct goal goal)
{
    uint64_t end_offset = rec_index_end(facts->index);
    if (facts->doubtful || (goal.verified && facts->verified_end < end_offset))
        return false;
    return facts->indexed ||
           (rec_index_count(facts->index) >= goal.records && end_offset >= goal.end_offset);
}

rec_status facts_state(const struct facts *facts, rec_error *err)
{
    if (facts->damage_offset != REC_NO_OFFSET)
        return rec_fail(err, REC_DATA_LOSS, facts->damage_offset,
                        "Data loss: the payload of the record at offset %" PRIu64
                        " does not match its checksum",
                        facts->damage_offset);
    if (!facts->indexed || facts->end.status == REC_OUT_OF_RANGE)
        return REC_OK;
    if (err)
        *err = facts->end;
    return facts->end.status;
}
