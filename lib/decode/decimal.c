/*
 * decimal.c: the decimal digits of floating-point numbers. The locale's decimal point never
 * matters: it is passed over in what printf() writes, and strtod() is given none.
 */
#include "lib/decode/decimal.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A double holds these exactly, so multiplying or dividing by one rounds correctly. */
static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
#define MAX_POWER 22
#define MAX_FLOAT_DIGITS 9
#define MAX_DOUBLE_DIGITS 17

/* `digits` times 10 to the `power`. */
struct scaled {
    uint64_t digits;
    int power;
};

static double shift(double value, int power)
{
    return power < 0 ? value / powers[-power] : value * powers[power];
}

/* Ten times as fast as printf(), but it gives up where its own rounding could matter. */
static bool round_quickly(double magnitude, int count, struct scaled *result)
{
    /* The factor is log10(2). The power comes out right, or one too low. */
    int power = (int)floor(ilogb(magnitude) * 0.30102999566398) - count + 1;
    if (count > MAX_FLOAT_DIGITS || abs(power) >= MAX_POWER)
        return false;
    double shifted = shift(magnitude, -power);
    if (shifted >= powers[count])
        shifted = shift(magnitude, -++power);
    uint64_t whole = (uint64_t)shifted;
    double fraction = shifted - (double)whole;
    *result = (struct scaled){whole + (fraction > 0.5), power};
    return fabs(fraction - 0.5) > 1e-5;
}

static struct scaled round_to(double magnitude, int count)
{
    struct scaled result = {0};
    if (magnitude == 0 || round_quickly(magnitude, count, &result))
        return result;
    char text[64];
    snprintf(text, sizeof text, "%.*e", count - 1, magnitude);
    const char *mark = strrchr(text, 'e');
    result = (struct scaled){.power = (int)strtol(mark + 1, NULL, 10) - count + 1};
    result.digits = (uint64_t)(text[0] - '0');
    for (const char *at = mark - count + 1; at < mark; at++)
        result.digits = result.digits * 10 + (uint64_t)(*at - '0');
    return result;
}

double decimal_narrow(double value, enum float_width width)
{
    if (width != FLOAT_16 || value == 0 || !isfinite(value))
        return width == FLOAT_64 ? value : (float)value;
    /* Eleven significant bits, in steps of no less than 2^-24. */
    int step = ilogb(value) < -14 ? -24 : ilogb(value) - 10;
    double rounded = ldexp(nearbyint(ldexp(value, -step)), step);
    return fabs(rounded) > 65504 ? copysign(INFINITY, value) : rounded;
}

static bool reads_back(struct scaled number, double magnitude, enum float_width width)
{
    if (number.digits < UINT64_C(1) << DBL_MANT_DIG && abs(number.power) <= MAX_POWER)
        return decimal_narrow(shift((double)number.digits, number.power), width) == magnitude;
    char text[48];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", number.digits, number.power);
    return decimal_narrow(strtod(text, NULL), width) == magnitude;
}

static struct decimal spell(struct scaled number, double value)
{
    struct decimal result = {.negative = signbit(value) != 0, .count = 1};
    for (; number.digits > 0 && number.digits % 10 == 0; number.digits /= 10)
        number.power++;
    for (uint64_t rest = number.digits; rest >= 10; rest /= 10)
        result.count++;
    for (int i = result.count; i-- > 0; number.digits /= 10)
        result.digits[i] = (char)('0' + number.digits % 10);
    result.exponent = number.power + result.count - 1;
    return result;
}

struct decimal decimal_round(double value, int count)
{
    return spell(round_to(fabs(value), count), value);
}

/*
 * Tries ever more digits. Below a power of two the floats lie closer, so the nearest digits may
 * fail where the next higher ones, tried if `upward`, read back.
 */
static struct decimal search(double value, enum float_width width, int count, bool upward)
{
    double magnitude = fabs(value);
    for (;; count++) {
        struct scaled nearest = round_to(magnitude, count);
        if (count == MAX_DOUBLE_DIGITS || reads_back(nearest, magnitude, width))
            return spell(nearest, value);
        nearest.digits++;
        if (upward && reads_back(nearest, magnitude, width))
            return spell(nearest, value);
    }
}

struct decimal decimal_shortest(double value, enum float_width width)
{
    /* A normal number that needs fewer digits than these shows that by trailing zeros. */
    int count = 1;
    if (width == FLOAT_64 && fabs(value) >= DBL_MIN)
        count = DBL_DIG;
    else if (width == FLOAT_32 && fabs(value) >= FLT_MIN)
        count = FLT_DIG;
    int exponent;
    return search(value, width, count, fabs(frexp(value, &exponent)) == 0.5);
}

struct decimal decimal_protobuf(float value)
{
    return search(value, FLOAT_32, FLT_DIG, false);
}

size_t decimal_repr(const struct decimal *decimal, char text[DECIMAL_TEXT_SIZE])
{
    char *at = text;
    if (decimal->negative)
        *at++ = '-';
    bool scientific = decimal->exponent < -4 || decimal->exponent >= 16;
    int units = scientific ? 0 : decimal->exponent;
    int end = scientific || decimal->count > units + 2 ? decimal->count : units + 2;
    for (int i = units < 0 ? units : 0; i < end; i++) {
        if (i == units + 1)
            *at++ = '.';
        *at++ = decimal_digit(decimal, i);
    }
    *at = '\0';
    if (scientific)
        at += snprintf(at, DECIMAL_TEXT_SIZE - (size_t)(at - text), "e%+03d", decimal->exponent);
    return (size_t)(at - text);
}

size_t decimal_repr_of(double value, enum float_width width, char text[DECIMAL_TEXT_SIZE])
{
    if (!isfinite(value))
        return (size_t)(stpcpy(text, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf") - text);
    struct decimal decimal = decimal_shortest(value, width);
    return decimal_repr(&decimal, text);
}
