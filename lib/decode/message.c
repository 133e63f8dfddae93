/* message.c: unpacks untrusted bytes into protobuf-c's structures. */
#include "lib/decode/message.h"

#include "lib/decode/field.h"
#include "lib/decode/map.h"
#include "lib/pb.h"
#include "lib/utf8.h"

/* NOLINTBEGIN(misc-no-recursion): MESSAGE_MAX_DEPTH bounds it. */

struct unpacker {
    const ProtobufCMessageDescriptor *root;
    struct arena *arena;
    rec_error *err;
    bool lossless; /* refuse what the message would not show */
    bool refused;  /* the failure is that the bytes are of another type */
};

rec_status message_too_deep(rec_error *err)
{
    return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                    "The payload nests messages more than %d deep, which is the limit",
                    MESSAGE_MAX_DEPTH);
}

static rec_status refuse(struct unpacker *unpacker, const char *part, const char *fault)
{
    unpacker->refused = true;
    /* Nobody reads why a guess failed. */
    if (!unpacker->lossless)
        rec_fail(unpacker->err, REC_BAD_REQUEST, REC_NO_OFFSET,
                 "The payload is not a valid %s: its %s %s", unpacker->root->short_name, part,
                 fault);
    return REC_BAD_REQUEST;
}

static rec_status refuse_loss(struct unpacker *unpacker)
{
    return refuse(unpacker, "fields", "would not all be shown");
}

static void *member(ProtobufCMessage *message, unsigned offset)
{
    return (char *)message + offset;
}

static ProtobufCMessage *new_message(struct unpacker *unpacker,
                                     const ProtobufCMessageDescriptor *descriptor)
{
    ProtobufCMessage *message =
        arena_alloc(unpacker->arena, 1, descriptor->sizeof_message, unpacker->err);
    if (message)
        protobuf_c_message_init(descriptor, message);
    return message;
}

/* Adds `more` > 0 zeroed values to a repeated field. An array's capacity is stored before it. */
static void *extend(struct unpacker *unpacker, ProtobufCMessage *message,
                    const ProtobufCFieldDescriptor *field, size_t more)
{
    size_t *count = member(message, field->quantifier_offset);
    void **array = member(message, field->offset);
    size_t size = field_size(field);
    size_t capacity = *array ? (size_t)((uint64_t *)*array)[-1] : 0;
    if (more > capacity - *count) {
        capacity = *count + more > 2 * capacity ? *count + more : 2 * capacity;
        size_t header_items = size < sizeof(uint64_t) ? 2 : 1;
        uint64_t *grown =
            arena_alloc(unpacker->arena, capacity + header_items, size, unpacker->err);
        if (!grown)
            return NULL;
        grown[0] = capacity;
        if (*array)
            memcpy(grown + 1, *array, *count * size);
        *array = grown + 1;
    }
    *count += more;
    return (char *)*array + (*count - more) * size;
}

static enum pb_wire wire_of(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_SFIXED32:
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_FLOAT:
        return PB_FIXED32;
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return PB_FIXED64;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return PB_BYTES;
    default:
        return PB_VARINT;
    }
}

static rec_status store_number(struct unpacker *unpacker, const ProtobufCFieldDescriptor *field,
                               uint64_t number, void *into)
{
    uint64_t stored = number;
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        stored = number != 0;
    else if (field->type == PROTOBUF_C_TYPE_SINT32)
        stored = (uint32_t)number >> 1 ^ -(number & 1);
    else if (field->type == PROTOBUF_C_TYPE_SINT64)
        stored = number >> 1 ^ -(number & 1);
    if (field_size(field) == sizeof stored) {
        memcpy(into, &stored, sizeof stored);
        return REC_OK;
    }
    uint32_t narrow = (uint32_t)stored;
    memcpy(into, &narrow, sizeof narrow);
    bool kept = number == narrow || number == (uint64_t)(int64_t)(int32_t)narrow;
    return kept || !unpacker->lossless ? REC_OK : refuse_loss(unpacker);
}

static rec_status unpack_packed(struct unpacker *unpacker, ProtobufCMessage *message,
                                const ProtobufCFieldDescriptor *field, struct pb_span span)
{
    if (pb_size(span) == 0)
        return REC_OK;
    bool varints = wire_of(field) == PB_VARINT;
    size_t size = field_size(field);
    if (varints ? span.end[-1] >= 0x80 : pb_size(span) % size != 0)
        return refuse(unpacker, field->name, "ends inside a number");
    size_t count = varints ? 0 : pb_size(span) / size;
    for (const uint8_t *at = span.at; varints && at < span.end; at++)
        count += *at < 0x80;
    char *into = extend(unpacker, message, field, count);
    if (!into)
        return unpacker->arena->status;
    rec_status status = REC_OK;
    for (size_t i = 0; i < count && status == REC_OK; i++) {
        uint64_t number;
        if (!varints)
            number = size == 8 ? get_le64(span.at + i * 8) : get_le32(span.at + i * 4);
        else if (!pb_varint(&span, &number))
            return refuse(unpacker, field->name, "has a number of over 64 bits");
        status = store_number(unpacker, field, number, into + i * size);
    }
    return status;
}

static rec_status store_string(struct unpacker *unpacker, const ProtobufCFieldDescriptor *field,
                               struct pb_span span, char **into)
{
    size_t nuls = 0;
    for (const uint8_t *at = span.at; at < span.end;) {
        uint32_t point;
        size_t length = utf8_next(at, (size_t)(span.end - at), &point);
        if (length == 0)
            return refuse(unpacker, field->name, "is not UTF-8");
        nuls += point == 0;
        at += length;
    }
    char *text = arena_alloc(unpacker->arena, pb_size(span) + nuls + 1, 1, unpacker->err);
    if (!text)
        return unpacker->arena->status;
    *into = text;
    for (const uint8_t *at = span.at; at < span.end; at++) {
        if (*at == 0)
            text = stpcpy(text, UTF8_NUL);
        else
            *text++ = (char)*at;
    }
    return REC_OK;
}

static rec_status merge(struct unpacker *unpacker, ProtobufCMessage *message, struct pb_span span,
                        unsigned depth);

static rec_status store(struct unpacker *unpacker, const ProtobufCFieldDescriptor *field,
                        const struct pb_field *found, void *into, unsigned depth)
{
    ProtobufCMessage **child = into;
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return store_string(unpacker, field, found->bytes, into);
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)into =
            (ProtobufCBinaryData){pb_size(found->bytes), (uint8_t *)found->bytes.at};
        return REC_OK;
    case PROTOBUF_C_TYPE_MESSAGE:
        if (!*child)
            *child = new_message(unpacker, field->descriptor);
        return *child ? merge(unpacker, *child, found->bytes, depth + 1) : unpacker->arena->status;
    default:
        return store_number(unpacker, field, found->value, into);
    }
}

/* Marks a singular field as set. Returns whether that replaces an earlier value. */
static bool claim(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, bool seen)
{
    bool replaces = field->type != PROTOBUF_C_TYPE_MESSAGE && (seen || field_count(message, field));
    uint32_t *quantifier = member(message, field->quantifier_offset);
    if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)) {
        if (field->quantifier_offset != 0)
            *quantifier = true;
    } else if (*quantifier != field->id) {
        replaces = *quantifier != 0;
        *quantifier = field->id;
        memset(member(message, field->offset), 0, field_size(field));
    }
    return replaces;
}

static rec_status skip_unknown(struct unpacker *unpacker, const ProtobufCMessage *message,
                               struct pb_span *span, struct pb_field *found)
{
    if (unpacker->lossless)
        return refuse_loss(unpacker);
    if (!pb_finish_group(span, found))
        return refuse(unpacker, message->descriptor->short_name, "has a malformed group");
    return REC_OK;
}

static rec_status merge(struct unpacker *unpacker, ProtobufCMessage *message, struct pb_span span,
                        unsigned depth)
{
    if (depth > MESSAGE_MAX_DEPTH)
        return message_too_deep(unpacker->err);
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    uint64_t seen = 0;
    rec_status status = REC_OK;
    while (status == REC_OK && pb_size(span) > 0) {
        struct pb_field found;
        if (!pb_next(&span, &found))
            return refuse(unpacker, descriptor->short_name, "has a cut or malformed field");
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(descriptor, found.number);
        bool repeated = field && field->label == PROTOBUF_C_LABEL_REPEATED;
        if (!field || found.wire != wire_of(field)) {
            status = repeated && found.wire == PB_BYTES
                         ? unpack_packed(unpacker, message, field, found.bytes)
                         : skip_unknown(unpacker, message, &span, &found);
        } else if (repeated) {
            void *into = extend(unpacker, message, field, 1);
            status = into ? store(unpacker, field, &found, into, depth) : unpacker->arena->status;
        } else {
            uint64_t bit = UINT64_C(1) << (field - descriptor->fields) % 64;
            if (claim(message, field, seen & bit) && unpacker->lossless)
                return refuse_loss(unpacker);
            seen |= bit;
            status = store(unpacker, field, &found, member(message, field->offset), depth);
        }
    }
    return status;
}

/* ---- Maps are settled at the end, since a later part of the input may add to them ---- */

/* Gives a map's entry the key and value that the input left out. */
static rec_status complete_entry(struct unpacker *unpacker, ProtobufCMessage *entry)
{
    for (unsigned i = 0; i < 2; i++) {
        const ProtobufCFieldDescriptor *field = &entry->descriptor->fields[i];
        void **pointer = member(entry, field->offset);
        if (field->type == PROTOBUF_C_TYPE_STRING && !*pointer)
            *pointer = (void *)protobuf_c_empty_string;
        if (field->type != PROTOBUF_C_TYPE_MESSAGE || *pointer)
            continue;
        /* Writers store even an empty value, so this is some other message that nests alike. */
        if (unpacker->lossless)
            return refuse_loss(unpacker);
        *pointer = new_message(unpacker, field->descriptor);
        if (!*pointer)
            return unpacker->arena->status;
    }
    return REC_OK;
}

static rec_status settle_map(struct unpacker *unpacker, ProtobufCMessage **map, size_t *count)
{
    size_t stored = *count;
    rec_status status = REC_OK;
    for (size_t i = 0; i < stored && status == REC_OK; i++)
        status = complete_entry(unpacker, map[i]);
    if (status == REC_OK)
        status = map_sort(map, count, unpacker->arena, unpacker->err);
    return *count < stored && unpacker->lossless ? refuse_loss(unpacker) : status;
}

static rec_status settle(struct unpacker *unpacker, ProtobufCMessage *message)
{
    rec_status status = REC_OK;
    for (unsigned i = 0; i < message->descriptor->n_fields && status == REC_OK; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE || field_count(message, field) == 0)
            continue;
        ProtobufCMessage **children = (ProtobufCMessage **)field_value(message, field, 0);
        if (field_is_map(field))
            status = settle_map(unpacker, children, member(message, field->quantifier_offset));
        for (size_t k = 0; k < field_count(message, field) && status == REC_OK; k++)
            status = settle(unpacker, children[k]);
    }
    return status;
}

/* NOLINTEND(misc-no-recursion) */

static rec_status unpack(struct unpacker *unpacker, const void *bytes, size_t size,
                         ProtobufCMessage **result)
{
    ProtobufCMessage *message = new_message(unpacker, unpacker->root);
    if (!message)
        return unpacker->arena->status;
    rec_status status = merge(unpacker, message, pb_span_of(bytes, size), 0);
    if (status == REC_OK)
        status = settle(unpacker, message);
    if (status == REC_OK)
        *result = message;
    return status;
}

rec_status message_unpack(const ProtobufCMessageDescriptor *descriptor, const void *bytes,
                          size_t size, struct arena *arena, ProtobufCMessage **message,
                          rec_error *err)
{
    struct unpacker unpacker = {.root = descriptor, .arena = arena, .err = err};
    return unpack(&unpacker, bytes, size, message);
}

rec_status message_try_unpack(const ProtobufCMessageDescriptor *descriptor, const void *bytes,
                              size_t size, struct arena *arena, ProtobufCMessage **message,
                              rec_error *err)
{
    struct unpacker unpacker = {.root = descriptor, .arena = arena, .err = err, .lossless = true};
    *message = NULL;
    rec_status status = unpack(&unpacker, bytes, size, message);
    return unpacker.refused ? REC_OK : status;
}
