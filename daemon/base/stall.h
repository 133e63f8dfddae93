/* stall.h: notices, at little cost, that a page fault has made the calling thread wait for a disk.
 */
#ifndef DAEMON_STALL_H
#define DAEMON_STALL_H

#include <stdbool.h>
#include <stdint.h>

/* How many steps that may fault to take between two checks. */
#define STALL_CHECK_EVERY 8

/* Whether that has happened since *since_ns, by uv_hrtime(), which it moves on to now. */
bool stall_check(uint64_t *since_ns);

#endif
