/* text_format.c: the messages and fields of protobuf's text format. */
#include "lib/graph/text_format.h"

#include "lib/decode/field.h"
#include "lib/decode/message.h"
#include "lib/graph/names.h"
#include "lib/graph/text_value.h"
#include "lib/status.h"

/* NOLINTBEGIN(misc-no-recursion): MESSAGE_MAX_DEPTH bounds it. */

struct parser {
    struct tokens tokens;
    struct arena *arena;
    rec_error *err;
    unsigned depth;
};

/* A message under construction. */
struct draft {
    ProtobufCMessage *message;
    struct named *keys; /* of its map; no schema here has two maps in one message */
};

/* Behind each message: the first line of each field, or 0, and then the message's own line. */
static uint32_t *lines_of(const ProtobufCMessage *message)
{
    return (uint32_t *)((char *)message + message->descriptor->sizeof_message);
}

size_t text_format_line(const ProtobufCMessage *message, const char *field_name)
{
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(descriptor, field_name);
    uint32_t line = field ? lines_of(message)[field - descriptor->fields] : 0;
    return line ? line : lines_of(message)[descriptor->n_fields];
}

static rec_status next(struct parser *parser)
{
    return tokens_next(&parser->tokens, parser->err);
}

static rec_status refuse(struct parser *parser, const char *wanted, const char *subject)
{
    text_fail(parser->err, parser->tokens.line, "%s needs %s here", subject, wanted);
    tokens_tell(&parser->tokens, parser->err);
    return REC_BAD_REQUEST;
}

static rec_status refuse_name(struct parser *parser, const ProtobufCMessageDescriptor *descriptor)
{
    text_fail(parser->err, parser->tokens.line, "%s has no field \"%.60s\"; it has",
              descriptor->short_name, parser->tokens.text);
    for (unsigned i = 0; i < descriptor->n_fields; i++)
        status_extend(parser->err, "%s %s", i > 0 ? "," : "", descriptor->fields[i].name);
    return REC_BAD_REQUEST;
}

/* Notes that the field comes here, unless it cannot. */
static rec_status claim(struct parser *parser, ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    uint32_t *line = &lines_of(message)[field - message->descriptor->fields];
    if (*line && field->label != PROTOBUF_C_LABEL_REPEATED)
        return text_fail(parser->err, parser->tokens.line, "%s was given already, on line %u",
                         field->name, *line);
    *line = *line ? *line : (uint32_t)parser->tokens.line;
    if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
        return REC_OK;
    uint32_t *choice = (uint32_t *)((char *)message + field->quantifier_offset);
    if (*choice)
        return text_fail(
            parser->err, *line, "%s and %s exclude each other", field->name,
            protobuf_c_message_descriptor_get_field(message->descriptor, *choice)->name);
    *choice = field->id;
    return REC_OK;
}

/* Where the field's next value goes, or NULL. An array doubles whenever it holds a power of two. */
static void *make_room(struct parser *parser, ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field)
{
    void *member = (char *)message + field->offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return member;
    char **array = member;
    size_t *count = (size_t *)((char *)message + field->quantifier_offset);
    size_t size = field_size(field);
    if ((*count & (*count - 1)) == 0) {
        char *grown = arena_alloc(parser->arena, *count ? 2 * *count : 1, size, parser->err);
        if (!grown)
            return NULL;
        *array = *count ? memcpy(grown, *array, *count * size) : grown;
    }
    return *array + (*count)++ * size;
}

static rec_status claim_key(struct parser *parser, struct draft *draft,
                            const ProtobufCMessage *entry)
{
    const ProtobufCFieldDescriptor *field = &entry->descriptor->fields[0];
    const void *value = field_value(entry, field, 0);
    struct named *key = arena_alloc(parser->arena, 1, sizeof *key, parser->err);
    if (!key)
        return parser->arena->status;
    key->name = field->type == PROTOBUF_C_TYPE_STRING ? name_of(*(const char *const *)value)
                                                      : pb_span_of(value, field_size(field));
    if (names_add(&draft->keys, key) == key)
        return REC_OK;
    return text_fail(parser->err, text_format_line(entry, "key"), "this key was given already");
}

static rec_status take_message(struct parser *parser, const ProtobufCMessageDescriptor *descriptor,
                               char closer, ProtobufCMessage **message);

static rec_status take_value(struct parser *parser, struct draft *draft,
                             const ProtobufCFieldDescriptor *field)
{
    void *into = make_room(parser, draft->message, field);
    if (!into)
        return parser->arena->status;
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return text_value_take(&parser->tokens, field, parser->arena, into, parser->err);

    bool has_brace = tokens_have(&parser->tokens, '{');
    if (!has_brace && !tokens_have(&parser->tokens, '<'))
        return refuse(parser, "{", field->name);
    if (++parser->depth > MESSAGE_MAX_DEPTH)
        return text_fail(parser->err, parser->tokens.line,
                         "messages nest more than %d deep, which is the limit", MESSAGE_MAX_DEPTH);
    ProtobufCMessage **child = into;
    rec_status status = take_message(parser, field->descriptor, has_brace ? '}' : '>', child);
    parser->depth--;
    if (status == REC_OK && field_is_map(field))
        status = claim_key(parser, draft, *child);
    return status == REC_OK ? next(parser) : status;
}

/* From the "[". */
static rec_status take_list(struct parser *parser, struct draft *draft,
                            const ProtobufCFieldDescriptor *field)
{
    rec_status status = next(parser);
    for (bool is_first = true; status == REC_OK; is_first = false) {
        if (tokens_have(&parser->tokens, ']'))
            return next(parser);
        if (!is_first)
            status = tokens_have(&parser->tokens, ',') ? next(parser)
                                                       : refuse(parser, ", or ]", field->name);
        if (status == REC_OK)
            status = take_value(parser, draft, field);
    }
    return status;
}

static rec_status take_field(struct parser *parser, struct draft *draft)
{
    const struct tokens *tokens = &parser->tokens;
    const ProtobufCMessageDescriptor *descriptor = draft->message->descriptor;
    if (tokens->kind != TOKEN_WORD)
        return refuse(parser, "the name of a field", descriptor->short_name);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(descriptor, tokens->text);
    if (!field)
        return refuse_name(parser, descriptor);

    rec_status status = claim(parser, draft->message, field);
    if (status == REC_OK)
        status = next(parser);
    if (status == REC_OK && tokens_have(tokens, ':'))
        status = next(parser);
    else if (status == REC_OK && field->type != PROTOBUF_C_TYPE_MESSAGE)
        status = refuse(parser, "a colon", field->name);
    if (status != REC_OK)
        return status;
    bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED && tokens_have(tokens, '[');
    status = (is_list ? take_list : take_value)(parser, draft, field);
    bool has_separator = tokens_have(tokens, ',') || tokens_have(tokens, ';');
    return status == REC_OK && has_separator ? next(parser) : status;
}

/* From the opening bracket to the closing one; with a `closer` of 0, the whole text. */
static rec_status take_message(struct parser *parser, const ProtobufCMessageDescriptor *descriptor,
                               char closer, ProtobufCMessage **message)
{
    size_t size = descriptor->sizeof_message + (descriptor->n_fields + 1) * sizeof(uint32_t);
    struct draft draft = {.message = arena_alloc(parser->arena, 1, size, parser->err)};
    if (!draft.message)
        return parser->arena->status;
    protobuf_c_message_init(descriptor, draft.message);
    size_t line = parser->tokens.line;
    lines_of(draft.message)[descriptor->n_fields] = (uint32_t)line;
    *message = draft.message;

    rec_status status = next(parser);
    while (status == REC_OK && !tokens_have(&parser->tokens, closer)) {
        if (parser->tokens.kind == TOKEN_END)
            return closer ? text_fail(parser->err, line, "this %s has no closing %c",
                                      descriptor->short_name, closer)
                          : REC_OK;
        status = take_field(parser, &draft);
    }
    return status;
}

/* NOLINTEND(misc-no-recursion) */

rec_status text_format_parse(const ProtobufCMessageDescriptor *descriptor, const char *text,
                             size_t size, struct arena *arena, ProtobufCMessage **message,
                             rec_error *err)
{
    if (size > TEXT_FORMAT_MAX_SIZE)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "The text has over %zu MiB, which is the limit; split it",
                        TEXT_FORMAT_MAX_SIZE >> 20);
    struct arena scratch = {.budget = arena->budget};
    char *token_text = arena_alloc(&scratch, size + 1, 1, err);
    if (!token_text)
        return scratch.status;
    struct parser parser = {.arena = arena, .err = err};
    tokens_init(&parser.tokens, size ? text : "", size, token_text);
    rec_status status = take_message(&parser, descriptor, '\0', message);
    arena_fini(&scratch);
    return status;
}
