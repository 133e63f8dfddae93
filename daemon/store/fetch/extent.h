/* extent.h: a piece of a file to copy, and the checks on the copy. */
#ifndef DAEMON_EXTENT_H
#define DAEMON_EXTENT_H

#include "daemon/store/view.h"

enum extent_kind {
    EXTENT_FRAME,  /* exactly one frame */
    EXTENT_FRAMES, /* as many sound frames as there are, up to `count`; at least one */
    EXTENT_BYTES   /* stored bytes, unchecked and not inflated */
};

struct extent {
    struct view *view;
    struct usage *usage; /* where to count it */
    uint64_t offset;
    uint64_t size;   /* EXTENT_FRAMES: afterwards, that of the sound frames */
    uint64_t number; /* of its first record; REC_NO_OFFSET ahead of the index */
    uint8_t *into;
    uint32_t count; /* EXTENT_FRAMES: afterwards, the number of sound frames */
    uint8_t kind;
    uint8_t status; /* afterwards, a rec_status */
};

static inline bool extent_is_inflated(const struct extent *extent)
{
    return extent->view->unpacked && extent->kind != EXTENT_BYTES;
}

/* Sets the status, now that `got` bytes have been copied. */
rec_status extent_verify(struct extent *extent, uint64_t got, rec_error *err);
/* Whether those bytes would give all that was asked. It changes nothing. */
bool extent_is_whole(const struct extent *extent, uint64_t got);
/* Reads the extent from `fd`, which holds its bytes as they are. Returns how many it got. */
rec_status extent_read_blocking(const struct extent *extent, int fd, uint64_t *got, rec_error *err);

#endif
