/* pb.h: steps through the fields of a protobuf message in place, without a schema. */
#ifndef LIB_PB_H
#define LIB_PB_H

#include "lib/bytes.h"

#include <stdbool.h>

/* A group has no length, so a reader that descends scans it again at each level. */
#define PB_MAX_GROUP_DEPTH 8

enum pb_wire {
    PB_VARINT = 0,
    PB_FIXED64 = 1,
    PB_BYTES = 2,
    PB_GROUP_START = 3,
    PB_GROUP_END = 4,
    PB_FIXED32 = 5
};

/* What is left of a message. */
struct pb_span {
    const uint8_t *at;
    const uint8_t *end;
};

struct pb_field {
    uint32_t number;
    enum pb_wire wire;
    uint64_t value;       /* of a number */
    struct pb_span bytes; /* of PB_BYTES */
};

/* `bytes` may be NULL if `size` is 0. */
static inline struct pb_span pb_span_of(const void *bytes, size_t size)
{
    const uint8_t *at = size > 0 ? bytes : (const void *)"";
    return (struct pb_span){at, at + size};
}

static inline size_t pb_size(struct pb_span span)
{
    return (size_t)(span.end - span.at);
}

static inline bool pb_varint(struct pb_span *span, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 70 && span->at < span->end; shift += 7) {
        uint8_t byte = *span->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Takes the next field. Returns false if there is none, or it is malformed. */
static inline bool pb_next(struct pb_span *span, struct pb_field *field)
{
    uint64_t tag;
    if (!pb_varint(span, &tag) || tag > UINT32_MAX || tag >> 3 == 0)
        return false;
    *field = (struct pb_field){.number = (uint32_t)(tag >> 3), .wire = (enum pb_wire)(tag & 7)};
    uint64_t size;
    switch (field->wire) {
    case PB_VARINT:
        return pb_varint(span, &field->value);
    case PB_BYTES:
        if (!pb_varint(span, &size) || size > pb_size(*span))
            return false;
        field->bytes = (struct pb_span){span->at, span->at + size};
        span->at += size;
        return true;
    case PB_FIXED64:
    case PB_FIXED32:
        size = field->wire == PB_FIXED64 ? 8 : 4;
        if (size > pb_size(*span))
            return false;
        field->value = size == 8 ? get_le64(span->at) : get_le32(span->at);
        span->at += size;
        return true;
    default:
        return field->wire == PB_GROUP_START || field->wire == PB_GROUP_END;
    }
}

/*
 * If `field`, just taken, starts a group, takes the rest of it, and sets field->bytes to what it
 * holds. Returns false if the group is malformed, or `field` ends one.
 */
static inline bool pb_finish_group(struct pb_span *span, struct pb_field *field)
{
    if (field->wire != PB_GROUP_START)
        return field->wire != PB_GROUP_END;
    uint32_t open[PB_MAX_GROUP_DEPTH];
    open[0] = field->number;
    field->bytes.at = span->at;
    for (size_t depth = 1; depth > 0;) {
        struct pb_field inner;
        field->bytes.end = span->at;
        if (!pb_next(span, &inner))
            return false;
        if (inner.wire == PB_GROUP_END && open[--depth] != inner.number)
            return false;
        if (inner.wire == PB_GROUP_START) {
            if (depth == PB_MAX_GROUP_DEPTH)
                return false;
            open[depth++] = inner.number;
        }
    }
    return true;
}

#endif
