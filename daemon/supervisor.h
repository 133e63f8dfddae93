/* supervisor.h: what systemd hands to the daemon, and hears from it. Without systemd, nothing. */
#ifndef DAEMON_SUPERVISOR_H
#define DAEMON_SUPERVISOR_H

#include "record.h"

/* Makes listeners of the sockets that were passed: HTTP, but for those named "binary". */
rec_status supervisor_adopt_sockets(bool may_be_public, rec_error *err);

/* On loop 0, once every loop serves. Reports readiness, and begins to feed the watchdog. */
void supervisor_start(void);
/* On loop 0, when draining begins. */
void supervisor_stop(void);
/* After the loops have ended. */
void supervisor_fini(void);

#endif
