/* schemaless.h: reads a protobuf message of unknown type, by field number. */
#ifndef DECODE_SCHEMALESS_H
#define DECODE_SCHEMALESS_H

#include "lib/decode/arena.h"
#include "lib/decode/printer.h"
#include "lib/pb.h"

/* What a field is taken to hold. */
enum schemaless_kind {
    SCHEMALESS_VARINT,
    SCHEMALESS_FIXED32,
    SCHEMALESS_FIXED64,
    SCHEMALESS_STRING,
    SCHEMALESS_BYTES,
    SCHEMALESS_MESSAGE,
    SCHEMALESS_GROUP
};

/* Takes the next field, a group whole. Returns false if there is none, or it is malformed. */
static inline bool schemaless_next(struct pb_span *span, struct pb_field *field)
{
    return pb_next(span, field) && pb_finish_group(span, field);
}

/* Whether the bytes read as UTF-8 text, although they might also parse as a message. */
bool schemaless_is_text(struct pb_span span);
bool schemaless_is_message(struct pb_span span);
enum schemaless_kind schemaless_kind(const struct pb_field *field);
/* Fails if a message nests too deeply. One must pass this before it is printed. */
rec_status schemaless_check_depth(struct pb_span message, rec_error *err);
/* Prints {"NUMBER": [{"KIND": VALUE}, ...], ...}. */
void schemaless_print_json(struct printer *printer, struct pb_span message, struct arena *arena);

#endif
