/* graph.h: what the fuzz targets for graphs and the op registry share. */
#ifndef TESTS_FUZZ_GRAPH_H
#define TESTS_FUZZ_GRAPH_H

#include "record_graph.h"
#include "tests/fuzz/fuzz.h"

#include <cJSON.h>

#define MAX_OUTPUT (1 << 20)

static inline rec_status gather(void *context, const void *bytes, size_t size, rec_error *err)
{
    struct byte_buffer *output = context;
    if (output->size > MAX_OUTPUT)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET, "enough");
    buffer_add(output, bytes, size);
    return REC_OK;
}

static inline void require_json(const struct byte_buffer *output, size_t start)
{
    cJSON *json = cJSON_ParseWithLength((const char *)output->data + start, output->size - start);
    REQUIRE(cJSON_IsObject(json));
    cJSON_Delete(json);
}

/* The OpDef and the ApiDef of every op, one after the other. */
static inline struct byte_buffer all_defs(const rec_ops *ops)
{
    struct byte_buffer output = {0};
    for (size_t i = 0; i < 2 * rec_ops_count(ops); i++) {
        const char *name = rec_ops_name(ops, i / 2);
        REQUIRE(i < 2 || strcmp(rec_ops_name(ops, i / 2 - 1), name) < 0);
        size_t start = output.size;
        rec_status status = (i % 2 ? rec_ops_api_def
                                   : rec_ops_op_def)(ops, name, (rec_sink){gather, &output}, NULL);
        REQUIRE(status == REC_OK || status == REC_TOO_LARGE);
        if (status == REC_OK)
            require_json(&output, start);
    }
    return output;
}

#endif
