/* banner.h: tells the user where the daemon listens, and what to try first. */
#ifndef DAEMON_BANNER_H
#define DAEMON_BANNER_H

#include <stdbool.h>

/* Looks for a file to suggest. The caller frees the text. */
char *banner_compose_blocking(bool is_writable);

#endif
