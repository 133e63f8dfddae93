/* census.h: counts the open connections of both protocols, on all loops. */
#ifndef DAEMON_CENSUS_H
#define DAEMON_CENSUS_H

void census_enter(void);
void census_leave(void);
unsigned census_count(void);

#endif
