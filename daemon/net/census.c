#include "daemon/net/census.h"

#include <stdatomic.h>

static atomic_uint connections;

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
