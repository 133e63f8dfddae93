/* workload.c: makes up the requests and steps. */
#include "tests/crash/workload.h"

#include "bytes.h"
#include "tests/crash/sim_file.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_REQUESTS 8192

static struct request *add_request(struct workload *workload, uint32_t count, size_t size,
                                   int producer, uint64_t *seed)
{
    uint8_t number[4];
    put_le32(number, (uint32_t)workload->request_count);
    struct request *request = &workload->requests[workload->request_count++];
    *request = (struct request){.count = count, .producer = producer};
    if (producer != NO_PRODUCER)
        request->sequence = workload->next_sequences[producer]++;
    for (uint32_t i = 0; i < count; i++) {
        struct blob payload = {0};
        blob_add(&payload, number, sizeof number);
        /* Noise, so that a long write is long in a gzip file too. */
        for (size_t left = size / 2 + pick(seed, size / 2 + 1); left > 0; left--)
            blob_add(&payload, &(uint8_t){(uint8_t)pick(seed, 256)}, 1);
        blob_add_record(&request->frames, payload.data, payload.size);
        blob_free(&payload);
    }
    return request;
}

/*
 * l a lone record     g a group of them     w a wide one, over several blocks
 * b a batch           B a wide one          e two that expect the same end, and a batch
 * p a producer        P several, pipelined and repeated, among others
 * L a large record    M many producers
 */
static void add_requests(struct workload *workload, char letter, uint64_t *seed)
{
    switch (letter) {
    case 'g':
        for (size_t left = 2 + pick(seed, 3); left > 0; left--)
            add_request(workload, 1, 400, NO_PRODUCER, seed);
        break;
    case 'e':
        add_request(workload, 1, 60, NO_PRODUCER, seed)->expects_end = true;
        add_request(workload, 2, 60, NO_PRODUCER, seed)->expects_end = true;
        add_request(workload, 2, 60, NO_PRODUCER, seed);
        break;
    case 'P':
        for (uint32_t i = 0; i < 5; i++)
            add_request(workload, 1 + i % 2, 200, (int)(i % 3) - 1, seed);
        break;
    case 'M':
        for (int i = 0; i < 4 * WORKLOAD_PRODUCERS; i++)
            add_request(workload, 1, 0, i % WORKLOAD_PRODUCERS, seed);
        break;
    case 'p':
        add_request(workload, 1, 100, 0, seed);
        break;
    case 'b':
    case 'B':
        add_request(workload, 4, letter == 'b' ? 200 : 2800, NO_PRODUCER, seed);
        break;
    case 'w':
    case 'L':
        add_request(workload, 1, letter == 'w' ? 11000 : 400000, NO_PRODUCER, seed);
        break;
    default:
        add_request(workload, 1, pick(seed, 2) ? 8 : 600, NO_PRODUCER, seed);
    }
}

/* r releases, o reopens, + and - step the clock, and other letters send. */
static void add_step(struct workload *workload, char letter, uint64_t *seed)
{
    struct step step = {.first = workload->request_count, .repeats = letter == 'P'};
    if (letter == 'r' || letter == 'o') {
        step.action = letter == 'r' ? RELEASE : REOPEN;
    } else if (letter == '+' || letter == '-') {
        step.action = STEP_CLOCK;
        step.seconds = letter == '+' ? 1000 : -1000;
    } else {
        add_requests(workload, letter, seed);
    }
    step.count = workload->request_count - step.first;
    workload->steps[workload->step_count++] = step;
}

/* Shuffles runs of steps, so that a lone record is sure to follow a synced note and a clock step.
 */
static void add_shuffled(struct workload *workload, const char **runs, size_t count, uint64_t *seed)
{
    for (; count > 0; count--) {
        size_t chosen = pick(seed, count);
        for (const char *letter = runs[chosen]; *letter; letter++)
            add_step(workload, *letter, seed);
        runs[chosen] = runs[count - 1];
    }
}

struct workload *workload_new(enum workload_kind kind, rec_codec codec, uint64_t seed)
{
    struct workload *workload = calloc(1, sizeof *workload);
    struct request *requests = calloc(MOST_REQUESTS, sizeof *requests);
    if (!workload || !requests)
        abort();
    *workload = (struct workload){.kind = kind, .codec = codec, .seed = seed, .requests = requests};
    workload->starts_with_content = seed % 2;
    /* Long names fill a journal soonest. */
    for (int i = 0; i < WORKLOAD_PRODUCERS; i++)
        snprintf(workload->names[i], sizeof workload->names[i], "%-*d",
                 kind == MANY_PRODUCERS ? REC_MAX_PRODUCER : 1, i);

    add_request(workload, 2, 300, NO_PRODUCER, &seed);
    const char *runs[][5] = {
        [MIXED] = {"Pg+l", "pr", "B", "eo", "Pl"},
        [NO_PRODUCERS] = {"lgw", "bl-g", "r", "e", "lo"},
        [LARGE_RECORDS] = {"lLLLLLl", "", "", "", ""},
        [MANY_PRODUCERS] = {"lMMMMMMMlp", "", "", "", ""},
    };
    add_shuffled(workload, runs[kind], sizeof runs[kind] / sizeof *runs[kind], &seed);
    add_request(workload, 1, 40, NO_PRODUCER, &seed);
    return workload;
}

void workload_free(struct workload *workload)
{
    for (size_t i = 0; i < workload->request_count; i++)
        blob_free(&workload->requests[i].frames);
    free(workload->requests);
    free(workload);
}
