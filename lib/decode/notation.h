/* notation.h: writes the floats of an array alike, in the notation that numpy would choose. */
#ifndef DECODE_NOTATION_H
#define DECODE_NOTATION_H

#include "lib/decode/decimal.h"

/* Starts zeroed but for the first two fields. */
struct notation {
    enum float_width width;
    bool plus; /* gives every number a sign */

    double least; /* of the magnitudes that are finite and not zero */
    double greatest;
    bool scientific;

    int left;  /* characters before the point */
    int right; /* digits after it */
    int exponent_digits;
    int special_length; /* of the longest "nan" or "inf" */
};

/* Every number goes through each of these in turn: first all are surveyed, then all measured. */
void notation_survey(struct notation *notation, double value);
void notation_measure(struct notation *notation, double value);
/*
 * Pads with spaces, so that all have one length and their points line up. Returns that length.
 * `text` has room for DECIMAL_TEXT_SIZE bytes.
 */
size_t notation_write(const struct notation *notation, double value, char *text);

#endif
