/* banner.h: tells the user where the daemon listens, and what to try first. */
#ifndef DAEMON_BANNER_H
#define DAEMON_BANNER_H

#include "daemon/options.h"

/* Looks for a file to suggest. The caller frees the text. */
char *banner_compose_blocking(bool is_writable);
/* What --check-config says when all is well. */
void banner_print_verdict(const struct options *options);

#endif
