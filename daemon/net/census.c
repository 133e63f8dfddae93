#include "daemon/net/census.h"

#include <stdatomic.h>

#include "daemon/base/budget.h"
#include "daemon/base/log.h"

static atomic_uint connections;
static _Atomic uint64_t held;

void census_enter(void)
{
    connections++;
}

void census_leave(void)
{
    connections--;
}

unsigned census_count(void)
{
    return connections;
}

/* Idle connections must leave something for requests. */
bool census_has_room(uint64_t bytes)
{
    if (held + bytes <= budget_size() - budget_size() / 4 && budget_has_room(bytes))
        return true;
    log_line("turned a client away: --memory has no room beside %u connections", census_count());
    return false;
}

void census_enter_with(uint64_t bytes)
{
    census_enter();
    held += bytes;
    budget_overdraw(bytes);
}

void census_leave_with(uint64_t bytes)
{
    census_leave();
    held -= bytes;
    budget_give(bytes);
}
