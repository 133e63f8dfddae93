/* literal.h: strings and bytes for people: on one line, safe for a terminal, and cut when long. */
#ifndef DECODE_LITERAL_H
#define DECODE_LITERAL_H

#include "lib/decode/printer.h"
#include "lib/pb.h"

/* How many bytes are shown of text, and of anything else. */
#define LITERAL_TEXT_LIMIT 1000
#define LITERAL_BINARY_LIMIT 48
#define LITERAL_SIZE (4 * LITERAL_TEXT_LIMIT + 48)

/* Writes b'...' as Python does, and "... (N bytes)" if it is cut. Returns the length. */
size_t literal_of_bytes(struct pb_span bytes, char text[LITERAL_SIZE]);
void literal_print_bytes(struct printer *printer, struct pb_span bytes);
/* Prints UTF-8 as a JSON string, cut likewise. */
void literal_print_string(struct printer *printer, struct pb_span string);

#endif
