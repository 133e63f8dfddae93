#include "daemon/base/settings_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/pool.h"

#define MAX_BYTES MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Returns 0 or an errno value. A pipe is read to its end, but one with no writer is not awaited. */
static int read_up_to(const char *path, char *text, size_t capacity, size_t *size)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return errno;
    fcntl(fd, F_SETFL, 0);
    FILE *stream = must_have(fdopen(fd, "r"));
    *size = fread(text, 1, capacity, stream);
    int error = ferror(stream) ? errno : 0;
    fclose(stream);
    return error;
}

rec_status settings_file_read_blocking(struct settings_file *file, const char *path,
                                       const char *what, rec_error *err)
{
    MAY_BLOCK();
    *file = (struct settings_file){.path = path, .text = must_zalloc(MAX_BYTES + 2)};
    size_t size = 0;
    int error = read_up_to(path, file->text, MAX_BYTES + 1, &size);
    if (error)
        return rec_fail_errno(err, error, REC_NO_OFFSET, "cannot read the %s %s", what, path);
    if (size > MAX_BYTES)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "%s has over 1 MiB, so it is no %s",
                        path, what);
    if (strlen(file->text) < size)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "%s has zero bytes in it; save the %s as UTF-8, not UTF-16", path, what);
    file->rest = file->text + (strncmp(file->text, BYTE_ORDER_MARK, 3) ? 0 : 3);
    return REC_OK;
}

void settings_file_fini(struct settings_file *file)
{
    free(file->text);
}

char *settings_file_next(struct settings_file *file)
{
    if (!*file->rest)
        return NULL;
    char *line = file->rest + strspn(file->rest, " \t\f\v");
    char *end = line + strcspn(line, "\r\n");
    file->rest = end + (!strncmp(end, "\r\n", 2) ? 2 : *end != '\0');
    *end = '\0';
    file->line_number++;
    return line;
}

rec_status settings_file_refuse(const struct settings_file *file, const char *fault, rec_error *err)
{
    return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "%s:%u: %s", file->path, file->line_number,
                    fault);
}
