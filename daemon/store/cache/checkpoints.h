/* checkpoints.h: places at which inflating can resume, in the cache or else in a little memory. */
#ifndef DAEMON_CHECKPOINTS_H
#define DAEMON_CHECKPOINTS_H

#include <pthread.h>

#include "daemon/store/cache/cache.h"
#include "record.h"

struct checkpoint {
    uint64_t offset;
    uint32_t size;
    uint8_t *bytes; /* NULL if it is in the file, in the slot with its number */
};

/* One thread at a time loads, plans, adds or drops, while any number look up. */
struct checkpoints {
    struct cache_entry *entry; /* or NULL */
    bool are_in_memory;
    uint64_t spacing; /* 0 until it is planned */
    size_t reserved;  /* slots in the file */

    pthread_mutex_t lock; /* guards the rest */
    struct checkpoint *all;
    size_t count;
};

void checkpoints_init(struct checkpoints *points);
void checkpoints_load_blocking(struct checkpoints *points, uint64_t content_id);
void checkpoints_fini_blocking(struct checkpoints *points);
/* Spaces them as closely as there is room for, unless that is settled already. */
void checkpoints_plan_blocking(struct checkpoints *points, uint64_t stream_size,
                               uint64_t file_size);
/* Adds one where the inflater stands, if one is due and can be taken there. */
void checkpoints_offer_blocking(struct checkpoints *points, rec_inflater *inflater);
void checkpoints_drop_blocking(struct checkpoints *points);

/* The offset of the last one at or before `offset`; 0 if there is none. */
uint64_t checkpoints_before(struct checkpoints *points, uint64_t offset);
/* An inflater at that checkpoint. REC_STALE if the checkpoint is damaged. */
rec_status checkpoints_resume_blocking(struct checkpoints *points, uint64_t offset, rec_file *file,
                                       rec_inflater_options options, rec_inflater **inflater,
                                       rec_error *err);

#endif
