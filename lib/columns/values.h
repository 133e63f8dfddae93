/* values.h: the values of a column, as they are decoded from one Feature after another. */
#ifndef COLUMNS_VALUES_H
#define COLUMNS_VALUES_H

#include "lib/columns/record_columns.h"
#include "lib/pb.h"

/* Zero it, and set the kind if it is known. Free `data`. */
struct values {
    rec_kind kind;
    void *data;
    size_t count;
    size_t capacity;
    size_t features_left; /* about how many more will come, to size `data` by */
};

/*
 * Adds the values of the Feature that is the merger of all fields numbered `number` in `holder`;
 * or with 0, of the Feature `holder`. Sets *kind to the Feature's. It fails with REC_CONFLICT if
 * that is not the column's, REC_BAD_REQUEST if the Feature is malformed, or REC_BUSY.
 */
rec_status values_add(struct values *values, struct pb_span holder, uint32_t number,
                      rec_kind *kind);

#endif
