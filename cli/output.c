/* output.c: writes records in each format, and notices when that fails. */
#include "cli/output.h"

#include "cli/report.h"
#include "proto/text.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_CHARACTER 4

/* There is one standard output, and only the main thread writes to it. */
static struct {
    enum format format;
    int write_errno;
    char buffer[64 * 1024];
} output;

bool format_parse(const char *name, enum format *format)
{
    static const char *const names[] = {
        [FORMAT_TFRECORD] = "tfrecord", [FORMAT_RAW] = "raw", [FORMAT_LINES] = "lines"};
    for (enum format known = FORMAT_TFRECORD; known <= FORMAT_LINES; known++) {
        if (strcmp(name, names[known]) == 0) {
            *format = known;
            return true;
        }
    }
    return false;
}

void output_start(enum format format)
{
    output.format = isatty(STDOUT_FILENO) ? FORMAT_ESCAPED : format;
    setvbuf(stdout, output.buffer, _IOFBF, sizeof output.buffer);
}

static void put(const void *data, size_t size)
{
    if (!output.write_errno && fwrite_unlocked(data, 1, size, stdout) != size)
        output.write_errno = errno;
}

/* Returns how many of the `left` bytes it has shown. */
static size_t put_character(const uint8_t *at, size_t left)
{
    char character[MAX_CHARACTER + 1] = {0};
    memcpy(character, at, left < MAX_CHARACTER ? left : MAX_CHARACTER);
    size_t length = text_utf8_length(character);
    if (length == 0)
        length = 1;
    character[length] = '\0';

    char escaped[4 * MAX_CHARACTER + 1];
    text_for_terminal(escaped, sizeof escaped, character);
    const char *shown = escaped;
    if (*at == '\0')
        shown = "\\x00";
    else if (*at == '\\')
        shown = "\\\\";
    put(shown, strlen(shown));
    return length;
}

bool output_record(const rec_record *record)
{
    if (output.format == FORMAT_TFRECORD) {
        put(record->data - REC_HEADER_SIZE, record->size + REC_FRAME_OVERHEAD);
    } else if (output.format == FORMAT_ESCAPED) {
        for (size_t done = 0; done < record->size;)
            done += put_character(record->data + done, record->size - done);
    } else {
        put(record->data, record->size);
    }
    if (output.format == FORMAT_LINES || output.format == FORMAT_ESCAPED)
        put("\n", 1);
    return !output.write_errno;
}

bool output_flush(void)
{
    if (!output.write_errno && fflush(stdout) != 0)
        output.write_errno = errno;
    return !output.write_errno;
}

bool output_pause(int ms)
{
    if (output_flush() && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, ms) > 0) {
        raise(SIGPIPE);
        output.write_errno = EPIPE;
    }
    return !output.write_errno;
}

int output_finish(void)
{
    if (output_flush() && !ferror(stdout))
        return EXIT_SUCCESS;
    rec_error err;
    rec_fail_errno(&err, output.write_errno ? output.write_errno : EIO, REC_NO_OFFSET,
                   "cannot write");
    return report_error("standard output", &err);
}
