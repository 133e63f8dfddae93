/* fetch.h: copies records out of files and verifies the copies. */
#ifndef DAEMON_FETCH_H
#define DAEMON_FETCH_H

#include "daemon/store/view.h"

enum extent_kind {
    EXTENT_FRAME,  /* exactly one frame */
    EXTENT_FRAMES, /* as many sound frames as there are, up to `count`; at least one */
    EXTENT_BYTES   /* stored bytes, unchecked and not inflated */
};

struct extent {
    struct view *view;
    uint64_t offset;
    uint64_t size; /* EXTENT_FRAMES: afterwards, that of the sound frames */
    uint8_t *into;
    uint32_t count; /* EXTENT_FRAMES: afterwards, the number of sound frames */
    uint8_t kind;
    uint8_t status; /* afterwards, a rec_status */
};

struct fetch {
    struct extent *extents;
    size_t count;
    size_t done;         /* extents before this one are read and sound; start with 0 */
    size_t first_failed; /* after fetch_blocking(): `count` if none did */
    rec_error error;     /* of the first that failed */
};

/* On a loop: reads what is in the page cache. Returns whether that was all, and all is sound. */
bool fetch_cached(struct fetch *fetch);
/* Reads the rest. It alone reports failures, so whatever fails on a loop is read a second time. */
void fetch_blocking(struct fetch *fetch);

/* For the two halves above. */
rec_status extent_verify(struct extent *extent, uint64_t got, rec_error *err);
/* Reads through the mapping once this many in a row have found their bytes cached. */
#define FETCH_WARM_HITS 256
void fetch_note_hit(struct shard *shard, bool hit);

#endif
