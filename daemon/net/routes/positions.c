#include "daemon/net/routes/positions.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define EXACT_LIMIT 9007199254740992.0

static void skip_space(const char **at)
{
    while (**at == ' ' || **at == '\n' || **at == '\r' || **at == '\t')
        ++*at;
}

static inline bool take(const char **at, const char *token)
{
    skip_space(at);
    bool is_there = !strncmp(*at, token, strlen(token));
    *at += is_there ? strlen(token) : 0;
    return is_there;
}

/* Some encoders write whole numbers as 2.0 or 1e+06. */
static bool take_real(const char **at, int64_t *value)
{
    char *end;
    double number = strtod(*at, &end);
    if (!(number > -EXACT_LIMIT && number < EXACT_LIMIT) || (double)(int64_t)number != number)
        return false;
    *value = (int64_t)number;
    *at = end;
    return true;
}

static bool take_number(const char **at, int64_t *value)
{
    bool is_quoted = take(at, "\"");
    bool is_negative = **at == '-';
    const char *digits = *at + is_negative;
    const char *end = digits;
    for (*value = 0; isdigit((unsigned char)*end); end++) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *end - '0', value))
            return false;
    }
    if (end == digits || (is_quoted && *end != '"'))
        return false;
    if (!is_quoted &&
        ((*digits == '0' && end > digits + 1) || (*end == '.' && !isdigit((unsigned char)end[1]))))
        return false;
    if (*end == '.' || *end == 'e' || *end == 'E')
        return take_real(at, value);
    *value = is_negative ? -*value : *value;
    *at = end + is_quoted;
    return true;
}

static rec_status fail_form(struct request *request, const char *body, const char *at,
                            const char *expected)
{
    return rec_fail(&request->error, REC_BAD_REQUEST, REC_NO_OFFSET,
                    "the body must have %s at byte %zu; send JSON in UTF-8, such as "
                    "{\"indices\": [2, 0]} or {\"offsets\": [0]}",
                    expected, (size_t)(at - body));
}

/* In a list that is sound, commas tell. */
static size_t count_items(const char *at, const char *end)
{
    skip_space(&at);
    size_t count = *at != ']';
    for (; at < end && *at != ']'; at++)
        count += *at == ',';
    return count;
}

rec_status positions_parse(struct request *request, const char *body, size_t size)
{
    const char *at = body;
    take(&at, BYTE_ORDER_MARK);
    if (!take(&at, "{"))
        return fail_form(request, body, at, "an object");
    bool are_offsets = take(&at, "\"offsets\"");
    if (!are_offsets && !take(&at, "\"indices\""))
        return fail_form(request, body, at, "one of its two keys, in lower case,");
    if (!take(&at, ":") || !take(&at, "["))
        return fail_form(request, body, at, "a list");

    struct batch_request *batch = &request->batch;
    rec_status status = request_add_items(request, count_items(at, body + size), &request->error);
    if (status != REC_OK)
        return status;
    for (size_t i = 0; i < batch->item_count; i++) {
        batch->items[i] = (struct item){.position.is_offset = are_offsets};
        if (i > 0 && !take(&at, ","))
            return fail_form(request, body, at, "a comma");
        if (!take_number(&at, &batch->items[i].position.value)) {
            batch->first_failed = i;
            return rec_fail(&request->error, REC_BAD_REQUEST, REC_NO_OFFSET,
                            "item %zu is not a whole number below 2^63", i);
        }
    }
    if (!take(&at, "]") || !take(&at, "}"))
        return fail_form(request, body, at, "its closing brackets, with no further comma or key,");
    skip_space(&at);
    return at == body + size ? REC_OK : fail_form(request, body, at, "its end");
}
