/* array_text.h: prints an array for people. Each line starts with `indent` spaces. */
#ifndef DECODE_ARRAY_TEXT_H
#define DECODE_ARRAY_TEXT_H

#include "lib/decode/array.h"
#include "lib/decode/printer.h"

/* As in numpy: of more items than the threshold, only those at either edge are shown. */
#define ABRIDGE_THRESHOLD 1000
#define ABRIDGE_EDGE 3

/* The item to show after number `index`, of `count`. */
static inline uint64_t abridge_next(uint64_t index, uint64_t count, bool abridged)
{
    bool skips = abridged && index + 1 == ABRIDGE_EDGE && count > 2 * ABRIDGE_EDGE;
    return skips ? count - ABRIDGE_EDGE : index + 1;
}

/*
 * As numpy's repr() does, without its dtype and shape suffix. A shape may declare far more elements
 * than are stored; showing those is paid from *allowance, and if that is too low the array is shown
 * flat and abridged.
 */
void array_print_values(struct printer *printer, const struct array *array, size_t indent,
                        uint64_t *allowance);
/* The tables of TensorFlow's debugger, for an array of several real numbers or bools. */
void array_print_summary(struct printer *printer, const struct array *array, size_t indent);

#endif
