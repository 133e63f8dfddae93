/* schemaless.c: reads a protobuf message of unknown type, by field number. */
#include "lib/decode/schemaless.h"

#include "lib/decode/json.h"
#include "lib/decode/message.h"
#include "lib/utf8.h"

#include <stdlib.h>

bool schemaless_is_text(struct pb_span span)
{
    /* A newline is also the tag that most messages start with. */
    if (pb_size(span) > 0 && span.at[0] < ' ' && schemaless_is_message(span))
        return false;
    while (span.at < span.end) {
        uint32_t point;
        size_t length = utf8_next(span.at, pb_size(span), &point);
        if (length == 0 || (point < ' ' && point != '\n' && point != '\r' && point != '\t'))
            return false;
        span.at += length;
    }
    return true;
}

/* Whether a number that was read was no wider than 64 bits, so that none of it is lost. */
static bool is_whole(const struct pb_field *field, const uint8_t *end)
{
    return field->wire != PB_VARINT || end[-1] <= 1 || field->value >> 63 == 0;
}

bool schemaless_is_message(struct pb_span span)
{
    struct pb_field field;
    while (span.at < span.end)
        if (!schemaless_next(&span, &field) || !is_whole(&field, span.at))
            return false;
    return true;
}

enum schemaless_kind schemaless_kind(const struct pb_field *field)
{
    switch (field->wire) {
    case PB_VARINT:
        return SCHEMALESS_VARINT;
    case PB_FIXED32:
        return SCHEMALESS_FIXED32;
    case PB_FIXED64:
        return SCHEMALESS_FIXED64;
    case PB_BYTES:
        if (schemaless_is_text(field->bytes))
            return SCHEMALESS_STRING;
        return schemaless_is_message(field->bytes) ? SCHEMALESS_MESSAGE : SCHEMALESS_BYTES;
    default:
        return SCHEMALESS_GROUP;
    }
}

/* NOLINTBEGIN(misc-no-recursion): MESSAGE_MAX_DEPTH bounds it. */

static bool is_too_deep(struct pb_span message, unsigned depth)
{
    if (depth > MESSAGE_MAX_DEPTH)
        return true;
    struct pb_field field;
    while (schemaless_next(&message, &field)) {
        /* Each level takes two bytes or more. */
        if (pb_size(field.bytes) / 2 + depth < MESSAGE_MAX_DEPTH)
            continue;
        if (schemaless_kind(&field) >= SCHEMALESS_MESSAGE && is_too_deep(field.bytes, depth + 1))
            return true;
    }
    return false;
}

rec_status schemaless_check_depth(struct pb_span message, rec_error *err)
{
    return is_too_deep(message, 0) ? message_too_deep(err) : REC_OK;
}

static void print_value(struct printer *printer, const struct pb_field *field, struct arena *arena)
{
    static const char *const names[] = {"varint", "fixed32", "fixed64", "string",
                                        "bytes",  "message", "group"};
    enum schemaless_kind kind = schemaless_kind(field);
    print_text(printer, "{\"");
    print_text(printer, names[kind]);
    print_text(printer, "\":");
    if (kind >= SCHEMALESS_MESSAGE) {
        schemaless_print_json(printer, field->bytes, arena);
    } else if (kind == SCHEMALESS_STRING) {
        json_print_string(printer, field->bytes.at, pb_size(field->bytes));
    } else if (kind == SCHEMALESS_BYTES) {
        json_print_base64(printer, field->bytes.at, pb_size(field->bytes));
    } else if (kind == SCHEMALESS_FIXED32) {
        print_unsigned(printer, field->value);
    } else {
        print_char(printer, '"');
        print_unsigned(printer, field->value);
        print_char(printer, '"');
    }
    print_char(printer, '}');
}

struct place {
    uint32_t number;
    const uint8_t *at;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a->at > b->at) - (a->at < b->at);
}

/* A JSON object has each key once. Sets `sorted` only if the fields are out of order. */
static rec_status sort_fields(struct pb_span message, struct arena *arena, size_t *count,
                              struct place **sorted, rec_error *err)
{
    struct pb_field field;
    uint32_t last = 0;
    bool ordered = true;
    for (struct pb_span rest = message; schemaless_next(&rest, &field); ++*count) {
        ordered = ordered && field.number >= last;
        last = field.number;
    }
    if (ordered)
        return REC_OK;
    struct place *places = arena_alloc(arena, *count, sizeof *places, err);
    if (!places)
        return arena->status;
    const uint8_t *start = message.at;
    for (size_t i = 0; schemaless_next(&message, &field); start = message.at)
        places[i++] = (struct place){field.number, start};
    qsort(places, *count, sizeof *places, compare_places);
    *sorted = places;
    return REC_OK;
}

void schemaless_print_json(struct printer *printer, struct pb_span message, struct arena *arena)
{
    size_t count = 0;
    struct place *sorted = NULL;
    if (printer->status == REC_OK)
        printer->status = sort_fields(message, arena, &count, &sorted, printer->err);
    uint32_t last = 0;
    print_char(printer, '{');
    for (size_t i = 0; i < count && printer->status == REC_OK; i++) {
        struct pb_field field;
        if (sorted)
            message.at = sorted[i].at;
        if (!schemaless_next(&message, &field))
            break;
        if (field.number == last) {
            print_char(printer, ',');
        } else {
            print_text(printer, last == 0 ? "\"" : "],\"");
            print_unsigned(printer, field.number);
            print_text(printer, "\":[");
        }
        last = field.number;
        print_value(printer, &field, arena);
    }
    print_text(printer, last == 0 ? "}" : "]}");
}

/* NOLINTEND(misc-no-recursion) */
