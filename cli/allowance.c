/* allowance.c: bounds the memory for decoding. */
#include "cli/allowance.h"

#define MAX_GIB 2

static size_t left = (size_t)MAX_GIB << 30;

static rec_status take(void *context, size_t size, rec_error *err)
{
    (void)context;
    if (size > left)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "Decoding this would take over %d GiB of memory", MAX_GIB);
    left -= size;
    return REC_OK;
}

static void give(void *context, size_t size)
{
    (void)context;
    left += size;
}

const rec_budget allowance = {take, give, NULL};
