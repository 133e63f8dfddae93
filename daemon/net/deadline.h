/* deadline.h: how long the daemon waits for a slow client. */
#ifndef DAEMON_DEADLINE_H
#define DAEMON_DEADLINE_H

#include <stdint.h>

/* Before the loops run. */
void deadlines_init(uint64_t timeout_ms);
uint64_t deadline_timeout_ms(void);

#endif
