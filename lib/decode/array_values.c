/* array_values.c: lays out the elements of an array as numpy does. */
#include "lib/decode/array_text.h"

#include "lib/decode/literal.h"
#include "lib/decode/notation.h"

#include <inttypes.h>
#include <stdio.h>

#define LINE_WIDTH 75
#define OPENING "array("
/* Each axis adds brackets and lines to every element, so an array of more is shown flat. */
#define MAX_RANK 16

struct layout {
    struct printer *printer;
    const struct array *array;
    size_t indent;
    unsigned rank;
    const uint64_t *dims;
    bool abridged;
    struct notation parts[2]; /* real and imaginary */
    size_t integer_length;
    size_t column; /* not counting the indent */
    char word[LITERAL_SIZE];
};

static uint64_t shown_count(const struct layout *layout)
{
    uint64_t shown = 1;
    for (unsigned i = 0; i < layout->rank; i++)
        shown *= layout->dims[i] < 2 * ABRIDGE_EDGE ? layout->dims[i] : 2 * ABRIDGE_EDGE;
    return layout->abridged ? shown : layout->array->count;
}

/* The place in the array of shown element `number`. */
static uint64_t shown_index(const struct layout *layout, uint64_t number)
{
    if (!layout->abridged)
        return number;
    uint64_t index = 0;
    uint64_t stride = 1;
    for (unsigned axis = layout->rank; axis-- > 0; stride *= layout->dims[axis]) {
        uint64_t size = layout->dims[axis];
        uint64_t shown = size < 2 * ABRIDGE_EDGE ? size : 2 * ABRIDGE_EDGE;
        uint64_t place = number % shown;
        index += stride * (place < ABRIDGE_EDGE ? place : place + size - shown);
        number /= shown;
    }
    return index;
}

static size_t write_integer(struct layout *layout, union element element)
{
    int length = (int)layout->integer_length;
    if (layout->array->dtype->kind == DTYPE_SIGNED)
        return (size_t)snprintf(layout->word, LITERAL_SIZE, "%*" PRId64, length, element.integer);
    return (size_t)snprintf(layout->word, LITERAL_SIZE, "%*" PRIu64, length, element.natural);
}

/* Finds the width and notation that all shown elements share. */
static void measure(struct layout *layout)
{
    enum dtype_kind kind = layout->array->dtype->kind;
    bool integers = kind == DTYPE_SIGNED || kind == DTYPE_UNSIGNED;
    unsigned parts = kind == DTYPE_COMPLEX ? 2 : kind == DTYPE_FLOAT || kind == DTYPE_BFLOAT;
    uint64_t shown = shown_count(layout);
    for (uint64_t i = 0; i < shown; i++) {
        union element element = array_element(layout->array, shown_index(layout, i));
        if (integers)
            layout->integer_length = write_integer(layout, element);
        for (unsigned part = 0; part < parts; part++)
            notation_survey(&layout->parts[part], element.parts[part]);
    }
    for (uint64_t i = 0; i < shown && parts > 0; i++) {
        union element element = array_element(layout->array, shown_index(layout, i));
        for (unsigned part = 0; part < parts; part++)
            notation_measure(&layout->parts[part], element.parts[part]);
    }
}

static size_t write_complex(struct layout *layout, union element element)
{
    char *word = layout->word;
    size_t length = notation_write(&layout->parts[0], element.parts[0], word);
    length += notation_write(&layout->parts[1], element.parts[1], word + length);
    size_t end = length;
    while (word[end - 1] == ' ')
        end--;
    word[length] = ' ';
    word[end] = 'j';
    return length + 1;
}

/* Into layout->word. Returns the length. */
static size_t write_element(struct layout *layout, uint64_t index)
{
    union element element = array_element(layout->array, index);
    const char *truth = layout->rank > 0 ? " True" : "True";
    switch (layout->array->dtype->kind) {
    case DTYPE_BOOL:
        return (size_t)(stpcpy(layout->word, element.natural ? truth : "False") - layout->word);
    case DTYPE_STRING:
        return literal_of_bytes(pb_span_of(element.bytes.data, element.bytes.len), layout->word);
    case DTYPE_SIGNED:
    case DTYPE_UNSIGNED:
        return write_integer(layout, element);
    case DTYPE_COMPLEX:
        return write_complex(layout, element);
    default:
        return notation_write(&layout->parts[0], element.parts[0], layout->word);
    }
}

static void put(struct layout *layout, const char *text, size_t length)
{
    print_bytes(layout->printer, text, length);
    layout->column += length;
}

/* Goes on below the first item along `axis`. */
static void break_line(struct layout *layout, unsigned axis, size_t newlines)
{
    print_repeated(layout->printer, '\n', newlines);
    layout->column = strlen(OPENING) + axis + 1;
    print_repeated(layout->printer, ' ', layout->indent + layout->column);
}

/* Leaves room on the line for all the closing brackets that may follow. */
static void put_in_row(struct layout *layout, const char *word, size_t length, bool first)
{
    if (!first) {
        put(layout, ",", 1);
        if (layout->column + 1 + length + layout->rank + 1 > LINE_WIDTH)
            break_line(layout, layout->rank - 1, 1);
        else
            put(layout, " ", 1);
    }
    put(layout, word, length);
}

static void end_block(struct layout *layout, unsigned axis)
{
    put(layout, ",", 1);
    break_line(layout, axis, layout->rank - axis - 1);
}

/* Prints the `count` elements from `start` on. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_RANK bounds it. */
static void put_axis(struct layout *layout, unsigned axis, uint64_t start, uint64_t count)
{
    uint64_t size = layout->dims[axis];
    bool is_row = axis + 1 == layout->rank;
    put(layout, "[", 1);
    for (uint64_t i = 0, next; i < size && layout->printer->status == REC_OK; i = next) {
        next = abridge_next(i, size, layout->abridged);
        if (is_row) {
            put_in_row(layout, layout->word, write_element(layout, start + i), i == 0);
            if (next > i + 1)
                put_in_row(layout, "...", 3, false);
            continue;
        }
        put_axis(layout, axis + 1, start + i * (count / size), count / size);
        if (next < size)
            end_block(layout, axis);
        if (next > i + 1) {
            put(layout, "...", 3);
            end_block(layout, axis);
        }
    }
    put(layout, "]", 1);
}

void array_print_values(struct printer *printer, const struct array *array, size_t indent,
                        uint64_t *allowance)
{
    enum float_width width = array_float_width(array);
    struct layout layout = {
        .printer = printer,
        .array = array,
        .indent = indent,
        .rank = array->rank,
        .dims = array->dims,
        .abridged = array->count > ABRIDGE_THRESHOLD,
        .parts = {{.width = width}, {.width = width, .plus = true}},
    };
    uint64_t shown = shown_count(&layout);
    uint64_t unstored = shown > array->stored + 1 ? shown - array->stored : 0;
    bool is_dear = unstored > *allowance;
    if (is_dear)
        layout.abridged = true;
    else
        *allowance -= unstored;
    if (array->count == 0 || array->rank > MAX_RANK || is_dear) {
        layout.rank = 1;
        layout.dims = &array->count;
    }
    measure(&layout);
    print_repeated(printer, ' ', indent);
    put(&layout, OPENING, strlen(OPENING));
    if (layout.rank == 0)
        put(&layout, layout.word, write_element(&layout, 0));
    else
        put_axis(&layout, 0, 0, array->count);
    print_text(printer, ")\n");
}
