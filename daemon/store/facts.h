/* facts.h: what is known about a file at one moment. */
#ifndef DAEMON_FACTS_H
#define DAEMON_FACTS_H

#include <sys/stat.h>

#include "record.h"

/* Differs after any change to a file, and after it is renamed or unlinked. */
struct stamp {
    uint64_t size;
    int64_t modified_ns;
    int64_t changed_ns;
};

struct facts {
    rec_index *index;
    uint64_t content_id; /* random; changes when the index has to start over, and names the cache */
    uint64_t damage_offset; /* the first record seen with a bad payload, or REC_NO_OFFSET */
    uint64_t serial;        /* rises whenever anything here changes */
    uint64_t generation;    /* not to be relied on while `doubtful` */
    struct stamp stamp;     /* no byte past stamp.size is ever read */
    uint32_t sample;        /* a checksum of some of the bytes below stamp.size */
    rec_codec codec;
    bool is_record_file; /* if not, `end` says why */
    bool doubtful;       /* rewritten, perhaps with the same records: a rescan will tell */
    bool is_unconfirmed; /* others have made it grow, and only the sample says that that was all */
    bool indexed;        /* the index reaches the clean end or the first break, and `end` is set */
    uint64_t scanned_size; /* about how many stored bytes the index covers */
    uint64_t verified_end; /* payloads before this offset have been checked */
    rec_error end;         /* what a read finds after the last record */
};

/* How far the index must reach, unless the file ends first. A zeroed goal needs no index. */
struct goal {
    uint64_t records;
    uint64_t end_offset;
    bool verified; /* with all payloads checked */
};

#define GOAL_WHOLE_FILE ((struct goal){.records = UINT64_MAX})

struct stamp stamp_of(const struct stat *about);
bool stamp_equal(struct stamp a, struct stamp b);

/* `to` holds nothing yet. */
void facts_copy(struct facts *to, const struct facts *from);
void facts_fini(struct facts *facts);
bool facts_reach(const struct facts *facts, struct goal goal);
/* REC_OK, REC_INCOMPLETE or REC_DATA_LOSS, as far as is known; `err` says where. */
rec_status facts_state(const struct facts *facts, rec_error *err);

#endif
