/* field.h: reaches the fields of any protobuf-c message through its descriptor. */
#ifndef DECODE_FIELD_H
#define DECODE_FIELD_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* Of one value in memory. */
size_t field_size(const ProtobufCFieldDescriptor *field);
/* A map is a repeated field of entries, whose fields[0] is the key and fields[1] the value. */
bool field_is_map(const ProtobufCFieldDescriptor *field);
/* How many values a field has. A singular one has none if it would be left out on the wire. */
size_t field_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);
/* Where value number `index` is: so a `char **` for a string, and likewise for a message. */
const void *field_value(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                        size_t index);
/* A value of an integer, enum or bool field. Only uint64 and fixed64 need a cast to unsigned. */
int64_t field_integer(const ProtobufCFieldDescriptor *field, const void *value);

static inline bool field_is_uint64(const ProtobufCFieldDescriptor *field)
{
    return field->type == PROTOBUF_C_TYPE_UINT64 || field->type == PROTOBUF_C_TYPE_FIXED64;
}

#endif
