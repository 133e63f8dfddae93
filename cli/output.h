/* output.h: records on standard output. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "record.h"

enum format {
    FORMAT_UNSET,
    FORMAT_TFRECORD,
    FORMAT_RAW,
    FORMAT_LINES,
    FORMAT_ESCAPED /* a line of harmless text per record, which is all that a terminal gets */
};

bool format_parse(const char *name, enum format *format);

/* Call before anything is written. */
void output_start(enum format format);
/* A target_sink. Returns false once a write has failed, which output_finish() reports. */
bool output_record(const rec_record *record);
/* Hands over what has been written. Returns false as output_record() does. */
bool output_flush(void);
/* Flushes and sleeps. A pipe whose reader has left counts as a failed write, with its SIGPIPE. */
bool output_pause(int ms);
/* Flushes, reports any failed write to standard output, and returns the exit status. */
int output_finish(void);

#endif
