/* api_rename.c: puts new names into an ApiDef's texts, all in one pass, so that two can swap. */
#include "lib/graph/api_def.h"

#include "lib/graph/names.h"

struct rename {
    struct named old;
    const char *new;
};

struct renamer {
    struct named *renames;
    struct arena *arena;
    rec_error *err;
};

static bool add_rename(struct renamer *renamer, const char *old, const char *new)
{
    if (strcmp(old, new) == 0)
        return true;
    struct rename *rename = arena_alloc(renamer->arena, 1, sizeof *rename, renamer->err);
    if (rename) {
        *rename = (struct rename){.old.name = name_of(old), .new = new};
        names_add(&renamer->renames, &rename->old);
    }
    return rename;
}

static size_t put(char *into, size_t size, const char *from, size_t more)
{
    if (into)
        memcpy(into + size, from, more);
    return size + more;
}

/* Returns the size of the result, and writes that unless `into` is NULL. */
static size_t rewrite(struct named *renames, const char *text, char *into)
{
    size_t size = 0;
    for (const char *opening = strchr(text, '`'); opening;) {
        const char *name = opening + 1;
        const char *closing = strchr(name, '`');
        const struct rename *rename =
            closing
                ? (struct rename *)names_find(renames, pb_span_of(name, (size_t)(closing - name)))
                : NULL;
        if (rename) {
            size = put(into, size, text, (size_t)(name - text));
            size = put(into, size, rename->new, strlen(rename->new));
            text = closing;
        }
        opening = rename ? strchr(closing + 1, '`') : closing;
    }
    return put(into, size, text, strlen(text));
}

static bool rename_in(struct renamer *renamer, char **text)
{
    size_t size = rewrite(renamer->renames, *text, NULL);
    char *renamed = arena_alloc(renamer->arena, size + 1, 1, renamer->err);
    if (renamed) {
        rewrite(renamer->renames, *text, renamed);
        *text = renamed;
    }
    return renamed;
}

rec_status api_def_rename_in_texts(ApiDef *api, struct arena *arena, rec_error *err)
{
    struct renamer renamer = {.arena = arena, .err = err};
    bool ok = add_rename(&renamer, api->graph_op_name, api->endpoint[0]->name);
    for (size_t i = 0; ok && i < api->n_in_arg; i++)
        ok = add_rename(&renamer, api->in_arg[i]->name, api->in_arg[i]->rename_to);
    for (size_t i = 0; ok && i < api->n_out_arg; i++)
        ok = add_rename(&renamer, api->out_arg[i]->name, api->out_arg[i]->rename_to);
    for (size_t i = 0; ok && i < api->n_attr; i++)
        ok = add_rename(&renamer, api->attr[i]->name, api->attr[i]->rename_to);

    ok = ok && rename_in(&renamer, &api->summary) && rename_in(&renamer, &api->description);
    for (size_t i = 0; ok && i < api->n_in_arg; i++)
        ok = rename_in(&renamer, &api->in_arg[i]->description);
    for (size_t i = 0; ok && i < api->n_out_arg; i++)
        ok = rename_in(&renamer, &api->out_arg[i]->description);
    for (size_t i = 0; ok && i < api->n_attr; i++)
        ok = rename_in(&renamer, &api->attr[i]->description);
    return ok ? REC_OK : arena->status;
}
