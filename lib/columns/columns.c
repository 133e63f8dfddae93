/* columns.c: turns the entries that were gathered for each name into a column. */
#include "lib/columns/record_columns.h"

#include "lib/columns/fields.h"
#include "lib/columns/gather.h"
#include "lib/columns/values.h"
#include "lib/status.h"

#include <stdlib.h>

#define FIELD_VALUE 2
#define MAX_SHOWN_NAME 200

struct builder {
    rec_column *column;
    struct values values;
    size_t step_capacity;
    rec_kind latest_kind;
};

static rec_status add_step(struct builder *builder, struct pb_span feature)
{
    rec_rows *steps = &builder->column->steps;
    if (steps->count + 1 == builder->step_capacity) {
        int64_t *grown = reallocarray(steps->offsets, builder->step_capacity, 2 * sizeof *grown);
        if (!grown)
            return REC_BUSY;
        steps->offsets = grown;
        builder->step_capacity *= 2;
    }
    rec_status status = values_add(&builder->values, feature, 0, &builder->latest_kind);
    steps->offsets[++steps->count] = (int64_t)builder->values.count;
    return status;
}

static rec_status add_steps(struct builder *builder, struct pb_span entry)
{
    bool is_malformed = false;
    for (struct pb_field list; fields_next_part(&entry, FIELD_VALUE, &list, &is_malformed);) {
        if (list.number != FIELD_VALUE)
            continue;
        for (struct pb_field step; fields_next_part(&list.bytes, 1, &step, &is_malformed);) {
            rec_status status = add_step(builder, step.bytes);
            if (status != REC_OK)
                return status;
        }
    }
    return is_malformed ? REC_BAD_REQUEST : REC_OK;
}

static rec_status add_record(struct builder *builder, struct pb_span entry, size_t place)
{
    rec_column *column = builder->column;
    bool is_list = column->key.is_list;
    rec_status status = REC_OK;
    builder->latest_kind = REC_KIND_NONE;
    builder->values.features_left = column->records.count - place - 1;
    if (entry.at && is_list)
        status = add_steps(builder, entry);
    else if (entry.at)
        status = values_add(&builder->values, entry, FIELD_VALUE, &builder->latest_kind);
    column->present[place] = is_list ? entry.at != NULL : builder->latest_kind != REC_KIND_NONE;
    column->present_count += column->present[place];
    column->records.offsets[place + 1] =
        (int64_t)(is_list ? column->steps.count : builder->values.count);
    return status;
}

static rec_status describe(const struct builder *builder, rec_status status, size_t place,
                           rec_error *err)
{
    static const char *const kinds[] = {"nothing", "bytes", "float32", "int64"};
    if (status == REC_BUSY)
        return status_no_memory(err);
    const rec_column_key *key = &builder->column->key;
    rec_fail(err, REC_BAD_REQUEST, place, "The feature%s \"%.*s\" ", key->is_list ? " list" : "",
             (int)(key->name.size < MAX_SHOWN_NAME ? key->name.size : MAX_SHOWN_NAME),
             key->name.size ? (const char *)key->name.data : "");
    if (status == REC_CONFLICT)
        status_extend(err, "holds %s, not %s as %s", kinds[builder->latest_kind],
                      kinds[builder->values.kind], key->kind ? "asked" : "earlier in the batch");
    else
        status_extend(err, "is malformed; the payload may not be an Example");
    return REC_BAD_REQUEST;
}

static int64_t common_width(const rec_rows *rows)
{
    for (size_t i = 1; i < rows->count; i++) {
        if (rows->offsets[i + 1] - rows->offsets[i] != rows->offsets[1])
            return -1;
    }
    return rows->count ? rows->offsets[1] : -1;
}

static rec_status build(rec_column *column, const struct gathered *gathered, size_t count,
                        rec_error *err)
{
    struct builder builder = {column, {.kind = gathered->key.kind}, .step_capacity = count + 1};
    column->key = gathered->key;
    column->present = calloc(count + 1, sizeof *column->present);
    column->records = (rec_rows){calloc(count + 1, sizeof(int64_t)), count, -1};
    if (column->key.is_list)
        column->steps.offsets = calloc(builder.step_capacity, sizeof(int64_t));
    if (!column->present || !column->records.offsets ||
        (column->key.is_list && !column->steps.offsets))
        return status_no_memory(err);

    for (size_t i = 0; i < count; i++) {
        rec_status status = add_record(&builder, gathered->entries[i], i);
        column->values = builder.values.data;
        if (status != REC_OK)
            return describe(&builder, status, i, err);
    }
    column->key.kind = builder.values.kind;
    column->value_count = builder.values.count;
    if (column->present_count == count)
        column->records.width = common_width(&column->records);
    column->steps.width = common_width(&column->steps);
    return REC_OK;
}

rec_status rec_columns_decode(const rec_bytes *payloads, size_t count, const rec_column_key *wanted,
                              size_t wanted_count, bool takes_all, rec_columns *columns,
                              rec_error *err)
{
    struct gathering gathering;
    rec_columns made = {0};
    rec_status status =
        gathering_init(&gathering, payloads, count, wanted, wanted_count, takes_all, err);
    if (status == REC_OK && !(made.columns = calloc(gathering.count + 1, sizeof *made.columns)))
        status = status_no_memory(err);
    for (struct gathered *each = gathering.first; each && status == REC_OK; each = each->next)
        status = build(&made.columns[made.count++], each, count, err);
    gathering_fini(&gathering);
    if (status == REC_OK)
        *columns = made;
    else
        rec_columns_fini(&made);
    return status;
}

void rec_columns_fini(rec_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        rec_column *column = &columns->columns[i];
        free(column->present);
        free(column->records.offsets);
        free(column->steps.offsets);
        free(column->values);
    }
    free(columns->columns);
    *columns = (rec_columns){0};
}
