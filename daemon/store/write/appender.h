/*
 * appender.h: queues appends by file name. One group per name is in flight, and what arrives
 * meanwhile forms the next, so group commit needs no timer.
 */
#ifndef DAEMON_APPENDER_H
#define DAEMON_APPENDER_H

#include "daemon/store/write/change.h"

/* At most `max_open` files stay claimed between their appends. */
void appender_init(size_t max_open);
/* On each loop. */
void appender_start(void);
void appender_stop(void);
/* Once the pools have ended. */
void appender_fini(void);

/* Calls change->done later, on this loop. Changes under one name are applied in this order. */
void appender_submit(struct change *change);

#endif
