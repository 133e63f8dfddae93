#include "daemon/service/access.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/util.h"

#define MAX_TOKEN 1024
#define SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct token {
    char *text;
    size_t size;
    enum access access;
};

static struct token *tokens;
static size_t token_count;

/* Returns what is wrong with the line, or NULL. No message quotes it: it may hold a token. */
static const char *parse_line(char *line)
{
    char *rest;
    const char *kind = strtok_r(line, SPACE, &rest);
    if (!kind || kind[0] == '#')
        return NULL;
    const char *text = strtok_r(NULL, SPACE, &rest);
    const char *more = strtok_r(NULL, SPACE, &rest);
    bool may_write = !strcasecmp(kind, "write");
    if ((!may_write && strcasecmp(kind, "read") != 0) || !text || (more && more[0] != '#'))
        return "expected \"read TOKEN\" or \"write TOKEN\"";
    size_t size = strlen(text);
    if (size > MAX_TOKEN)
        return "a token has at most 1024 characters";
    for (const char *at = text; *at; at++) {
        if (*at < '!' || *at > '~' || *at == '"' || *at == '\'')
            return "a token is printable ASCII, without quotation marks";
    }
    tokens = must_have(reallocarray(tokens, token_count + 1, sizeof *tokens));
    tokens[token_count++] =
        (struct token){must_strdup(text), size, may_write ? ACCESS_WRITE : ACCESS_READ};
    return NULL;
}

rec_status access_load(const char *path, rec_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return rec_fail_errno(err, errno, REC_NO_OFFSET, "cannot read the token file %s", path);
    rec_status status = REC_OK;
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length;
    for (unsigned number = 1; status == REC_OK && (length = getline(&line, &capacity, file)) >= 0;
         number++) {
        size_t skipped = strncmp(line, BYTE_ORDER_MARK, 3) ? 0 : 3;
        const char *fault = strlen(line) < (size_t)length
                                ? "there are zero bytes; save the file as UTF-8, not UTF-16"
                                : parse_line(line + skipped);
        if (fault)
            status =
                rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "%s:%u: %s", path, number, fault);
    }
    if (status == REC_OK && ferror(file))
        status = rec_fail_errno(err, errno, REC_NO_OFFSET, "cannot read the token file %s", path);
    if (status == REC_OK && token_count == 0)
        status = rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                          "%s has no line \"read TOKEN\" or \"write TOKEN\"", path);
    free(line);
    fclose(file);
    return status;
}

void access_fini(void)
{
    for (size_t i = 0; i < token_count; i++)
        free(tokens[i].text);
    free(tokens);
}

bool access_needs_token(void)
{
    return token_count > 0;
}

enum access access_of(const char *token, size_t size)
{
    enum access access = token_count ? ACCESS_NONE : ACCESS_WRITE;
    for (const struct token *known = tokens; known && known < tokens + token_count; known++) {
        volatile size_t difference = size ^ known->size;
        for (size_t i = 0; i < size; i++)
            difference |= (unsigned char)(token[i] ^ known->text[i % known->size]);
        if (difference == 0 && known->access > access)
            access = known->access;
    }
    return access;
}
