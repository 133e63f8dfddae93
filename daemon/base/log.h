/* log.h: one line per event on standard error, safe for terminals. Any thread may log. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

/* Lines past 20 a second are counted, not written. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For rare events that must never be dropped. */
void log_notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
