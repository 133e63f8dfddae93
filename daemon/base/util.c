#include "daemon/base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void invariant_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "recordd: bug: %s:%d: %s does not hold\n", file, line, condition);
    abort();
}

void *must_have(void *allocated)
{
    if (!allocated) {
        fputs("recordd: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *must_zalloc(size_t size)
{
    return must_have(calloc(1, size ? size : 1));
}

char *must_strdup(const char *text)
{
    return must_have(strdup(text));
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must_have(length < 0 ? NULL : text);
}
