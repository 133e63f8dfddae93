/* reload.h: SIGHUP, which takes up new tokens and a new log level. */
#ifndef DAEMON_RELOAD_H
#define DAEMON_RELOAD_H

#include "daemon/options.h"

/* Before any thread starts. From now on, SIGHUP never ends the process: it waits its turn. */
rec_status reload_init(rec_error *err);
/* On loop 0. `options` are those in use. */
void reload_start(const struct options *options);
void reload_stop(void);
/* After the pools have ended, whatever reload_init() gave. */
void reload_fini(void);

#endif
