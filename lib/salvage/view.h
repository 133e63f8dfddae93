/* view.h: looks for sound frames anywhere in a range of a plain file. Not installed. */
#ifndef RECORD_SALVAGE_VIEW_H
#define RECORD_SALVAGE_VIEW_H

#include "record.h"

struct view_window {
    uint8_t *bytes;
    uint64_t start;
    size_t filled;
};

/* After a failure, nothing is found or sound any more, so a caller checks only before it acts. */
struct view {
    rec_file *file;
    uint64_t start;
    uint64_t end;
    rec_error failure;

    struct view_window near; /* follows the search */
    struct view_window far;  /* for where a header says that its frame ends */
    uint64_t step;
    uint32_t *sums; /* sums[n] is the CRC of the n * step bytes at `start` */
    size_t sum_count;
    uint32_t powers[64]; /* what a CRC is multiplied by when 2^n bytes follow */
};

/* Call view_fini() even if this sets `failure`. */
void view_init(struct view *view, rec_file *file, uint64_t start, uint64_t end);
void view_fini(struct view *view);

/* The REC_HEADER_SIZE bytes at `offset`, which lie in the view. Valid until the next call. */
const uint8_t *view_head(struct view *view, uint64_t offset);
bool view_has_header(struct view *view, uint64_t offset, uint64_t *payload_size);
/* Whether a frame at `offset` with this size would end within the view. */
bool view_fits(const struct view *view, uint64_t offset, uint64_t payload_size);
/* Whether that frame's payload matches its footer. The cost does not grow with the size. */
bool view_has_payload(struct view *view, uint64_t offset, uint64_t payload_size);
bool view_has_record(struct view *view, uint64_t offset, uint64_t *payload_size);
/*
 * Moves *offset to the first sound record that starts before `limit`, or the first sound header of
 * under `trusted` payload bytes. With neither, returns false and moves it to `limit`.
 */
bool view_find(struct view *view, uint64_t *offset, uint64_t limit, uint64_t trusted,
               uint64_t *payload_size);

/* The one size below 2^32 whose header has this stored checksum. */
uint32_t view_size_for(uint32_t stored_crc);

#endif
