/* array_summary.c: counts an array's values by sign, and gives their range, mean and deviation. */
#include "lib/decode/array_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum category {
    CATEGORY_NAN,
    CATEGORY_MINUS_INF,
    CATEGORY_NEGATIVE,
    CATEGORY_ZERO,
    CATEGORY_POSITIVE,
    CATEGORY_PLUS_INF,
    CATEGORY_COUNT
};

/* A long double holds any 64-bit integer exactly, and the square of any double. */
struct summary {
    uint64_t counts[CATEGORY_COUNT];
    uint64_t finite;
    long double min;
    long double max;
    long double mean;
    long double deviation;
};

struct cell {
    const char *key;
    char value[DECIMAL_TEXT_SIZE];
};

static long double value_at(const struct array *array, uint64_t index)
{
    union element element = array_element(array, index);
    if (array->dtype->kind == DTYPE_SIGNED)
        return (long double)element.integer;
    if (array->dtype->kind == DTYPE_FLOAT || array->dtype->kind == DTYPE_BFLOAT)
        return element.parts[0];
    return (long double)element.natural;
}

static enum category classify(long double value)
{
    if (isnan(value))
        return CATEGORY_NAN;
    if (isinf(value))
        return value < 0 ? CATEGORY_MINUS_INF : CATEGORY_PLUS_INF;
    return value < 0 ? CATEGORY_NEGATIVE : value > 0 ? CATEGORY_POSITIVE : CATEGORY_ZERO;
}

/* Visits only the stored values, and counts the last as often as it repeats. */
static struct summary summarize(const struct array *array)
{
    struct summary summary = {.min = INFINITY, .max = -INFINITY};
    uint64_t last = array->stored > 0 ? array->stored - 1 : 0;
    long double sum = 0;
    for (uint64_t i = 0; i <= last; i++) {
        long double value = value_at(array, i);
        uint64_t times = i < last ? 1 : array->count - last;
        summary.counts[classify(value)] += times;
        if (!isfinite(value))
            continue;
        summary.finite += times;
        summary.min = value < summary.min ? value : summary.min;
        summary.max = value > summary.max ? value : summary.max;
        sum += value * (long double)times;
    }
    if (summary.finite == 0)
        return summary;
    /* Equal values have no deviation, however their sum was rounded. */
    summary.mean = summary.min == summary.max ? summary.min : sum / (long double)summary.finite;
    long double squares = 0;
    for (uint64_t i = 0; i <= last; i++) {
        long double distance = value_at(array, i) - summary.mean;
        if (isfinite(distance))
            squares += distance * distance * (long double)(i < last ? 1 : array->count - last);
    }
    summary.deviation = sqrtl(squares / (long double)summary.finite);
    return summary;
}

static void print_cells(struct printer *printer, const struct cell *cells, size_t count, bool keys)
{
    size_t width = 0;
    for (size_t i = 0; i < count; i++) {
        width = strlen(cells[i].key) > width ? strlen(cells[i].key) : width;
        width = strlen(cells[i].value) > width ? strlen(cells[i].value) : width;
    }
    for (size_t i = 0; i < count; i++) {
        const char *text = keys ? cells[i].key : cells[i].value;
        print_repeated(printer, ' ', width + 1 - strlen(text));
        print_text(printer, text);
    }
    print_text(printer, " |");
}

static void print_table(struct printer *printer, const struct cell *cells, size_t count,
                        const struct cell *total, size_t indent)
{
    for (int row = 0; row < 2; row++) {
        print_repeated(printer, ' ', indent);
        print_char(printer, '|');
        print_cells(printer, cells, count, row == 0);
        if (total)
            print_cells(printer, total, 1, row == 0);
        print_char(printer, '\n');
    }
}

static struct cell count_cell(const char *key, uint64_t count)
{
    struct cell cell = {.key = key};
    snprintf(cell.value, sizeof cell.value, "%" PRIu64, count);
    return cell;
}

static struct cell real_cell(const char *key, long double value, enum float_width width)
{
    struct cell cell = {.key = key};
    decimal_repr_of(decimal_narrow((double)value, width), width, cell.value);
    return cell;
}

static struct cell integer_cell(const char *key, long double value)
{
    if (value >= 0)
        return count_cell(key, (uint64_t)value);
    struct cell cell = {.key = key};
    snprintf(cell.value, sizeof cell.value, "%" PRId64, (int64_t)value);
    return cell;
}

static void print_statistics(struct printer *printer, const struct array *array,
                             const struct summary *summary, size_t indent)
{
    bool integers = array->dtype->kind == DTYPE_SIGNED || array->dtype->kind == DTYPE_UNSIGNED;
    enum float_width width = integers ? FLOAT_64 : array_float_width(array);
    struct cell cells[] = {
        integers ? integer_cell("min", summary->min) : real_cell("min", summary->min, width),
        integers ? integer_cell("max", summary->max) : real_cell("max", summary->max, width),
        real_cell("mean", summary->mean, width),
        real_cell("std", summary->deviation, width),
    };
    print_table(printer, cells, sizeof cells / sizeof *cells, NULL, indent);
}

void array_print_summary(struct printer *printer, const struct array *array, size_t indent)
{
    static const char *const number_keys[] = {"nan", "-inf", "-", "0", "+", "+inf"};
    static const char *const bool_keys[CATEGORY_COUNT] = {
        [CATEGORY_ZERO] = "False", [CATEGORY_POSITIVE] = "True"};
    enum dtype_kind kind = array->dtype->kind;
    if (array->count < 2 || kind == DTYPE_STRING || kind == DTYPE_COMPLEX)
        return;
    struct summary summary = summarize(array);
    struct cell cells[CATEGORY_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        if (summary.counts[i] > 0)
            cells[count++] =
                count_cell(kind == DTYPE_BOOL ? bool_keys[i] : number_keys[i], summary.counts[i]);
    struct cell total = count_cell("total", array->count);
    print_table(printer, cells, count, &total, indent);
    if (kind != DTYPE_BOOL && summary.finite > 0)
        print_statistics(printer, array, &summary, indent);
}
