/* api_def.c: merges ApiDefs by the rules of TensorFlow's ApiDefMap. */
#include "lib/graph/api_def.h"

#include "lib/graph/text_format.h"
#include "lib/graph/text_token.h"
#include "lib/status.h"

#include <string.h>

/* A new name is copied wherever a text has the old one. */
#define MAX_NEW_NAME 256

static ApiArg **new_args(ArgDef *const *defs, size_t count, struct arena *arena, rec_error *err)
{
    ApiArg *args = arena_alloc(arena, count, sizeof *args, err);
    ApiArg **list = args ? arena_alloc(arena, count, sizeof(void *), err) : NULL;
    for (size_t i = 0; list && i < count; i++) {
        tensorflow__api_def__arg__init(list[i] = &args[i]);
        args[i].name = args[i].rename_to = defs[i]->name;
        args[i].description = defs[i]->description;
    }
    return list;
}

static ApiAttr **new_attrs(const OpDef *op, struct arena *arena, rec_error *err)
{
    ApiAttr *attrs = arena_alloc(arena, op->n_attr, sizeof *attrs, err);
    ApiAttr **list = attrs ? arena_alloc(arena, op->n_attr, sizeof(void *), err) : NULL;
    for (size_t i = 0; list && i < op->n_attr; i++) {
        tensorflow__api_def__attr__init(list[i] = &attrs[i]);
        attrs[i].name = attrs[i].rename_to = op->attr[i]->name;
        attrs[i].default_value = op->attr[i]->default_value;
        attrs[i].description = op->attr[i]->description;
    }
    return list;
}

static bool start(const OpDef *op, struct arena *arena, ApiDef *api, rec_error *err)
{
    struct {
        Tensorflow__ApiDef__Endpoint endpoint;
        Tensorflow__ApiDef__Endpoint *list[1];
    } *own = arena_alloc(arena, 1, sizeof *own, err);
    if (!own)
        return false;
    tensorflow__api_def__endpoint__init(own->list[0] = &own->endpoint);
    tensorflow__api_def__init(api);
    api->graph_op_name = own->endpoint.name = op->name;
    api->visibility = TENSORFLOW__API_DEF__VISIBILITY__VISIBLE;
    api->summary = op->summary;
    api->description = op->description;
    api->n_endpoint = 1;
    api->endpoint = own->list;
    api->n_in_arg = api->n_arg_order = op->n_input_arg;
    api->n_out_arg = op->n_output_arg;
    api->n_attr = op->n_attr;

    api->in_arg = new_args(op->input_arg, op->n_input_arg, arena, err);
    api->out_arg = api->in_arg ? new_args(op->output_arg, op->n_output_arg, arena, err) : NULL;
    api->attr = api->out_arg ? new_attrs(op, arena, err) : NULL;
    api->arg_order = api->attr ? arena_alloc(arena, api->n_in_arg, sizeof(char *), err) : NULL;
    for (size_t i = 0; api->arg_order && i < api->n_in_arg; i++)
        api->arg_order[i] = api->in_arg[i]->name;
    return api->arg_order;
}

static void override(char **text, char *replacement)
{
    if (*replacement)
        *text = replacement;
}

static rec_status check_new_name(const ProtobufCMessage *given, const char *field, const char *name,
                                 rec_error *err)
{
    if (strlen(name) <= MAX_NEW_NAME)
        return REC_OK;
    return text_fail(err, text_format_line(given, field),
                     "%s has over %d bytes, which is the limit", field, MAX_NEW_NAME);
}

static rec_status refuse_part(const ApiDef *api, const char *kind, const ProtobufCMessage *given,
                              const char *name, rec_error *err)
{
    return text_fail(err, text_format_line(given, "name"), "%.100s has no %s named \"%.100s\"",
                     api->graph_op_name, kind, name);
}

static rec_status merge_arg(ApiDef *api, bool is_input, const ApiArg *given, rec_error *err)
{
    ApiArg **args = is_input ? api->in_arg : api->out_arg;
    for (size_t i = 0; i < (is_input ? api->n_in_arg : api->n_out_arg); i++) {
        if (strcmp(args[i]->name, given->name) == 0) {
            override(&args[i]->rename_to, given->rename_to);
            override(&args[i]->description, given->description);
            return check_new_name(&given->base, "rename_to", given->rename_to, err);
        }
    }
    return refuse_part(api, is_input ? "in_arg" : "out_arg", &given->base, given->name, err);
}

static rec_status merge_attr(ApiDef *api, const ApiAttr *given, rec_error *err)
{
    for (size_t i = 0; i < api->n_attr; i++) {
        ApiAttr *attr = api->attr[i];
        if (strcmp(attr->name, given->name) == 0) {
            override(&attr->rename_to, given->rename_to);
            override(&attr->description, given->description);
            attr->default_value = given->default_value ? given->default_value : attr->default_value;
            return check_new_name(&given->base, "rename_to", given->rename_to, err);
        }
    }
    return refuse_part(api, "attr", &given->base, given->name, err);
}

static size_t count_in_order(const ApiDef *api, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < api->n_arg_order; i++)
        count += strcmp(api->arg_order[i], name) == 0;
    return count;
}

static rec_status merge_order(ApiDef *api, const ApiDef *given, rec_error *err)
{
    bool is_permutation = given->n_arg_order == api->n_arg_order;
    for (size_t i = 0; is_permutation && i < api->n_arg_order; i++)
        is_permutation =
            count_in_order(given, api->arg_order[i]) == count_in_order(api, api->arg_order[i]);
    if (is_permutation) {
        api->arg_order = given->arg_order;
        return REC_OK;
    }
    text_fail(err, text_format_line(&given->base, "arg_order"),
              "arg_order must name each input of %.100s once, and it has %zu", api->graph_op_name,
              api->n_in_arg);
    for (size_t i = 0; i < api->n_in_arg; i++)
        status_extend(err, "%s %s", i > 0 ? "," : ":", api->in_arg[i]->name);
    return REC_BAD_REQUEST;
}

static rec_status merge(ApiDef *api, const ApiDef *given, rec_error *err)
{
    rec_status status = given->n_arg_order > 0 ? merge_order(api, given, err) : REC_OK;
    for (size_t i = 0; status == REC_OK && i < given->n_in_arg; i++)
        status = merge_arg(api, true, given->in_arg[i], err);
    for (size_t i = 0; status == REC_OK && i < given->n_out_arg; i++)
        status = merge_arg(api, false, given->out_arg[i], err);
    for (size_t i = 0; status == REC_OK && i < given->n_attr; i++)
        status = merge_attr(api, given->attr[i], err);
    if (status == REC_OK && given->n_endpoint > 0) {
        api->n_endpoint = given->n_endpoint;
        api->endpoint = given->endpoint;
        status = check_new_name(&api->endpoint[0]->base, "name", api->endpoint[0]->name, err);
    }
    if (given->visibility != TENSORFLOW__API_DEF__VISIBILITY__DEFAULT_VISIBILITY)
        api->visibility = given->visibility;
    override(&api->summary, given->summary);
    override(&api->description, given->description);
    return status;
}

/* With the newline that joins it on. */
static size_t affix_size(const char *affix)
{
    return *affix ? strlen(affix) + 1 : 0;
}

/* All at once, since joining them one by one would copy the description each time. */
static rec_status add_affixes(ApiDef *api, const struct api_change *changes, struct arena *arena,
                              rec_error *err)
{
    size_t before = 0;
    size_t after = 0;
    for (const struct api_change *change = changes; change; change = change->next) {
        before += affix_size(change->parsed->description_prefix);
        after += affix_size(change->parsed->description_suffix);
    }
    char *text = arena_alloc(arena, before + strlen(api->description) + after + 1, 1, err);
    if (!text)
        return arena->status;
    char *end = stpcpy(text + before, api->description);
    for (const struct api_change *change = changes; change; change = change->next) {
        size_t size = affix_size(change->parsed->description_prefix);
        before -= size;
        if (size > 0)
            *(char *)mempcpy(text + before, change->parsed->description_prefix, size - 1) = '\n';
        if (*change->parsed->description_suffix)
            end = stpcpy(stpcpy(end, "\n"), change->parsed->description_suffix);
    }
    api->description = text;
    return REC_OK;
}

rec_status api_def_merge(const OpDef *op, const struct api_change *changes, struct arena *arena,
                         ApiDef *api, rec_error *err)
{
    if (!start(op, arena, api, err))
        return arena->status;
    const struct api_change *since_description = changes;
    for (const struct api_change *change = changes; change; change = change->next) {
        rec_status status = merge(api, change->parsed, err);
        if (status != REC_OK)
            return status;
        if (*change->parsed->description)
            since_description = change;
    }
    return add_affixes(api, since_description, arena, err);
}
