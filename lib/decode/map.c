/* map.c: orders the entries of an unpacked map. */
#include "lib/decode/map.h"

#include "lib/decode/field.h"

#include <stdlib.h>
#include <string.h>

struct entry {
    ProtobufCMessage *message;
    size_t position;
};

static int compare_keys(const ProtobufCMessage *left, const ProtobufCMessage *right)
{
    const ProtobufCFieldDescriptor *key = &left->descriptor->fields[0];
    const void *a = field_value(left, key, 0);
    const void *b = field_value(right, key, 0);
    if (key->type == PROTOBUF_C_TYPE_STRING)
        return strcmp(*(const char *const *)a, *(const char *const *)b);
    return (field_integer(key, a) > field_integer(key, b)) -
           (field_integer(key, a) < field_integer(key, b));
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = compare_keys(a->message, b->message);
    return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

rec_status map_sort(ProtobufCMessage **map, size_t *count, struct arena *arena, rec_error *err)
{
    struct entry *entries = arena_alloc(arena, *count, sizeof *entries, err);
    if (!entries)
        return arena->status;
    for (size_t i = 0; i < *count; i++)
        entries[i] = (struct entry){map[i], i};
    qsort(entries, *count, sizeof *entries, compare_entries);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (i + 1 == *count || compare_keys(entries[i].message, entries[i + 1].message) != 0)
            map[kept++] = entries[i].message;
    *count = kept;
    return REC_OK;
}
