/* request.h: what both transports hand to the service layer, and what they get back. */
#ifndef DAEMON_REQUEST_H
#define DAEMON_REQUEST_H

#include "daemon/base/buf.h"
#include "daemon/base/pool.h"
#include "daemon/service/access.h"
#include "daemon/service/target.h"
#include "daemon/store/listing.h"
#include "daemon/store/progress.h"
#include "daemon/store/watch.h"
#include "daemon/store/write/change.h"

enum op {
    OP_READ,
    OP_BATCH,
    OP_APPEND,
    OP_PUBLISH,
    OP_DISCARD,
    OP_INFO,
    OP_FILES,
    OP_DOWNLOAD,
    OP_TRACE,
    OP_PROGRESS,
    OP_COUNT
};

/* Where a record is. */
struct position {
    int64_t value;
    bool is_offset;
};

/* Consecutive records. */
struct span {
    uint64_t generation;
    uint64_t offset;
    uint64_t next_offset;
    uint64_t index; /* REC_NO_OFFSET if not known */
    uint32_t count;
};

struct item {
    struct position position;
    uint16_t target;
    uint8_t status;  /* afterwards */
    uint64_t offset; /* afterwards; REC_NO_OFFSET if not known */
};

/* In each of these, the first group of fields is input and the second is output. */

struct read_request {
    struct position position;
    uint64_t count;
    uint64_t wait_ms;

    struct span span;              /* its frames are in `data` */
    const struct view *first_view; /* where the first record is */

    struct follower follower;
    bool is_parked;
    bool must_index;        /* reading ahead of the index has failed */
    uint64_t ahead_size;    /* of the first frame, when reading ahead of the index */
    uint64_t ahead_content; /* where that size was found */
};

struct batch_request {
    struct buf item_memory;
    struct item *items; /* see request_add_items() */
    size_t item_count;

    /* The frames of the sound items are in `data`. If any item failed, `error` describes it. */
    size_t first_failed; /* item_count if none did */
};

/* An append, a publish or a discard. */
struct write_request {
    /* `data` holds frames; or, if not is_framed, room for a header and then one payload. */
    bool is_framed;
    bool is_staged;
    uint64_t expect_offset; /* or REC_NO_OFFSET */
    char *producer;         /* owned, or NULL */
    uint64_t sequence;
    char *to; /* owned: the final name, for a publish */

    struct span span; /* of an append */
    struct change change;

    char *staged_name;
};

/* Stored bytes, in `data`. The file's size is in the target's view. */
struct download_request {
    uint64_t file_offset;
    uint64_t max_size;
};

struct files_request {
    char *prefix; /* both owned, and may be NULL */
    char *after;
    uint64_t limit;
    bool of_staged;

    struct listing listing;
};

struct request {
    enum op op;
    enum access access;
    /* Called if service_submit() returned false: once, later, on the same loop. */
    void (*done)(struct request *request);
    struct target *targets;
    size_t target_count;
    struct buf data;
    union {
        struct read_request read;
        struct batch_request batch;
        struct write_request write;
        struct download_request download;
        struct files_request files;
        struct trace_report *trace; /* output */
        struct progress progress;   /* output */
    };

    uint64_t weight; /* once it is submitted: about how much memory it will hold */
    rec_status status;
    rec_error error;
    const char *error_file; /* if it is not simply the one target */

    /* The service's own. */
    struct target only_target;
    struct list active;
    bool is_submitting;
    bool is_finished;
    bool is_hurried;
    uint64_t started_ns;
    struct job job;
    const struct reading_steps *steps;
    size_t opening_count;
    struct fetch fetch;
    struct extent only_extent;
    struct buf extent_memory;
    const struct view
        *suspect;         /* the plan has failed in a way that a damaged index would explain */
    uint64_t planning_ns; /* for stall_check() */
    bool has_stalled;     /* planning has had to wait for an index to be read in */
    unsigned audit_failures;
    bool is_outdated; /* what was fetched has not been confirmed */
};

#define EACH_TARGET(each, request)                                                                 \
    for (struct target * (each) = (request)->targets;                                              \
         (each) < (request)->targets + (request)->target_count; (each)++)

void request_init(struct request *request, enum op op, enum access access);
void request_fini(struct request *request);
/* Makes `count` targets, whose names the caller then sets. */
rec_status request_add_targets(struct request *request, size_t count, rec_error *err);
/* Makes room for the `count` items of a batch, which the caller then sets. */
rec_status request_add_items(struct request *request, size_t count, rec_error *err);
/* The name of the file that `error` is about, or NULL. */
const char *request_error_file(const struct request *request);

#endif
