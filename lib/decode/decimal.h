/* decimal.h: the decimal digits of floating-point numbers, whatever the locale is. */
#ifndef DECODE_DECIMAL_H
#define DECODE_DECIMAL_H

#include <stdbool.h>
#include <stddef.h>

/* Holds any number that this module writes. */
#define DECIMAL_TEXT_SIZE 32

enum float_width {
    FLOAT_16,
    FLOAT_32,
    FLOAT_64
};

/* A finite number: digits[0].digits[1]... times 10 to the `exponent`. */
struct decimal {
    bool negative;
    int exponent;
    int count;       /* at least 1, without trailing zeros */
    char digits[20]; /* characters */
};

/* The digit `index` places after the first, which is '0' outside those stored. */
static inline char decimal_digit(const struct decimal *decimal, int index)
{
    return (char)(index >= 0 && index < decimal->count ? decimal->digits[index] : '0');
}

/* The nearest number that a float of this width can hold. */
double decimal_narrow(double value, enum float_width width);
/* Rounds a finite value to `count` significant digits, from 1 to 17. */
struct decimal decimal_round(double value, int count);
/* The fewest digits that read back as the finite `value`. */
struct decimal decimal_shortest(double value, enum float_width width);
/* The digits that protobuf gives a float: the first rounding, from 6 digits up, that reads back. */
struct decimal decimal_protobuf(float value);
/* Writes as Python's repr() does, "1.0" or "1e-05", with a NUL. Returns the length. */
size_t decimal_repr(const struct decimal *decimal, char text[DECIMAL_TEXT_SIZE]);
/* The same for the shortest digits of any value, which may be "nan", "inf" or "-inf". */
size_t decimal_repr_of(double value, enum float_width width, char text[DECIMAL_TEXT_SIZE]);

#endif
