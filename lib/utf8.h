/* utf8.h: reads UTF-8 whatever the locale is. */
#ifndef RECORD_UTF8_H
#define RECORD_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Stands for U+0000 in the C strings of an unpacked message. No valid UTF-8 has these bytes. */
#define UTF8_NUL "\xc0\x80"

/* The length of the character that starts the `size` > 0 bytes, or 0 if they start with none. */
static inline size_t utf8_next(const uint8_t *bytes, size_t size, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = bytes[0];
    if (*point < 0x80)
        return 1;
    size_t length = *point >= 0xf0 ? 4 : *point >= 0xe0 ? 3 : 2;
    if (*point < 0xc0 || *point > 0xf4 || length > size)
        return 0;
    *point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < least[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

/* The same, but it also reads UTF8_NUL. */
static inline size_t utf8_next_unpacked(const uint8_t *bytes, size_t size, uint32_t *point)
{
    if (size < 2 || bytes[0] != 0xc0 || bytes[1] != 0x80)
        return utf8_next(bytes, size, point);
    *point = 0;
    return 2;
}

/* Whether a character steers a terminal, breaks a line or changes the direction of text. */
static inline bool utf8_is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) || point == 0x61c || point == 0x200e ||
           point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

#endif
