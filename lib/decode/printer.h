/* printer.h: buffered output to a sink. The first failure sticks, and later calls do nothing. */
#ifndef DECODE_PRINTER_H
#define DECODE_PRINTER_H

#include "lib/record_decode.h"

#include <string.h>

struct printer {
    rec_sink sink;
    rec_error *err;
    rec_status status; /* long loops should look at it; a caller's own failure may be put here */
    size_t used;
    char buffer[16 << 10];
};

void printer_init(struct printer *printer, rec_sink sink, rec_error *err);
/* Hands the sink what is buffered. Returns the first failure. */
rec_status printer_flush(struct printer *printer);

void print_bytes(struct printer *printer, const void *bytes, size_t size);
void print_repeated(struct printer *printer, char character, size_t count);
void print_unsigned(struct printer *printer, uint64_t number);
void print_signed(struct printer *printer, int64_t number);

static inline void print_text(struct printer *printer, const char *text)
{
    print_bytes(printer, text, strlen(text));
}

static inline void print_char(struct printer *printer, char character)
{
    if (printer->used == sizeof printer->buffer)
        printer_flush(printer);
    printer->buffer[printer->used++] = character;
}

#endif
