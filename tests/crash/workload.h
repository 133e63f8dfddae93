/* workload.h: what the clients of one record file will ask for, fixed in advance by a seed. */
#ifndef TESTS_WORKLOAD_H
#define TESTS_WORKLOAD_H

#include "tests/support/blob.h"

#define NO_PRODUCER (-1)
#define WORKLOAD_PRODUCERS 256

/* Each of its payloads starts with the request's number, as a u32. */
struct request {
    struct blob frames;
    uint32_t count;
    int producer;
    uint64_t sequence;
    bool expects_end; /* the end that the file has before the group */
};

enum action {
    SEND,    /* one group */
    RELEASE, /* and go on with the same journal object */
    REOPEN,  /* release, and open the journal anew */
    STEP_CLOCK
};

struct step {
    enum action action;
    size_t first; /* request */
    size_t count;
    bool repeats; /* each producer's latest request is sent once more, in the same group */
    int64_t seconds;
};

enum workload_kind {
    MIXED,         /* a few small steps of every kind */
    NO_PRODUCERS,  /* the same, so that a release removes the journal */
    LARGE_RECORDS, /* lone ones, until the allowance has run out */
    MANY_PRODUCERS /* until the journal has been rewritten for its size */
};

struct workload {
    enum workload_kind kind;
    rec_codec codec;
    uint64_t seed;
    bool starts_with_content; /* request 0 is in the file already; it is never sent */
    struct request *requests; /* the last is in no step, and is left for after a crash */
    size_t request_count;
    struct step steps[32];
    size_t step_count;
    char names[WORKLOAD_PRODUCERS][REC_MAX_PRODUCER + 1];
    uint64_t next_sequences[WORKLOAD_PRODUCERS];
};

struct workload *workload_new(enum workload_kind kind, rec_codec codec, uint64_t seed);
void workload_free(struct workload *workload);

#endif
