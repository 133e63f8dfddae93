/* printer.c: buffered output to a sink. */
#include "lib/decode/printer.h"

void printer_init(struct printer *printer, rec_sink sink, rec_error *err)
{
    printer->sink = sink;
    printer->err = err;
    printer->status = REC_OK;
    printer->used = 0;
}

rec_status printer_flush(struct printer *printer)
{
    if (printer->status == REC_OK && printer->used > 0)
        printer->status = printer->sink.write(printer->sink.context, printer->buffer, printer->used,
                                              printer->err);
    printer->used = 0;
    return printer->status;
}

void print_bytes(struct printer *printer, const void *bytes, size_t size)
{
    const char *at = bytes;
    while (size > 0) {
        if (printer->used == sizeof printer->buffer && printer_flush(printer) != REC_OK)
            return;
        size_t room = sizeof printer->buffer - printer->used;
        size_t part = size < room ? size : room;
        memcpy(printer->buffer + printer->used, at, part);
        printer->used += part;
        at += part;
        size -= part;
    }
}

void print_repeated(struct printer *printer, char character, size_t count)
{
    while (count-- > 0)
        print_char(printer, character);
}

void print_unsigned(struct printer *printer, uint64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    print_bytes(printer, digits + start, sizeof digits - start);
}

void print_signed(struct printer *printer, int64_t number)
{
    if (number < 0)
        print_char(printer, '-');
    print_unsigned(printer, number < 0 ? -(uint64_t)number : (uint64_t)number);
}
