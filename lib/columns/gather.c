/* gather.c: walks the maps of each record. The values in their entries are left unread. */
#include "lib/columns/gather.h"

#include "lib/columns/fields.h"
#include "lib/status.h"

#include <search.h>
#include <stdlib.h>

#define FIELD_FEATURE_LISTS 2
#define FIELD_KEY 1
#define EMPTY_MAP_SIZE 2

static int compare_keys(const void *left, const void *right)
{
    const rec_column_key *a = left, *b = right;
    if (a->is_list != b->is_list)
        return a->is_list ? 1 : -1;
    if (a->name.size != b->name.size)
        return a->name.size > b->name.size ? 1 : -1;
    return a->name.size ? memcmp(a->name.data, b->name.data, a->name.size) : 0;
}

/* Returns NULL without memory. */
static struct gathered *add(struct gathering *gathering, const rec_column_key *key, bool is_wanted)
{
    size_t entry_count = is_wanted ? gathering->record_count : 0;
    struct gathered *added = calloc(1, sizeof *added + entry_count * sizeof *added->entries);
    if (!added)
        return NULL;
    added->key = *key;
    added->is_passed_over = !is_wanted;
    if (!tsearch(added, &gathering->tree, compare_keys)) {
        free(added);
        return NULL;
    }
    gathering->name_count++;
    if (is_wanted) {
        *gathering->last = added;
        gathering->last = &added->next;
        gathering->count++;
    }
    return added;
}

/* Sets *found to NULL for a name that is not wanted, once there are too many to remember. */
static rec_status find(struct gathering *gathering, const rec_column_key *key, bool is_wanted,
                       struct gathered **found, rec_error *err)
{
    struct gathered **known = tfind(key, &gathering->tree, compare_keys);
    *found = known ? *known : NULL;
    if (known || (!is_wanted && gathering->name_count >= REC_COLUMNS_MAX))
        return REC_OK;
    if (is_wanted && gathering->count == gathering->max_count)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "These %zu records have over %zu different features; decode fewer "
                        "records at a time, or choose features",
                        gathering->record_count, gathering->max_count);
    *found = add(gathering, key, is_wanted);
    return *found ? REC_OK : status_no_memory(err);
}

static rec_bytes name_in(struct pb_span entry, bool *is_malformed)
{
    rec_bytes name = {entry.at, 0};
    for (struct pb_field field; fields_next_part(&entry, 2, &field, is_malformed);) {
        if (field.number == FIELD_KEY)
            name = (rec_bytes){field.bytes.at, pb_size(field.bytes)};
    }
    return name;
}

static rec_status gather_record(struct gathering *gathering, struct pb_span record, size_t place,
                                bool takes_all, rec_error *err)
{
    bool is_malformed = false, has_entries = false;
    size_t size = pb_size(record), map_count = 0;
    /* Records mostly have their names in one order, which spares the search. */
    struct gathered **guess = &gathering->leader;
    for (struct pb_field map; fields_next_part(&record, 2, &map, &is_malformed); map_count++) {
        for (struct pb_field entry; fields_next_part(&map.bytes, 1, &entry, &is_malformed);) {
            has_entries = true;
            rec_column_key key = {.name = name_in(entry.bytes, &is_malformed),
                                  .is_list = map.number == FIELD_FEATURE_LISTS};
            if (!*guess || compare_keys(*guess, &key) != 0) {
                rec_status status = find(gathering, &key, takes_all, guess, err);
                if (status != REC_OK)
                    return status;
            }
            if (!*guess)
                continue;
            if (!(*guess)->is_passed_over)
                (*guess)->entries[place] = entry.bytes;
            guess = &(*guess)->follower;
        }
    }
    /* With no features and yet more than empty maps, it is some other message. */
    if (is_malformed || (!has_entries && size > map_count * EMPTY_MAP_SIZE))
        return rec_fail(err, REC_BAD_REQUEST, place,
                        "The payload is not an Example or a SequenceExample");
    return REC_OK;
}

static size_t max_columns(const rec_bytes *payloads, size_t count)
{
    size_t cells = REC_COLUMNS_SPARE_CELLS;
    for (size_t i = 0; i < count; i++)
        cells += payloads[i].size;
    return count && cells / count < REC_COLUMNS_MAX ? cells / count : REC_COLUMNS_MAX;
}

rec_status gathering_init(struct gathering *gathering, const rec_bytes *payloads, size_t count,
                          const rec_column_key *wanted, size_t wanted_count, bool takes_all,
                          rec_error *err)
{
    *gathering = (struct gathering){.last = &gathering->first,
                                    .max_count = max_columns(payloads, count),
                                    .record_count = count};
    rec_status status = REC_OK;
    for (size_t i = 0; i < wanted_count && status == REC_OK; i++) {
        struct gathered *found;
        status = find(gathering, &wanted[i], true, &found, err);
        if (status == REC_OK && (gathering->count <= i || wanted[i].kind > REC_KIND_INT64))
            status = rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                              "A feature is asked for twice, or with an unknown kind");
    }
    for (size_t i = 0; i < count && status == REC_OK; i++) {
        if (payloads[i].size == 0)
            continue;
        struct pb_span record = {payloads[i].data, payloads[i].data + payloads[i].size};
        status = gather_record(gathering, record, i, takes_all, err);
    }
    return status;
}

void gathering_fini(struct gathering *gathering)
{
    tdestroy(gathering->tree, free);
}
