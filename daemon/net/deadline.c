#include "daemon/net/deadline.h"

static uint64_t client_timeout_ms = 60000;

void deadlines_init(uint64_t timeout_ms)
{
    client_timeout_ms = timeout_ms;
}

uint64_t deadline_timeout_ms(void)
{
    return client_timeout_ms;
}
