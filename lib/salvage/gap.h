/* gap.h: decides how far a damaged range reaches. Not installed. */
#ifndef RECORD_SALVAGE_GAP_H
#define RECORD_SALVAGE_GAP_H

#include "salvage/view.h"

struct gap {
    rec_damage_kind kind;
    const char *detail;
    uint64_t end;
    uint64_t nested;    /* sound records within it */
    bool is_one_record; /* so later records keep their numbers */
};

/* `offset` is before the view's end, and no sound record starts there. `max_record` is not 0. */
struct gap gap_measure(struct view *view, const rec_salvage_options *options, uint64_t offset);

#endif
