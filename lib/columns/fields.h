/* fields.h: steps through the known fields of the messages that make up an Example. */
#ifndef COLUMNS_FIELDS_H
#define COLUMNS_FIELDS_H

#include "lib/pb.h"

#define FIELDS_MAX_GROUP_DEPTH 100

/* Moves past the end of the group that `start` has opened. */
static inline bool fields_skip_group(struct pb_span *message, struct pb_field start)
{
    uint32_t open[FIELDS_MAX_GROUP_DEPTH] = {start.number};
    size_t depth = 1;
    for (struct pb_field field; depth > 0 && pb_next(message, &field);) {
        if (field.wire == PB_GROUP_START) {
            if (depth == FIELDS_MAX_GROUP_DEPTH)
                return false;
            open[depth++] = field.number;
        } else if (field.wire == PB_GROUP_END && open[--depth] != field.number) {
            return false;
        }
    }
    return depth == 0;
}

/* Takes the next field numbered 1 to `last`. False at the end, or after setting *is_malformed. */
static inline bool fields_next(struct pb_span *message, uint32_t last, struct pb_field *field,
                               bool *is_malformed)
{
    while (message->at < message->end) {
        bool is_sound = pb_next(message, field) && field->wire != PB_GROUP_END;
        if (is_sound && field->number <= last)
            return true;
        if (!is_sound || (field->wire == PB_GROUP_START && !fields_skip_group(message, *field))) {
            *is_malformed = true;
            return false;
        }
    }
    return false;
}

/* The same, where those fields are all messages or strings. */
static inline bool fields_next_part(struct pb_span *message, uint32_t last, struct pb_field *field,
                                    bool *is_malformed)
{
    /* Most have a tag and a length of one byte each. */
    const uint8_t *at = message->at;
    size_t left = pb_size(*message);
    if (left >= 2 && (at[0] & 7) == PB_BYTES && (at[0] >> 3) - 1U < last && at[1] < 0x80 &&
        at[1] <= left - 2) {
        message->at = at + 2 + at[1];
        *field = (struct pb_field){at[0] >> 3, PB_BYTES, 0, {at + 2, message->at}};
        return true;
    }
    if (!fields_next(message, last, field, is_malformed))
        return false;
    *is_malformed |= field->wire != PB_BYTES;
    return field->wire == PB_BYTES;
}

#endif
