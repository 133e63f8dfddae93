/* values.c: decodes the lists of a Feature, packed or not. */
#include "lib/columns/values.h"

#include "lib/columns/fields.h"

#include <stdlib.h>

/* How far ahead of the need the guess of a column's size may go. */
#define MAX_GUESSED_VALUES ((size_t)1 << 20)

static const size_t value_sizes[] = {[REC_KIND_BYTES] = sizeof(rec_bytes),
                                     [REC_KIND_FLOAT] = sizeof(float),
                                     [REC_KIND_INT64] = sizeof(int64_t)};

static bool grow(struct values *values, size_t more)
{
    size_t guess = more * (values->features_left + 1);
    if (guess > MAX_GUESSED_VALUES)
        guess = MAX_GUESSED_VALUES;
    size_t capacity = values->count + more + (guess > values->count ? guess : values->count);
    void *data = reallocarray(values->data, capacity, value_sizes[values->kind]);
    if (!data)
        return false;
    values->data = data;
    values->capacity = capacity;
    return true;
}

static inline bool reserve(struct values *values, size_t more)
{
    return more <= values->capacity - values->count || grow(values, more);
}

static rec_status add_bytes(struct values *values, const struct pb_field *field)
{
    if (field->wire != PB_BYTES)
        return REC_BAD_REQUEST;
    if (!reserve(values, 1))
        return REC_BUSY;
    ((rec_bytes *)values->data)[values->count++] =
        (rec_bytes){field->bytes.at, pb_size(field->bytes)};
    return REC_OK;
}

static rec_status add_floats(struct values *values, const struct pb_field *field)
{
    uint8_t single[sizeof(float)];
    struct pb_span packed = field->bytes;
    if (field->wire == PB_FIXED32) {
        put_le32(single, (uint32_t)field->value);
        packed = (struct pb_span){single, single + sizeof single};
    } else if (field->wire != PB_BYTES || pb_size(packed) % sizeof(float)) {
        return REC_BAD_REQUEST;
    }
    size_t count = pb_size(packed) / sizeof(float);
    if (count == 0)
        return REC_OK;
    if (!reserve(values, count))
        return REC_BUSY;
    uint32_t *to = (uint32_t *)values->data + values->count;
    memcpy(to, packed.at, count * sizeof *to);
    for (size_t i = 0; BYTE_ORDER != LITTLE_ENDIAN && i < count; i++)
        to[i] = le32toh(to[i]);
    values->count += count;
    return REC_OK;
}

/* Counts the last bytes of varints. */
static size_t count_varints(struct pb_span packed)
{
    size_t count = 0;
    for (; pb_size(packed) >= 8; packed.at += 8) {
        uint64_t ends = ~get_le64(packed.at) >> 7 & 0x0101010101010101;
        count += ends * 0x0101010101010101 >> 56;
    }
    for (; packed.at < packed.end; packed.at++)
        count += *packed.at < 0x80;
    return count;
}

/* Takes a varint of up to 8 bytes without a branch for each, since their lengths vary at random. */
static inline bool take_short_varint(struct pb_span *packed, uint64_t *value)
{
    if (pb_size(*packed) < 8)
        return false;
    uint64_t word = get_le64(packed->at);
    uint64_t ends = ~word & 0x8080808080808080;
    if (!ends)
        return false;
    packed->at += (unsigned)__builtin_ctzll(ends) / 8 + 1;
    word &= ends ^ (ends - 1);
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    *value = (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
    return true;
}

static rec_status add_integers(struct values *values, const struct pb_field *field)
{
    if (field->wire != PB_VARINT && field->wire != PB_BYTES)
        return REC_BAD_REQUEST;
    struct pb_span packed = field->bytes;
    size_t count = field->wire == PB_BYTES ? count_varints(packed) : 1;
    if (count == 0)
        return pb_size(packed) ? REC_BAD_REQUEST : REC_OK;
    if (!reserve(values, count))
        return REC_BUSY;
    uint64_t *to = (uint64_t *)values->data + values->count;
    values->count += count;
    if (field->wire == PB_VARINT) {
        *to = field->value;
        return REC_OK;
    }
    if (count == pb_size(packed)) {
        for (size_t i = 0; i < count; i++)
            to[i] = packed.at[i];
        return REC_OK;
    }
    for (size_t i = 0; i < count; i++) {
        if (!take_short_varint(&packed, &to[i]) && !pb_varint(&packed, &to[i]))
            return REC_BAD_REQUEST;
    }
    return packed.at == packed.end ? REC_OK : REC_BAD_REQUEST;
}

static rec_status add_list(struct values *values, struct pb_span list)
{
    bool is_malformed = false;
    for (struct pb_field field; fields_next(&list, 1, &field, &is_malformed);) {
        rec_status status = values->kind == REC_KIND_INT64   ? add_integers(values, &field)
                            : values->kind == REC_KIND_FLOAT ? add_floats(values, &field)
                                                             : add_bytes(values, &field);
        if (status != REC_OK)
            return status;
    }
    return is_malformed ? REC_BAD_REQUEST : REC_OK;
}

/* The lists of a Feature, which may come in several parts. */
struct lists {
    struct pb_span part;
    struct pb_span holder;
    uint32_t number;
};

static inline bool next_list(struct lists *lists, struct pb_field *list, bool *is_malformed)
{
    while (!fields_next_part(&lists->part, REC_KIND_INT64, list, is_malformed)) {
        do {
            if (!fields_next_part(&lists->holder, lists->number, list, is_malformed))
                return false;
        } while (list->number != lists->number);
        lists->part = list->bytes;
    }
    return true;
}

rec_status values_add(struct values *values, struct pb_span holder, uint32_t number, rec_kind *kind)
{
    struct pb_span nothing = {holder.end, holder.end};
    struct lists lists = {number ? nothing : holder, number ? holder : nothing, number};

    /* A list of another kind replaces those before it, so only the last run of one kind counts. */
    bool is_malformed = false;
    struct pb_field first = {0}, list;
    struct lists rest = lists;
    size_t run = 0;
    while (next_list(&lists, &list, &is_malformed)) {
        if (list.number != first.number) {
            first = list;
            rest = lists;
            run = 0;
        }
        run++;
    }
    *kind = (rec_kind)first.number;
    if (is_malformed)
        return REC_BAD_REQUEST;
    if (*kind == REC_KIND_NONE)
        return REC_OK;
    if (values->kind != REC_KIND_NONE && values->kind != *kind)
        return REC_CONFLICT;

    values->kind = *kind;
    rec_status status = add_list(values, first.bytes);
    while (status == REC_OK && --run > 0 && next_list(&rest, &list, &is_malformed))
        status = add_list(values, list.bytes);
    return status;
}
