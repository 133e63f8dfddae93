/* settings_file.h: the lines of a small text file that an operator has written. */
#ifndef DAEMON_SETTINGS_FILE_H
#define DAEMON_SETTINGS_FILE_H

#include "record.h"

struct settings_file {
    const char *path;
    unsigned line_number; /* of the line last taken, from 1 */
    char *text;
    char *rest;
};

/* `what` names the kind of file in messages. Call settings_file_fini() whatever the result. */
rec_status settings_file_read_blocking(struct settings_file *file, const char *path,
                                       const char *what, rec_error *err);
void settings_file_fini(struct settings_file *file);
/* The next line, without its indentation or its end; NULL after the last. It may be changed. */
char *settings_file_next(struct settings_file *file);
/* Fails with `fault`, after the path and the line's number. */
rec_status settings_file_refuse(const struct settings_file *file, const char *fault,
                                rec_error *err);

#endif
