#include "daemon/store/fetch/extent.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static rec_status verify_frames(struct extent *extent, uint64_t got, rec_error *err)
{
    const rec_index *index = extent->number == REC_NO_OFFSET ? NULL : extent->view->facts.index;
    uint64_t sound = 0;
    uint32_t count = 0;
    rec_status status = REC_OK;
    for (rec_record record; count < extent->count; count++) {
        status = rec_frame_parse(extent->into + sound, got - sound, extent->offset + sound, &record,
                                 err);
        if (status != REC_OK)
            break;
        uint64_t end = sound + record.size + REC_FRAME_OVERHEAD;
        if (index && extent->offset + end != rec_index_offset(index, extent->number + count + 1)) {
            status = REC_INCOMPLETE;
            break;
        }
        sound = end;
    }
    if (count == 0)
        return status;
    extent->size = sound;
    extent->count = count;
    return REC_OK;
}

rec_status extent_verify(struct extent *extent, uint64_t got, rec_error *err)
{
    rec_record record;
    rec_status status = REC_OK;
    if (extent->kind == EXTENT_FRAMES) {
        status = verify_frames(extent, got, err);
    } else if (extent->kind == EXTENT_FRAME) {
        status = rec_frame_parse(extent->into, got, extent->offset, &record, err);
        if (status == REC_OK && record.size + REC_FRAME_OVERHEAD != extent->size)
            status = REC_INCOMPLETE;
    } else if (got != extent->size) {
        status = REC_INCOMPLETE;
    }
    if (status != REC_OK && status != REC_DATA_LOSS)
        status = rec_fail(err, REC_DATA_LOSS, extent->offset,
                          "Data loss: the bytes at offset %" PRIu64
                          " are no longer those that were indexed",
                          extent->offset);
    extent->status = status;
    return status;
}

bool extent_is_whole(const struct extent *extent, uint64_t got)
{
    struct extent trial = *extent;
    return extent_verify(&trial, got, NULL) == REC_OK && trial.count == extent->count;
}

rec_status extent_read_blocking(const struct extent *extent, int fd, uint64_t *got, rec_error *err)
{
    for (*got = 0; *got < extent->size;) {
        uint64_t at = extent->offset + *got;
        ssize_t more = pread(fd, extent->into + *got, extent->size - *got, (off_t)at);
        if (more == 0)
            break;
        if (more < 0 && errno != EINTR)
            return rec_fail_errno(err, errno, extent->offset, "cannot read at offset %" PRIu64, at);
        *got += more > 0 ? (uint64_t)more : 0;
    }
    return REC_OK;
}
