#include "journal/producers.h"

#include <stdlib.h>
#include <string.h>

void producers_fini(struct producers *producers)
{
    for (size_t i = 0; i < producers->count; i++)
        free(producers->all[i]);
    free(producers->all);
    *producers = (struct producers){0};
}

/* Where `name` is, or would go. */
static size_t place_of(const struct producers *producers, const char *name)
{
    size_t low = 0;
    for (size_t high = producers->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(producers->all[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct producer *producers_find(const struct producers *producers, const char *name)
{
    size_t place = place_of(producers, name);
    bool is_there = place < producers->count && !strcmp(producers->all[place]->name, name);
    return is_there ? producers->all[place] : NULL;
}

struct producer *producers_add(struct producers *producers, const char *name)
{
    struct producer *producer = producers_find(producers, name);
    if (producer)
        return producer;
    if (producers->count == producers->capacity) {
        size_t capacity = producers->capacity * 2 + 8;
        struct producer **all = reallocarray(producers->all, capacity, sizeof(struct producer *));
        if (!all)
            return NULL;
        producers->all = all;
        producers->capacity = capacity;
    }
    size_t name_size = strlen(name) + 1;
    producer = calloc(1, sizeof *producer + name_size);
    if (!producer)
        return NULL;
    memcpy(producer->name, name, name_size);
    size_t place = place_of(producers, name);
    memmove(&producers->all[place + 1], &producers->all[place],
            (producers->count++ - place) * sizeof(struct producer *));
    producers->all[place] = producer;
    return producer;
}

void producers_forget_before(struct producers *producers, int64_t time)
{
    size_t kept = 0;
    for (size_t i = 0; i < producers->count; i++) {
        struct producer *producer = producers->all[i];
        if (producer->pending || (producer->next_sequence && producer->appended_at >= time))
            producers->all[kept++] = producer;
        else
            free(producer);
    }
    producers->count = kept;
}

void producer_advance(struct producer *producer, struct receipt receipt, int64_t now)
{
    producer->receipts[producer->next_sequence++ % REC_REMEMBERED_APPENDS] = receipt;
    producer->appended_at = now;
}
