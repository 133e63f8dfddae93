/* permissions.h: checks at the start that the daemon's user may use a path, and says how to mend
 * it. */
#ifndef DAEMON_PERMISSIONS_H
#define DAEMON_PERMISSIONS_H

#include <stdbool.h>

/* Logs the reason for a refusal. A folder must be searchable too. */
bool permissions_allow_blocking(const char *path, bool for_writing);

#endif
