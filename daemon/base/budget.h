/*
 * budget.h: the one account of all memory that clients make the daemon hold. Any thread may use it.
 *
 * What is taken must leave room for smaller things, so that small requests are still served while
 * large ones fill the budget. That room lies above budget_size(), and is a tenth of it.
 */
#ifndef DAEMON_BUDGET_H
#define DAEMON_BUDGET_H

#include "record.h"

void budget_init(uint64_t bytes);
/* On each loop. */
void budget_start(void);
/* Gives back what this loop keeps at hand, and returns freed memory to the system. */
void budget_settle(void);

bool budget_take(uint64_t bytes);
/* The error for what could not be taken now, but may fit later. */
rec_status budget_fail_busy(rec_error *err);
/* Whether one more connection of that size fits. */
bool budget_has_room(uint64_t bytes);
/* For what cannot be refused any more. The caller sees to it that there is little of that. */
void budget_overdraw(uint64_t bytes);
void budget_give(uint64_t bytes);

uint64_t budget_spent(void);
uint64_t budget_size(void);
/* Whether so little is left that nobody should work ahead. */
bool budget_is_tight(void);

#endif
