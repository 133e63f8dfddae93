/* text_value.c: the strings, numbers and names that stand for values in protobuf's text format. */
#include "lib/graph/text_value.h"

#include "lib/decode/field.h"
#include "lib/status.h"
#include "lib/utf8.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

static rec_status store_string(const struct tokens *tokens, const ProtobufCFieldDescriptor *field,
                               struct arena *arena, char **into, rec_error *err)
{
    size_t nuls = 0;
    for (size_t at = 0, length; at < tokens->size; at += length) {
        uint32_t point;
        length = utf8_next((const uint8_t *)tokens->text + at, tokens->size - at, &point);
        if (length == 0)
            return text_fail(err, tokens->line, "%s is not UTF-8; save the text as UTF-8",
                             field->name);
        nuls += point == 0;
    }
    char *text = *into = arena_alloc(arena, tokens->size + nuls + 1, 1, err);
    if (!text)
        return arena->status;
    for (size_t at = 0; at <= tokens->size; at += strlen(tokens->text + at) + 1)
        text = stpcpy(stpcpy(text, at > 0 ? UTF8_NUL : ""), tokens->text + at);
    return REC_OK;
}

static rec_status store_bytes(const struct tokens *tokens, struct arena *arena,
                              ProtobufCBinaryData *into, rec_error *err)
{
    *into = (ProtobufCBinaryData){tokens->size, arena_copy(arena, tokens->text, tokens->size, err)};
    return into->data ? REC_OK : arena->status;
}

static bool store_real(const char *word, bool is_negative, locale_t locale,
                       const ProtobufCFieldDescriptor *field, void *into)
{
    char *end;
    double value = strtod_l(word, &end, locale);
    if (end == word || strpbrk(word, "xX") || end[*end == 'f' || *end == 'F'] != '\0')
        return false;
    if (field->type == PROTOBUF_C_TYPE_FLOAT)
        *(float *)into = (float)(is_negative ? -value : value);
    else
        *(double *)into = is_negative ? -value : value;
    return true;
}

static uint64_t largest_magnitude(const ProtobufCFieldDescriptor *field, bool is_negative)
{
    if (field_is_uint64(field))
        return is_negative ? 0 : UINT64_MAX;
    if (field->type == PROTOBUF_C_TYPE_UINT32 || field->type == PROTOBUF_C_TYPE_FIXED32)
        return is_negative ? 0 : UINT32_MAX;
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        return !is_negative;
    return (uint64_t)(field_size(field) == sizeof(int64_t) ? INT64_MAX : INT32_MAX) + is_negative;
}

static bool store_integer(const char *word, bool is_negative, const ProtobufCFieldDescriptor *field,
                          void *into)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(word, &end, 0);
    if (*end || errno || value > largest_magnitude(field, is_negative))
        return false;
    if (field_size(field) == sizeof value)
        *(uint64_t *)into = is_negative ? -value : value;
    else
        *(uint32_t *)into = (uint32_t)(is_negative ? -value : value);
    return true;
}

static bool store_named(const char *word, const ProtobufCFieldDescriptor *field, int *into)
{
    static const char *const truths[] = {"false", "true", "False", "True", "f", "t"};
    for (int i = 0; field->type == PROTOBUF_C_TYPE_BOOL && i < 6; i++) {
        if (strcmp(word, truths[i]) == 0) {
            *into = i % 2;
            return true;
        }
    }
    const ProtobufCEnumValue *named =
        field->type == PROTOBUF_C_TYPE_ENUM
            ? protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, word)
            : NULL;
    if (named)
        *into = named->value;
    return named;
}

static rec_status refuse(const struct tokens *tokens, const ProtobufCFieldDescriptor *field,
                         const char *wanted, rec_error *err)
{
    text_fail(err, tokens->line, "%s takes %s", field->name, wanted);
    const ProtobufCEnumDescriptor *names = field->descriptor;
    for (unsigned i = 1; field->type == PROTOBUF_C_TYPE_ENUM && i < names->n_values && i <= 3; i++)
        status_extend(err, "%s %s", i > 1 ? " or" : "", names->values[i].name);
    tokens_tell(tokens, err);
    return REC_BAD_REQUEST;
}

static rec_status store_word(const struct tokens *tokens, bool is_negative,
                             const ProtobufCFieldDescriptor *field, void *into, rec_error *err)
{
    const char *word = tokens->kind == TOKEN_WORD ? tokens->text : "?";
    if (field->type == PROTOBUF_C_TYPE_FLOAT || field->type == PROTOBUF_C_TYPE_DOUBLE) {
        locale_t locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
        if (!locale)
            return status_no_memory(err);
        bool is_stored = store_real(word, is_negative, locale, field, into);
        freelocale(locale);
        return is_stored ? REC_OK : refuse(tokens, field, "a number", err);
    }
    if (store_integer(word, is_negative, field, into) ||
        (!is_negative && store_named(word, field, into)))
        return REC_OK;
    return refuse(tokens, field,
                  field->type == PROTOBUF_C_TYPE_BOOL   ? "true or false"
                  : field->type == PROTOBUF_C_TYPE_ENUM ? "a name such as"
                                                        : "a whole number within its range",
                  err);
}

rec_status text_value_take(struct tokens *tokens, const ProtobufCFieldDescriptor *field,
                           struct arena *arena, void *into, rec_error *err)
{
    rec_status status;
    if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_BYTES) {
        bool is_negative = tokens_have(tokens, '-');
        status = is_negative ? tokens_next(tokens, err) : REC_OK;
        if (status == REC_OK)
            status = store_word(tokens, is_negative, field, into, err);
    } else if (tokens->kind != TOKEN_STRING) {
        status = refuse(tokens, field, "a string in quotes, or a <<END block", err);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        status = store_string(tokens, field, arena, into, err);
    } else {
        status = store_bytes(tokens, arena, into, err);
    }
    return status == REC_OK ? tokens_next(tokens, err) : status;
}
