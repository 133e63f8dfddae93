/* text_token.c: the tokens of protobuf's text format. No token is longer than its source. */
#include "lib/graph/text_token.h"

#include "lib/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
#define BLANKS " \t\v\f"
#define SIGNS "{}<>[]:;,-"

rec_status text_fail(rec_error *err, size_t line, const char *format, ...)
{
    char cause[REC_DETAIL_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "line %zu: %s", line, cause);
    return REC_BAD_REQUEST;
}

void tokens_tell(const struct tokens *tokens, rec_error *err)
{
    if (tokens->kind == TOKEN_END || tokens->kind == TOKEN_STRING)
        status_extend(err, ", not %s", tokens->kind == TOKEN_END ? "the end" : "a string");
    else
        status_extend(err, ", not \"%.60s\"", tokens->text);
}

static bool is_among(char character, const char *set)
{
    return character != '\0' && strchr(set, character);
}

static bool next_is_among(const struct tokens *tokens, const char *set)
{
    return tokens->at < tokens->end && is_among(*tokens->at, set);
}

static bool skip_text(struct tokens *tokens, const char *text, size_t size)
{
    bool matches = (size_t)(tokens->end - tokens->at) >= size && !memcmp(tokens->at, text, size);
    tokens->at += matches ? size : 0;
    return matches;
}

static bool skip_line_end(struct tokens *tokens)
{
    bool found =
        skip_text(tokens, "\r\n", 2) || skip_text(tokens, "\n", 1) || skip_text(tokens, "\r", 1);
    tokens->at_line += found;
    return found;
}

static bool has_more_on_line(const struct tokens *tokens)
{
    return tokens->at < tokens->end && *tokens->at != '\n' && *tokens->at != '\r';
}

/* Returns the size of what it passed. */
static size_t skip_to_line_end(struct tokens *tokens)
{
    const char *start = tokens->at;
    while (has_more_on_line(tokens))
        tokens->at++;
    return (size_t)(tokens->at - start);
}

static void skip_space(struct tokens *tokens)
{
    for (;;) {
        if (next_is_among(tokens, "#"))
            skip_to_line_end(tokens);
        else if (next_is_among(tokens, BLANKS))
            tokens->at++;
        else if (!skip_line_end(tokens))
            return;
    }
}

static void put(struct tokens *tokens, uint32_t byte)
{
    tokens->text[tokens->size++] = (char)byte;
}

static void put_character(struct tokens *tokens, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    put(tokens, leads[trailing] | code >> 6 * trailing);
    while (trailing-- > 0)
        put(tokens, 0x80 | (code >> 6 * trailing & 0x3f));
}

static bool take_digits(struct tokens *tokens, unsigned base, unsigned least, unsigned most,
                        uint32_t *value)
{
    const char *digits = base == 8 ? "01234567" : DIGITS "abcdefABCDEF";
    unsigned count = 0;
    for (*value = 0; count < most && next_is_among(tokens, digits); count++) {
        char digit = *tokens->at++;
        *value = *value * base + (uint32_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return count >= least;
}

static bool take_unicode(struct tokens *tokens, unsigned digits)
{
    uint32_t code;
    uint32_t low;
    if (!take_digits(tokens, 16, digits, digits, &code))
        return false;
    if (code >> 10 == 0xd800 >> 10 && skip_text(tokens, "\\u", 2) &&
        take_digits(tokens, 16, 4, 4, &low) && low >> 10 == 0xdc00 >> 10)
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return false;
    put_character(tokens, code);
    return true;
}

/* From behind the backslash. */
static bool take_escape(struct tokens *tokens)
{
    static const char names[] = "abfnrtv\\?'\"";
    static const char meanings[] = "\a\b\f\n\r\t\v\\?'\"";
    if (next_is_among(tokens, names)) {
        put(tokens, (uint8_t)meanings[strchr(names, *tokens->at++) - names]);
        return true;
    }
    if (next_is_among(tokens, "uU"))
        return take_unicode(tokens, *tokens->at++ == 'u' ? 4 : 8);
    bool is_hex = skip_text(tokens, "x", 1) || skip_text(tokens, "X", 1);
    uint32_t byte;
    if (!take_digits(tokens, is_hex ? 16 : 8, 1, is_hex ? 2 : 3, &byte) || byte > 0xff)
        return false;
    put(tokens, byte);
    return true;
}

static rec_status take_quoted(struct tokens *tokens, rec_error *err)
{
    for (char quote = *tokens->at++; has_more_on_line(tokens);) {
        char character = *tokens->at++;
        if (character == quote)
            return REC_OK;
        if (character != '\\')
            put(tokens, (uint8_t)character);
        else if (!take_escape(tokens))
            return text_fail(err, tokens->at_line,
                             "a string has a bad escape; write \\\\ for a backslash");
    }
    return text_fail(err, tokens->at_line,
                     "a string has no closing quote; for several lines, use a <<END block");
}

/* From behind the "<<". */
static rec_status take_block(struct tokens *tokens, rec_error *err)
{
    size_t first_line = tokens->at_line;
    while (next_is_among(tokens, BLANKS))
        tokens->at++;
    const char *mark = tokens->at;
    size_t mark_size = skip_to_line_end(tokens);
    while (mark_size > 0 && is_among(mark[mark_size - 1], BLANKS))
        mark_size--;
    if (mark_size == 0)
        return text_fail(err, first_line, "<< needs a word that ends the block, as in <<END");
    /* A longer mark is surely a mistake, and would be compared with every line. */
    if (mark_size > 80)
        return text_fail(err, first_line, "the text of a block starts on the line after <<END");

    while (skip_line_end(tokens)) {
        if (skip_text(tokens, mark, mark_size)) {
            if (!next_is_among(tokens, LETTERS DIGITS))
                return REC_OK;
            return text_fail(err, tokens->at_line,
                             "this line starts with the word that ends the block of line %zu; "
                             "put another word after <<",
                             first_line);
        }
        if (tokens->at_line > first_line + 1)
            put(tokens, '\n');
        while (has_more_on_line(tokens))
            put(tokens, (uint8_t)*tokens->at++);
    }
    return text_fail(err, first_line,
                     "the block has no end; start a line, unindented, with all that follows <<");
}

static rec_status take_strings(struct tokens *tokens, rec_error *err)
{
    for (rec_status status = REC_OK;; skip_space(tokens)) {
        if (status == REC_OK && next_is_among(tokens, "\"'"))
            status = take_quoted(tokens, err);
        else if (status == REC_OK && skip_text(tokens, "<<", 2))
            status = take_block(tokens, err);
        else
            return status;
        tokens->kind = TOKEN_STRING;
    }
}

static void take_word(struct tokens *tokens)
{
    bool is_number = !next_is_among(tokens, LETTERS);
    do {
        put(tokens, (uint8_t)*tokens->at++);
    } while (next_is_among(tokens, LETTERS DIGITS ".") ||
             (is_number && is_among(tokens->at[-1], "eE") && next_is_among(tokens, "+-")));
}

static rec_status fail_character(const struct tokens *tokens, rec_error *err)
{
    uint8_t byte = (uint8_t)*tokens->at;
    if (byte > ' ' && byte < 0x7f)
        return text_fail(err, tokens->line, "%c has no meaning here%s", byte,
                         byte == '/' ? "; a comment starts with #" : "");
    return text_fail(err, tokens->line,
                     "byte 0x%02x has no meaning outside a string; use plain quotes and spaces, "
                     "and save the text as UTF-8",
                     byte);
}

rec_status tokens_next(struct tokens *tokens, rec_error *err)
{
    skip_space(tokens);
    tokens->kind = TOKEN_END;
    tokens->size = 0;
    tokens->line = tokens->at_line;
    rec_status status = take_strings(tokens, err);
    if (tokens->kind == TOKEN_END && tokens->at < tokens->end) {
        tokens->kind = next_is_among(tokens, SIGNS) ? TOKEN_SIGN : TOKEN_WORD;
        if (tokens->kind == TOKEN_SIGN)
            put(tokens, (uint8_t)*tokens->at++);
        else if (next_is_among(tokens, LETTERS DIGITS "."))
            take_word(tokens);
        else
            status = fail_character(tokens, err);
    }
    tokens->text[tokens->size] = '\0';
    return status;
}

void tokens_init(struct tokens *tokens, const char *text, size_t size, char *scratch)
{
    *tokens = (struct tokens){.at = text, .end = text + size, .at_line = 1, .text = scratch};
    skip_text(tokens, "\xef\xbb\xbf", 3);
}
