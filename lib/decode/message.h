/*
 * message.h: unpacks untrusted bytes into protobuf-c's structures.
 *
 * protobuf_c_message_unpack() will not do for that. It recurses without a limit, cuts strings at a
 * NUL and does not check them, and merges a message that comes twice in quadratic time and with
 * other results than protobuf's. This takes linear time and memory, and follows protobuf's rules.
 *
 * - The message lives in the arena, but its `bytes` fields point into the input.
 * - Strings are valid UTF-8, except that U+0000 is UTF8_NUL, so that none is cut short.
 * - A map is sorted by key (strings as by strcmp), has each key once, and has no NULL value.
 * - Unknown fields are passed over, so a schema may leave out what it does not need.
 */
#ifndef DECODE_MESSAGE_H
#define DECODE_MESSAGE_H

#include "lib/decode/arena.h"

#include <protobuf-c/protobuf-c.h>

/* As in protobuf. */
#define MESSAGE_MAX_DEPTH 100

/*
 * Fails with REC_BAD_REQUEST if the bytes are not such a message, REC_TOO_LARGE if they nest too
 * deeply, or as the arena does.
 */
rec_status message_unpack(const ProtobufCMessageDescriptor *descriptor, const void *bytes,
                          size_t size, struct arena *arena, ProtobufCMessage **message,
                          rec_error *err);
/*
 * For guessing a type: sets *message to NULL, and succeeds, if the bytes are not such a message or
 * it would not show all of them, because a field is unknown or a later one replaces it.
 */
rec_status message_try_unpack(const ProtobufCMessageDescriptor *descriptor, const void *bytes,
                              size_t size, struct arena *arena, ProtobufCMessage **message,
                              rec_error *err);
/* Reports nesting beyond MESSAGE_MAX_DEPTH. */
rec_status message_too_deep(rec_error *err);

#endif
