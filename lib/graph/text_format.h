/* text_format.h: parses protobuf's text format into protobuf-c's structures, by their descriptors.
 */
#ifndef LIB_GRAPH_TEXT_FORMAT_H
#define LIB_GRAPH_TEXT_FORMAT_H

#include "lib/decode/arena.h"

#include <protobuf-c/protobuf-c.h>

#define TEXT_FORMAT_MAX_SIZE ((size_t)16 << 20)

/*
 * The message lives wholly in the arena, and its strings are as in message.h. A fault in the text
 * is REC_BAD_REQUEST, with a detail that starts "line N: ".
 */
rec_status text_format_parse(const ProtobufCMessageDescriptor *descriptor, const char *text,
                             size_t size, struct arena *arena, ProtobufCMessage **message,
                             rec_error *err);
/* The line on which a parsed message first has this field; or else on which it starts. */
size_t text_format_line(const ProtobufCMessage *message, const char *field_name);

#endif
