/* text_value.h: turns a token into the value of a field that is not a message. */
#ifndef LIB_GRAPH_TEXT_VALUE_H
#define LIB_GRAPH_TEXT_VALUE_H

#include "lib/decode/arena.h"
#include "lib/graph/text_token.h"

#include <protobuf-c/protobuf-c.h>

/* Stores the value at `into`, and moves to the token after it. */
rec_status text_value_take(struct tokens *tokens, const ProtobufCFieldDescriptor *field,
                           struct arena *arena, void *into, rec_error *err);

#endif
