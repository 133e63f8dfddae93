/* server.h: starts the layers in order, serves until a signal, and stops them without loss. */
#ifndef DAEMON_SERVER_H
#define DAEMON_SERVER_H

#include "daemon/options.h"

/* Whether server_run() would accept the options. It changes nothing. */
rec_status server_check(const struct options *options, rec_error *err);
/* The root and the listeners are open. `banner` is printed once every loop is serving. */
rec_status server_run(const struct options *options, const char *banner, rec_error *err);

#endif
