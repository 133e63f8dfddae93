/*
 * fuzz_columns.c: decodes the input as a batch of Examples. The columns must be consistent, and a
 * record must decode alone as it does in the batch.
 */
#include "tests/fuzz/fuzz.h"

#include "lib/columns/record_columns.h"

#define MAX_RECORDS 8

static void check_rows(const rec_rows *rows, size_t item_count)
{
    REQUIRE(rows->offsets[0] == 0 && rows->offsets[rows->count] == (int64_t)item_count);
    for (size_t i = 0; i < rows->count; i++) {
        int64_t width = rows->offsets[i + 1] - rows->offsets[i];
        REQUIRE(width >= 0 && (rows->width < 0 || width == rows->width));
    }
}

static void check_column(const rec_column *column, size_t record_count)
{
    const rec_rows *records = &column->records;
    REQUIRE(records->count == record_count);
    check_rows(records, column->key.is_list ? column->steps.count : column->value_count);
    if (column->key.is_list)
        check_rows(&column->steps, column->value_count);
    REQUIRE(column->key.kind != REC_KIND_NONE || column->value_count == 0);
    for (size_t i = 0; i < record_count; i++)
        REQUIRE(column->present[i] ||
                (records->width < 0 && records->offsets[i] == records->offsets[i + 1]));
}

/* Where the values of that record start. */
static size_t first_value(const rec_column *column, size_t record)
{
    int64_t first = column->records.offsets[record];
    return (size_t)(column->key.is_list ? column->steps.offsets[first] : first);
}

static void check_alone(const rec_column *column, const rec_bytes *payloads, size_t record)
{
    static const size_t sizes[] = {0, sizeof(rec_bytes), sizeof(float), sizeof(int64_t)};
    rec_columns alone;
    REQUIRE(rec_columns_decode(&payloads[record], 1, &column->key, 1, false, &alone, NULL) ==
            REC_OK);
    REQUIRE(alone.count == 1 && alone.columns->present[0] == column->present[record]);
    size_t first = first_value(column, record), count = first_value(column, record + 1) - first;
    size_t size = sizes[column->key.kind];
    REQUIRE(alone.columns->value_count == count);
    REQUIRE(count == 0 || same_bytes(alone.columns->values,
                                     (const uint8_t *)column->values + first * size, count * size));
    rec_columns_fini(&alone);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct recipe recipe = {data, size};
    uint64_t choice = take(&recipe, 1);
    rec_column_key wanted = {{(const uint8_t *)"a", 1}, choice & 4, (rec_kind)(choice & 3)};
    bool has_wanted = choice & 8, takes_all = !(choice & 16);

    /* Each has memory of its own, so that reading past its end is noticed. */
    rec_bytes payloads[MAX_RECORDS] = {0};
    size_t count = 0;
    while (recipe.left && count < MAX_RECORDS) {
        struct recipe bytes = take_bytes(&recipe, take(&recipe, 2));
        uint8_t *copy = bytes.left ? malloc(bytes.left) : NULL;
        REQUIRE(copy || !bytes.left);
        payloads[count++] =
            (rec_bytes){copy ? memcpy(copy, bytes.next, bytes.left) : NULL, bytes.left};
    }

    rec_columns columns = {0};
    rec_error err;
    if (rec_columns_decode(payloads, count, &wanted, has_wanted, takes_all, &columns, &err) !=
        REC_OK)
        REQUIRE(err.status == REC_TOO_LARGE ||
                (err.status == REC_BAD_REQUEST && err.offset < count));
    for (size_t i = 0; i < columns.count; i++) {
        check_column(&columns.columns[i], count);
        for (size_t record = 0; record < count; record++)
            check_alone(&columns.columns[i], payloads, record);
    }
    rec_columns_fini(&columns);
    while (count > 0)
        free((void *)payloads[--count].data);
    return 0;
}
