/*
 * fuzz_trace.c: records of event files and dumps, within a budget. The input is the budget, then
 * records: a part (1 byte), a size (2) and a payload.
 */
#include "tests/fuzz/graph.h"

struct allowance {
    size_t limit;
    size_t taken;
};

static rec_status take_memory(void *context, size_t size, rec_error *err)
{
    struct allowance *allowance = context;
    if (size > allowance->limit - allowance->taken)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET, "over the budget");
    allowance->taken += size;
    return REC_OK;
}

static void give_memory(void *context, size_t size)
{
    struct allowance *allowance = context;
    REQUIRE(size <= allowance->taken);
    allowance->taken -= size;
}

/* Also fails if a call failed without describing it. */
static bool succeeded(rec_status status, rec_error *err)
{
    REQUIRE(status == REC_OK || status == REC_BAD_REQUEST || status == REC_TOO_LARGE);
    REQUIRE(status == REC_OK || (err->status == status && err->detail[0]));
    *err = (rec_error){0};
    return status == REC_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct recipe recipe = {data, size};
    struct allowance allowance = {.limit = take(&recipe, 1) << 14};
    rec_budget budget = {take_memory, give_memory, &allowance};
    rec_trace *trace = NULL;
    rec_error err = {0};
    REQUIRE(rec_trace_new(&budget, &trace, &err) == REC_OK);
    while (recipe.left > 0) {
        rec_trace_part part = (rec_trace_part)(take(&recipe, 1) % 4);
        struct recipe record = take_bytes(&recipe, take(&recipe, 2));
        /* A copy of the exact size shows reads past its end, and pointers that are kept. */
        void *payload = malloc(record.left + !record.left);
        REQUIRE(payload);
        memcpy(payload, record.next, record.left);
        succeeded(rec_trace_add(trace, part, payload, record.left, 0, &err), &err);
        free(payload);
    }

    struct byte_buffer output = {0};
    if (succeeded(rec_trace_write(trace, (rec_sink){gather, &output}, &err), &err))
        require_json(&output, 0);
    byte_buffer_fini(&output);
    rec_ops *ops = NULL;
    bool has_ops = succeeded(rec_trace_ops(trace, &ops, &err), &err);
    rec_trace_free(trace);
    if (has_ops)
        output = all_defs(ops);
    byte_buffer_fini(&output);
    rec_ops_free(ops);
    REQUIRE(allowance.taken == 0);
    return 0;
}
