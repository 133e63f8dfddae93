/* fuzz_text_format.c: text as an OpList, and as a put, which must change nothing if it fails. */
#include "tests/fuzz/graph.h"

static const char op_list[] =
    "op { name: 'A' input_arg { name: 'x' } input_arg { name: 'y' description: '`x`' }"
    "     output_arg { name: 'z' } attr { name: 'T' } summary: '`A` of `x`, `y` and `T`' }"
    "op { name: 'B' }";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_ops *ops = NULL;
    rec_error err;
    if (rec_ops_from_text((const char *)data, size, &ops, &err) == REC_OK) {
        struct byte_buffer defs = all_defs(ops);
        byte_buffer_fini(&defs);
        rec_ops_free(ops);
    }

    REQUIRE(rec_ops_from_text(op_list, strlen(op_list), &ops, &err) == REC_OK);
    struct byte_buffer before = all_defs(ops);
    rec_status status = rec_ops_put(ops, (const char *)data, size, &err);
    struct byte_buffer after = all_defs(ops);
    if (status != REC_OK) {
        REQUIRE(status == REC_BAD_REQUEST && strncmp(err.detail, "line ", 5) == 0);
        unsigned long line = strtoul(err.detail + 5, NULL, 10);
        REQUIRE(line >= 1 && line <= size);
        REQUIRE(before.size == after.size && same_bytes(before.data, after.data, after.size));
    }
    byte_buffer_fini(&before);
    byte_buffer_fini(&after);
    rec_ops_free(ops);
    return 0;
}
