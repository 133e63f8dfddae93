#include "daemon/base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#include "proto/text.h"

#define LINES_PER_SECOND 20

static struct {
    pthread_mutex_t lock; /* guards the rest */
    time_t second;
    unsigned written;
    unsigned dropped;
} rate = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* If another line may be written, sets how many were dropped before it. */
static bool admit(unsigned *dropped)
{
    time_t now = time(NULL);
    pthread_mutex_lock(&rate.lock);
    if (now != rate.second) {
        rate.second = now;
        rate.written = 0;
    }
    bool admitted = rate.written < LINES_PER_SECOND;
    *dropped = rate.dropped;
    rate.written += admitted;
    rate.dropped = admitted ? 0 : rate.dropped + 1;
    pthread_mutex_unlock(&rate.lock);
    return admitted;
}

__attribute__((format(printf, 1, 0))) static void write_line(const char *format, va_list arguments)
{
    char text[2048];
    char escaped[4096];
    vsnprintf(text, sizeof text, format, arguments);
    text_for_terminal(escaped, sizeof escaped, text);
    fprintf(stderr, "recordd: %s\n", escaped);
}

void log_line(const char *format, ...)
{
    unsigned dropped;
    if (!admit(&dropped))
        return;
    if (dropped)
        fprintf(stderr, "recordd: %u log lines were dropped\n", dropped);
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

void log_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}
