/* multiline.c: enough of Python's tokenizer to tell its brackets from strings and comments. */
#include "lib/graph/multiline.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

/* Python's own limit for brackets. Here it bounds the fields of f-strings too. */
#define MAX_DEPTH 200

struct scan {
    const char *at;
    const char *end;
    uint32_t line;
    unsigned open_fields;

    char closers[MAX_DEPTH];
    unsigned depth;
    /* The lines that a later one may go back to. Their depths rise, and the last is this line. */
    struct {
        uint32_t line;
        unsigned depth;
    } starts[MAX_DEPTH + 1];
    unsigned start_count;

    struct multiline *found;
    size_t capacity;
    size_t count;
};

static void end_line(struct scan *scan)
{
    bool closes = scan->starts[scan->start_count - 1].depth > scan->depth;
    while (scan->starts[scan->start_count - 1].depth > scan->depth)
        scan->start_count--;
    if (scan->starts[scan->start_count - 1].depth == scan->depth) {
        uint32_t start = scan->starts[--scan->start_count].line;
        if (closes && scan->count++ < scan->capacity)
            scan->found[scan->count - 1] = (struct multiline){scan->line, start};
    }
    scan->starts[scan->start_count].line = ++scan->line;
    scan->starts[scan->start_count++].depth = scan->depth;
}

static bool is_next(const struct scan *scan, char character)
{
    return scan->at < scan->end && *scan->at == character;
}

/* Takes a character. Every kind of line end comes as one '\n'. */
static char take(struct scan *scan)
{
    char character = *scan->at++;
    if (character != '\r' && character != '\n')
        return character;
    if (character == '\r' && is_next(scan, '\n'))
        scan->at++;
    end_line(scan);
    return '\n';
}

static bool take_pair(struct scan *scan, char quote)
{
    bool has_pair = scan->end - scan->at >= 2 && scan->at[0] == quote && scan->at[1] == quote;
    scan->at += has_pair ? 2 : 0;
    return has_pair;
}

static bool is_in_word(char character)
{
    unsigned char byte = (unsigned char)character;
    return byte >= 0x80 || byte == '_' || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static bool is_format_prefix(const char *word, size_t size)
{
    static const char prefixes[][3] = {"f", "fr", "rf", "t", "tr", "rt"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (strlen(prefixes[i]) == size && strncasecmp(prefixes[i], word, size) == 0)
            return true;
    }
    return false;
}

/* NOLINTBEGIN(misc-no-recursion): f-strings nest, up to MAX_DEPTH. */
static bool skip_field(struct scan *scan);

/* From behind the first quote. */
static bool skip_string(struct scan *scan, char quote, bool has_fields)
{
    bool is_long = take_pair(scan, quote);
    while (scan->at < scan->end) {
        char character = take(scan);
        if (character == quote && (!is_long || take_pair(scan, quote)))
            return true;
        if (character == '\n' && !is_long)
            return false;
        bool has_brace = has_fields && is_next(scan, '{');
        if (character == '\\' ? scan->at < scan->end && !has_brace : character == '{' && has_brace)
            take(scan);
        else if (character == '{' && has_fields && !skip_field(scan))
            return false;
    }
    return false;
}

/* Takes a word, a string or a comment, as a space; or else one character. Gives 0 for a fault. */
static char take_token(struct scan *scan)
{
    const char *word = scan->at;
    while (scan->at < scan->end && is_in_word(*scan->at))
        scan->at++;
    size_t word_size = (size_t)(scan->at - word);
    if (is_next(scan, '"') || is_next(scan, '\''))
        return skip_string(scan, take(scan), is_format_prefix(word, word_size)) ? ' ' : '\0';
    if (word_size > 0)
        return ' ';
    if (!is_next(scan, '#'))
        return take(scan);
    while (scan->at < scan->end && *scan->at != '\n' && *scan->at != '\r')
        scan->at++;
    return ' ';
}

/* What follows the colon of a field is text, but may have fields of its own. */
static bool skip_format_spec(struct scan *scan)
{
    while (scan->at < scan->end) {
        char character = take(scan);
        if (character == '}')
            return true;
        if (character == '{' && !skip_field(scan))
            return false;
    }
    return false;
}

/* The code in a field may have the quotes of the string around it, and line ends. */
static bool skip_field(struct scan *scan)
{
    if (++scan->open_fields > MAX_DEPTH)
        return false;
    for (size_t depth = 0; scan->at < scan->end;) {
        char token = take_token(scan);
        if (token == '\0')
            return false;
        if (depth == 0 && (token == '}' || token == ':')) {
            bool is_closed = token == '}' || skip_format_spec(scan);
            scan->open_fields--;
            return is_closed;
        }
        if (strchr("([{", token))
            depth++;
        else if (strchr(")]}", token) && depth-- == 0)
            return false;
    }
    return false;
}
/* NOLINTEND(misc-no-recursion) */

static bool count_bracket(struct scan *scan, char token)
{
    switch (token) {
    case '(':
    case '[':
    case '{':
        if (scan->depth == MAX_DEPTH)
            return false;
        scan->closers[scan->depth++] = (char)(token == '(' ? ')' : token == '[' ? ']' : '}');
        return true;
    case ')':
    case ']':
    case '}':
        return scan->depth > 0 && scan->closers[--scan->depth] == token;
    default:
        return token != '\0';
    }
}

size_t multiline_find(const char *source, size_t size, struct multiline *found, size_t capacity)
{
    struct scan scan = {
        .at = source, .end = source + size, .start_count = 1, .found = found, .capacity = capacity};
    if (size >= 3 && memcmp(source, "\xef\xbb\xbf", 3) == 0)
        scan.at += 3;
    while (scan.at < scan.end) {
        if (!count_bracket(&scan, take_token(&scan)))
            return 0;
    }
    end_line(&scan);
    return scan.depth == 0 ? scan.count : 0;
}
