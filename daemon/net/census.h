/* census.h: counts the open connections of both protocols, on all loops, and their memory. */
#ifndef DAEMON_CENSUS_H
#define DAEMON_CENSUS_H

#include <stdbool.h>
#include <stdint.h>

void census_enter(void);
void census_leave(void);
unsigned census_count(void);

/* Whether the budget allows one more connection that holds `bytes`. If not, it logs that. */
bool census_has_room(uint64_t bytes);
/* Like census_enter() and census_leave(), for a connection that holds `bytes` all its life. */
void census_enter_with(uint64_t bytes);
void census_leave_with(uint64_t bytes);

#endif
