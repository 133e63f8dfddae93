/* notation.c: writes the floats of an array alike, in the notation that numpy would choose. */
#include "lib/decode/notation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The most digits after the point. */
#define PRECISION 8

static int larger(int a, int b)
{
    return a > b ? a : b;
}

void notation_survey(struct notation *notation, double value)
{
    if (value == 0 || !isfinite(value))
        return;
    if (notation->least == 0 || fabs(value) < notation->least)
        notation->least = fabs(value);
    notation->greatest = fmax(notation->greatest, fabs(value));
    /* numpy compares in the array's own precision. */
    notation->scientific =
        notation->greatest >= 1e8 || notation->least < decimal_narrow(1e-4, notation->width) ||
        decimal_narrow(notation->greatest / notation->least, notation->width) > 1000;
}

/* Which digit stands before the point. */
static int units_of(const struct notation *notation, const struct decimal *decimal)
{
    return notation->scientific ? 0 : decimal->exponent;
}

/* The shortest digits, but rounded to PRECISION places, and never fewer than the whole part has. */
static struct decimal digits_of(const struct notation *notation, double value)
{
    struct decimal decimal = decimal_shortest(value, notation->width);
    int whole = units_of(notation, &decimal) + 1;
    if (decimal.count > whole + PRECISION)
        return decimal_round(value, whole + PRECISION);
    return decimal.count < whole ? decimal_round(value, whole) : decimal;
}

static const char *sign_of(const struct notation *notation, double value)
{
    if (signbit(value) && !isnan(value))
        return "-";
    return notation->plus ? "+" : "";
}

void notation_measure(struct notation *notation, double value)
{
    int sign = (int)strlen(sign_of(notation, value));
    if (!isfinite(value)) {
        notation->special_length = larger(notation->special_length, sign + 3);
        return;
    }
    struct decimal decimal = digits_of(notation, value);
    int units = units_of(notation, &decimal);
    notation->left = larger(notation->left, sign + larger(units, 0) + 1);
    notation->right = larger(notation->right, decimal.count - units - 1);
    if (notation->scientific)
        notation->exponent_digits =
            larger(notation->exponent_digits, abs(decimal.exponent) >= 100 ? 3 : 2);
}

static void write_exponent(char *at, int exponent, int digits)
{
    *at++ = 'e';
    *at++ = exponent < 0 ? '-' : '+';
    for (int i = digits, rest = abs(exponent); i-- > 0; rest /= 10)
        at[i] = (char)('0' + rest % 10);
}

size_t notation_write(const struct notation *notation, double value, char *text)
{
    int after = 1 + notation->right + (notation->scientific ? 2 + notation->exponent_digits : 0);
    int length = larger(notation->left + after, notation->special_length);
    const char *sign = sign_of(notation, value);
    memset(text, ' ', (size_t)length);
    if (!isfinite(value)) {
        char *at = mempcpy(text + length - 3 - strlen(sign), sign, strlen(sign));
        return (size_t)(stpcpy(at, isnan(value) ? "nan" : "inf") - text);
    }
    struct decimal decimal = digits_of(notation, value);
    /* All get as many digits, and the further ones are the number's own rather than zeros. */
    if (notation->scientific && decimal.count <= notation->right)
        decimal = decimal_round(value, notation->right + 1);
    int units = units_of(notation, &decimal);
    int end = notation->scientific ? notation->right + 1 : decimal.count;
    char *at = text + length - after - (larger(units, 0) + 1) - strlen(sign);
    at = mempcpy(at, sign, strlen(sign));
    int i = units < 0 ? units : 0;
    for (; i <= units; i++)
        *at++ = decimal_digit(&decimal, i);
    *at++ = '.';
    for (; i < end; i++)
        *at++ = decimal_digit(&decimal, i);
    if (notation->scientific)
        write_exponent(at, decimal.exponent, notation->exponent_digits);
    return (size_t)length;
}
