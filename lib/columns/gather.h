/* gather.h: finds each record's entry for each feature. */
#ifndef COLUMNS_GATHER_H
#define COLUMNS_GATHER_H

#include "lib/columns/record_columns.h"
#include "lib/pb.h"

struct gathered {
    rec_column_key key;
    struct gathered *next;     /* in the order of the columns */
    struct gathered *follower; /* the one that last came next in a record */
    bool is_passed_over;       /* if so, it has no entries */
    struct pb_span entries[];  /* a map entry for each record; `at` is NULL where it has none */
};

struct gathering {
    struct gathered *first; /* those that are not passed over */
    size_t count;

    struct gathered **last;
    void *tree; /* of all names, which it owns */
    size_t name_count;
    size_t max_count;
    size_t record_count;
    struct gathered *leader; /* the one that last came first in a record */
};

/* Takes what rec_columns_decode() takes. Call gathering_fini() even after a failure. */
rec_status gathering_init(struct gathering *gathering, const rec_bytes *payloads, size_t count,
                          const rec_column_key *wanted, size_t wanted_count, bool takes_all,
                          rec_error *err);
void gathering_fini(struct gathering *gathering);

#endif
