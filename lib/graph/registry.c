/*
 * registry.c: the op registry. A put only checks its changes and keeps them; each get merges them
 * afresh. So a put is atomic, and gets change nothing.
 */
#include "record_graph.h"

#include "lib/decode/json.h"
#include "lib/decode/message.h"
#include "lib/graph/api_def.h"
#include "lib/graph/memory.h"
#include "lib/graph/text_format.h"
#include "lib/graph/text_token.h"
#include "lib/status.h"
#include "lib/utf8.h"

#include <stdlib.h>

struct entry {
    const OpDef *op;
    size_t position; /* in the OpList */
    struct api_change *first;
    struct api_change *last;
};

struct put {
    struct arena arena;
    struct put *earlier;
};

struct rec_ops {
    const char *skipped;
    struct arena arena;
    struct entry *entries; /* by name */
    size_t count;
    struct put *puts;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = strcmp(a->op->name, b->op->name);
    return order != 0 ? order : (a->position < b->position) - (a->position > b->position);
}

/* Of two ops with one name, the later stays. */
static rec_status enter(rec_ops *ops, const Tensorflow__OpList *list, rec_error *err)
{
    struct entry *entries = arena_alloc(&ops->arena, list->n_op, sizeof *entries, err);
    if (!entries)
        return ops->arena.status;
    for (size_t i = 0; i < list->n_op; i++) {
        entries[i] = (struct entry){.op = list->op[i], .position = i};
        if (!*list->op[i]->name || strstr(list->op[i]->name, UTF8_NUL))
            return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                            "The name of op %zu in the OpList is empty, or has a NUL", i);
    }
    qsort(entries, list->n_op, sizeof *entries, compare_entries);
    for (size_t i = 0; i < list->n_op; i++) {
        if (i == 0 || strcmp(entries[i].op->name, entries[i - 1].op->name) != 0)
            entries[ops->count++] = entries[i];
    }
    ops->entries = entries;
    return REC_OK;
}

/* Takes over the arena, which has `list` in it if `status` is REC_OK. */
static rec_status finish(struct arena *arena, const ProtobufCMessage *list, rec_status status,
                         rec_ops **ops, rec_error *err)
{
    rec_ops *made = status == REC_OK ? calloc(1, sizeof *made) : NULL;
    if (!made) {
        arena_fini(arena);
        return status == REC_OK ? status_no_memory(err) : status;
    }
    made->arena = *arena;
    status = enter(made, (const Tensorflow__OpList *)list, err);
    if (status == REC_OK)
        *ops = made;
    else
        rec_ops_free(made);
    return status;
}

rec_status rec_ops_new(const void *op_list, size_t size, const rec_budget *budget, rec_ops **ops,
                       rec_error *err)
{
    struct arena arena = graph_arena(budget);
    ProtobufCMessage *list = NULL;
    const void *copy = arena_copy(&arena, op_list, size, err);
    rec_status status =
        copy ? message_unpack(&tensorflow__op_list__descriptor, copy, size, &arena, &list, err)
             : arena.status;
    return finish(&arena, list, status, ops, err);
}

rec_status rec_ops_from_text(const char *op_list, size_t size, rec_ops **ops, rec_error *err)
{
    struct arena arena = graph_arena(NULL);
    ProtobufCMessage *list = NULL;
    rec_status status =
        text_format_parse(&tensorflow__op_list__descriptor, op_list, size, &arena, &list, err);
    return finish(&arena, list, status, ops, err);
}

void rec_ops_free(rec_ops *ops)
{
    if (!ops)
        return;
    while (ops->puts) {
        struct put put = *ops->puts;
        arena_fini(&put.arena);
        ops->puts = put.earlier;
    }
    arena_fini(&ops->arena);
    free(ops);
}

static int compare_name(const void *name, const void *entry)
{
    return strcmp(name, ((const struct entry *)entry)->op->name);
}

static struct entry *find(const rec_ops *ops, const char *name)
{
    return bsearch(name, ops->entries, ops->count, sizeof *ops->entries, compare_name);
}

/* Whether a change fits does not depend on those before it. */
static rec_status check(const rec_ops *ops, const struct api_change *change, rec_error *err)
{
    const ApiDef *given = change->parsed;
    if (!*given->graph_op_name)
        return text_fail(err, text_format_line(&given->base, "graph_op_name"),
                         "this op has no graph_op_name");
    const struct entry *entry = find(ops, given->graph_op_name);
    struct arena scratch = graph_arena(ops->arena.budget);
    ApiDef api;
    rec_status status = entry ? api_def_merge(entry->op, change, &scratch, &api, err) : REC_OK;
    arena_fini(&scratch);
    return status;
}

/* Keeps the arena if it succeeds. */
static rec_status keep(rec_ops *ops, const Tensorflow__ApiDefs *given, struct arena *arena,
                       rec_error *err)
{
    struct put *put = arena_alloc(arena, 1, sizeof *put, err);
    struct api_change *changes = put ? arena_alloc(arena, given->n_op, sizeof *changes, err) : NULL;
    if (!changes)
        return arena->status;
    for (size_t i = 0; i < given->n_op; i++) {
        changes[i].parsed = given->op[i];
        rec_status status = check(ops, &changes[i], err);
        if (status != REC_OK)
            return status;
    }
    ops->skipped = NULL;
    for (size_t i = 0; i < given->n_op; i++) {
        struct entry *entry = find(ops, given->op[i]->graph_op_name);
        if (!entry && !ops->skipped)
            ops->skipped = given->op[i]->graph_op_name;
        if (entry) {
            *(entry->last ? &entry->last->next : &entry->first) = &changes[i];
            entry->last = &changes[i];
        }
    }
    *put = (struct put){*arena, ops->puts};
    ops->puts = put;
    return REC_OK;
}

rec_status rec_ops_put(rec_ops *ops, const char *api_defs, size_t size, rec_error *err)
{
    struct arena arena = graph_arena(ops->arena.budget);
    ProtobufCMessage *given;
    rec_status status =
        text_format_parse(&tensorflow__api_defs__descriptor, api_defs, size, &arena, &given, err);
    if (status == REC_OK)
        status = keep(ops, (const Tensorflow__ApiDefs *)given, &arena, err);
    if (status != REC_OK)
        arena_fini(&arena);
    return status;
}

const char *rec_ops_skipped(const rec_ops *ops)
{
    return ops->skipped;
}

size_t rec_ops_count(const rec_ops *ops)
{
    return ops->count;
}

const char *rec_ops_name(const rec_ops *ops, size_t number)
{
    return number < ops->count ? ops->entries[number].op->name : NULL;
}

static rec_status not_found(const char *name, rec_error *err)
{
    return rec_fail(err, REC_NOT_FOUND, REC_NO_OFFSET, "There is no op named \"%.200s\"", name);
}

static rec_status print(const ProtobufCMessage *message, rec_sink sink, rec_error *err)
{
    struct printer printer;
    printer_init(&printer, sink, err);
    json_print_message(&printer, message);
    return printer_flush(&printer);
}

rec_status rec_ops_op_def(const rec_ops *ops, const char *name, rec_sink sink, rec_error *err)
{
    const struct entry *entry = find(ops, name);
    return entry ? print(&entry->op->base, sink, err) : not_found(name, err);
}

rec_status rec_ops_api_def(const rec_ops *ops, const char *name, rec_sink sink, rec_error *err)
{
    const struct entry *entry = find(ops, name);
    if (!entry)
        return not_found(name, err);
    struct arena arena = graph_arena(ops->arena.budget);
    ApiDef api;
    rec_status status = api_def_merge(entry->op, entry->first, &arena, &api, err);
    if (status == REC_OK)
        status = api_def_rename_in_texts(&api, &arena, err);
    if (status == REC_OK)
        status = print(&api.base, sink, err);
    arena_fini(&arena);
    return status;
}
