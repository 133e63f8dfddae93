/* segment.h: the uncompressed bytes between two breaks, as a plain file. Not installed. */
#ifndef RECORD_SALVAGE_SEGMENT_H
#define RECORD_SALVAGE_SEGMENT_H

#include "salvage/unpack.h"

/* To start, zero it and set the first three fields. */
struct segment {
    const rec_salvage_options *options;
    struct unpack *unpack;
    uint64_t rewind_budget; /* stored bytes that may still be inflated a second time */

    rec_file *file; /* `memory`, or the caller's scratch file */
    rec_file *memory;
    uint64_t size;
    rec_status stop; /* REC_OUT_OF_RANGE, REC_INCOMPLETE or REC_DATA_LOSS */
    char detail[REC_DETAIL_SIZE + 64];
    uint64_t next_file_off; /* of the member to go on with, or REC_NO_OFFSET */
};

/* Loads the first segment, without its first `skip` bytes; or the next one, with a `skip` of 0. */
rec_status segment_load(struct segment *segment, uint64_t skip, rec_error *err);
void segment_fini(struct segment *segment);

#endif
