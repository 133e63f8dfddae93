#include "daemon/store/commit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "bytes.h"
#include "daemon/base/pool.h"
#include "daemon/store/claim.h"
#include "daemon/store/examine.h"
#include "daemon/store/names.h"
#include "daemon/store/watch.h"

/* The appends of a group that are to be written. */
struct plan {
    rec_index *index; /* the file's, with their records added */
    struct iovec *parts;
    size_t part_count;
    uint64_t size;
};

void commit_fail_group(struct list *group, const rec_error *error)
{
    LIST_EACH(node, group) {
        if (APPEND_OF(node)->error.status == REC_OK)
            APPEND_OF(node)->error = *error;
    }
}

static rec_status check_file(const struct shard *shard, const char *name, const struct facts *facts,
                             rec_error *err)
{
    rec_error cause;
    rec_status state = facts_state(facts, &cause);
    if (state != REC_OK)
        return rec_fail(err, state, cause.offset,
                        "%s. Nothing was appended, since no reader would get past that point",
                        cause.detail);
    if (facts->codec != REC_CODEC_NONE || (facts->stamp.size == 0 && name_has_suffix(name, ".gz")))
        return rec_fail(err, REC_CONFLICT, REC_NO_OFFSET,
                        "only plain files take appends; append to a file that is not compressed");
    if (facts->stamp.size == 0 && (name_is_hidden(name) || name_is_companion(name)))
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "this name is hidden, or of a kind that holds no records; choose another");
    if (shard->unsynced_generation == facts->generation)
        return rec_fail(err, REC_IO_ERROR, REC_NO_OFFSET,
                        "an earlier sync of this file failed, so its end may not be on the disk; "
                        "check the disk, and append to another file");
    return REC_OK;
}

static rec_status add_to_index(rec_index *index, const struct append *append, rec_error *err)
{
    rec_status status = REC_OK;
    const uint8_t *frame = append->frames;
    for (uint32_t i = 0; i < append->count && status == REC_OK; i++) {
        uint64_t size = get_le64(frame);
        status = rec_index_add(index, size, get_le32(frame + REC_HEADER_SIZE + size), err);
        frame += size + REC_FRAME_OVERHEAD;
    }
    return status;
}

static rec_status make_plan(const struct facts *facts, struct list *group, struct plan *plan,
                            rec_error *err)
{
    size_t count = 0;
    LIST_EACH(node, group)
        count++;
    plan->parts = must_zalloc(count * sizeof *plan->parts);
    rec_status status = rec_index_share(facts->index, &plan->index, err);
    LIST_EACH(node, group) {
        struct append *append = APPEND_OF(node);
        if (status != REC_OK)
            break;
        append->offset = rec_index_end(plan->index);
        append->index = rec_index_count(plan->index);
        append->generation = facts->generation;
        if (append->expect_offset != REC_NO_OFFSET && append->expect_offset != append->offset) {
            rec_fail(&append->error, REC_CONFLICT, append->offset,
                     "the file ends at offset %" PRIu64 ", not at %" PRIu64
                     "; nothing was appended",
                     append->offset, append->expect_offset);
            continue;
        }
        status = add_to_index(plan->index, append, err);
        plan->parts[plan->part_count++] = (struct iovec){(void *)append->frames, append->size};
        plan->size += append->size;
    }
    return status;
}

/* Sets the stamp of the file with the records in it. */
static rec_status store(int fd, const struct facts *facts, const struct plan *plan,
                        struct stamp *stamp, rec_error *err)
{
    rec_file *file = NULL;
    rec_status status = rec_file_from_fd(fd, &file, err);
    if (status == REC_OK)
        status = rec_commit(file, facts->stamp.size, plan->parts, plan->part_count, err);
    rec_file_close(file, NULL);
    if (status != REC_OK)
        return status;
    struct stat about;
    if (fstat(fd, &about) != 0 || about.st_nlink == 0 ||
        (uint64_t)about.st_size != facts->stamp.size + plan->size)
        return rec_fail(err, REC_OUTCOME_UNKNOWN, REC_NO_OFFSET,
                        "another program changed or deleted the file during the append");
    *stamp = stamp_of(&about);
    return REC_OK;
}

static rec_status write_group(struct shard *shard, int fd, const struct facts *facts,
                              struct list *group, rec_error *err)
{
    struct plan plan = {0};
    rec_status status = make_plan(facts, group, &plan, err);
    if (status == REC_OK && plan.part_count && !examine_begin_write_blocking(shard, facts))
        status = rec_fail(err, REC_CONFLICT, REC_NO_OFFSET, "another program is changing the file");
    if (status == REC_OK && plan.part_count) {
        struct stamp stamp = {0};
        struct usage usage = {.appends = plan.part_count,
                              .records_appended =
                                  rec_index_count(plan.index) - rec_index_count(facts->index)};
        status = store(fd, facts, &plan, &stamp, err);
        if (status == REC_OUTCOME_UNKNOWN && err->sys_errno)
            shard->unsynced_generation = facts->generation;
        examine_end_write_blocking(shard, status == REC_OK ? plan.index : NULL, stamp,
                                   facts->codec);
        if (status == REC_OK) {
            plan.index = NULL;
            shard_add_usage(shard, &usage);
            watches_poke();
        }
    }
    rec_index_free(plan.index);
    free(plan.parts);
    return status;
}

bool commit_group_blocking(struct shard *shard, const char *name, struct list *group)
{
    MAY_BLOCK();
    rec_error error;
    struct facts facts = {0};
    int fd = -1;
    bool is_ready = true;
    rec_status status = examine_blocking(shard, &error);
    if (status == REC_OK) {
        shard_copy_facts(shard, &facts);
        /* What is no record file is not even opened for writing. */
        if (facts.end.status == REC_NOT_RECORD_FILE) {
            error = facts.end;
            status = error.status;
        }
    }
    if (status == REC_OK)
        status = claim_open_blocking(shard, name, &fd, &error);
    if (status == REC_OK)
        is_ready = facts_reach(&facts, GOAL_APPENDABLE);
    if (status == REC_OK && is_ready)
        status = check_file(shard, name, &facts, &error);
    if (status == REC_OK && is_ready && shard->named_generation != facts.generation)
        status = root_sync_name_blocking(shard->fd, &error);
    if (status == REC_OK && is_ready) {
        shard->named_generation = facts.generation;
        status = write_group(shard, fd, &facts, group, &error);
    }
    if (status != REC_OK)
        commit_fail_group(group, &error);
    if (fd >= 0)
        close(fd);
    facts_fini(&facts);
    return is_ready;
}
