/* metered.h: a sink that gathers text, and a budget that can refuse any one request. */
#ifndef TESTS_METERED_H
#define TESTS_METERED_H

#include "record_decode.h"
#include "tests/support/blob.h"

static inline rec_status gather(void *blob, const void *bytes, size_t size, rec_error *err)
{
    (void)err;
    blob_add(blob, bytes, size);
    return REC_OK;
}

struct meter {
    size_t taken;
    size_t requests;
    size_t refused_request; /* from 1; 0 for none */
};

static inline rec_status meter_take(void *context, size_t size, rec_error *err)
{
    struct meter *meter = context;
    if (++meter->requests == meter->refused_request)
        return rec_fail(err, REC_BUSY, REC_NO_OFFSET, "refused");
    meter->taken += size;
    return REC_OK;
}

static inline void meter_give(void *context, size_t size)
{
    ((struct meter *)context)->taken -= size;
}

#endif
