/* literal.c: strings and bytes for people. */
#include "lib/decode/literal.h"

#include "lib/decode/json.h"
#include "lib/decode/schemaless.h"

#include <stdio.h>

#define CUT_SIZE 40

static size_t write_cut(char *text, size_t size)
{
    return (size_t)snprintf(text, CUT_SIZE, "... (%zu bytes)", size);
}

static char *write_byte(char *at, uint8_t byte, char quote)
{
    static const char plain[] = "\\\n\r\t";
    const char *found = memchr(plain, byte, sizeof plain - 1);
    if (found || byte == (uint8_t)quote) {
        *at++ = '\\';
        *at++ = (char)(found ? "\\nrt"[found - plain] : quote);
    } else if (byte >= ' ' && byte <= '~') {
        *at++ = (char)byte;
    } else {
        *at++ = '\\';
        *at++ = 'x';
        *at++ = "0123456789abcdef"[byte >> 4];
        *at++ = "0123456789abcdef"[byte & 0xf];
    }
    return at;
}

size_t literal_of_bytes(struct pb_span bytes, char text[LITERAL_SIZE])
{
    size_t size = pb_size(bytes);
    size_t limit = schemaless_is_text(bytes) ? LITERAL_TEXT_LIMIT : LITERAL_BINARY_LIMIT;
    size_t shown = size < limit ? size : limit;
    char quote = memchr(bytes.at, '\'', shown) && !memchr(bytes.at, '"', shown) ? '"' : '\'';
    char *at = text;
    *at++ = 'b';
    *at++ = quote;
    for (size_t i = 0; i < shown; i++)
        at = write_byte(at, bytes.at[i], quote);
    *at++ = quote;
    if (shown < size)
        at += write_cut(at, size);
    return (size_t)(at - text);
}

void literal_print_bytes(struct printer *printer, struct pb_span bytes)
{
    char text[LITERAL_SIZE];
    print_bytes(printer, text, literal_of_bytes(bytes, text));
}

void literal_print_string(struct printer *printer, struct pb_span string)
{
    size_t size = pb_size(string);
    size_t shown = size < LITERAL_TEXT_LIMIT ? size : LITERAL_TEXT_LIMIT;
    while (shown > 0 && shown < size && (string.at[shown] & 0xc0) == 0x80)
        shown--;
    json_print_string(printer, string.at, shown);
    if (shown == size)
        return;
    /* Each UTF8_NUL stands for one byte. */
    for (const uint8_t *at = string.at; at < string.end; at++)
        size -= *at == 0xc0;
    char cut[CUT_SIZE];
    print_bytes(printer, cut, write_cut(cut, size));
}
