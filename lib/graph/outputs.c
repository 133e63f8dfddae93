/* outputs.c: the dtypes and shapes of a node's outputs. What is not known for sure is left out. */
#include "lib/graph/outputs.h"

#include "lib/decode/dtype.h"
#include "lib/graph/common_ops.h"
#include "lib/graph/text_format.h"

#include <stdlib.h>

/* Each node looks at every output argument of its op. TensorFlow's own ops have far fewer. */
#define MAX_OUTPUT_ARGS 64

/* An output argument, with the defaults of the attrs that it names. */
struct rule {
    const ArgDef *arg;
    const AttrValue *default_type;
    const AttrValue *default_number;
};

struct op_type {
    struct named named;
    size_t rule_count;
    struct rule rules[];
};

/* The outputs that one argument stands for. */
struct run {
    size_t count;
    Tensorflow__DataType dtype;
    const Tensorflow__DataType *dtypes; /* if they differ */
};

static const char *type_attr_of(const ArgDef *arg)
{
    return *arg->type_list_attr ? arg->type_list_attr : arg->type_attr;
}

static const AttrValue *default_of(const OpDef *op, const char *name)
{
    for (size_t i = 0; i < op->n_attr; i++) {
        if (strcmp(op->attr[i]->name, name) == 0)
            return op->attr[i]->default_value;
    }
    return NULL;
}

static rec_status define(struct wiring *wiring, struct named **op_types, const OpDef *op,
                         struct pb_span name)
{
    size_t count = op->n_output_arg < MAX_OUTPUT_ARGS ? op->n_output_arg : MAX_OUTPUT_ARGS;
    struct op_type *type =
        arena_alloc(wiring->arena, 1, sizeof *type + count * sizeof *type->rules, wiring->err);
    if (!type)
        return wiring->arena->status;
    type->named.name = name;
    type->rule_count = count;
    for (size_t i = 0; i < count; i++) {
        const ArgDef *arg = op->output_arg[i];
        type->rules[i] =
            (struct rule){arg, default_of(op, type_attr_of(arg)), default_of(op, arg->number_attr)};
    }
    names_add(op_types, &type->named);
    return REC_OK;
}

rec_status outputs_define(struct wiring *wiring, struct named **op_types, const OpDef *op)
{
    return define(wiring, op_types, op, name_of(op->name));
}

rec_status outputs_define_common(struct wiring *wiring, struct named **op_types)
{
    rec_status status = REC_OK;
    for (const struct common_ops *group = common_ops; status == REC_OK && group->names; group++) {
        ProtobufCMessage *op;
        status = text_format_parse(&tensorflow__op_def__descriptor, group->outputs,
                                   strlen(group->outputs), wiring->arena, &op, wiring->err);
        for (const char *name = group->names; status == REC_OK && *name;) {
            size_t size = strcspn(name, " ");
            status = define(wiring, op_types, (const OpDef *)op, pb_span_of(name, size));
            name += size + (name[size] == ' ');
        }
    }
    return status;
}

static int compare_key(const void *key, const void *entry)
{
    return strcmp(key, (*(Tensorflow__NodeDef__AttrEntry *const *)entry)->key);
}

/* The node's attr, or else `fallback`; but NULL if that is of another kind. */
static const AttrValue *attr_of(const NodeDef *node, const char *name, const AttrValue *fallback,
                                Tensorflow__AttrValue__ValueCase kind)
{
    Tensorflow__NodeDef__AttrEntry *const *entry =
        node->n_attr ? bsearch(name, node->attr, node->n_attr, sizeof(void *), compare_key) : NULL;
    const AttrValue *value = entry ? (*entry)->value : fallback;
    return value && value->value_case == kind ? value : NULL;
}

/* Returns false if the number of outputs is unknown. */
static bool find_run(const NodeDef *node, const struct rule *rule, struct run *run)
{
    const ArgDef *arg = rule->arg;
    *run = (struct run){.count = 1, .dtype = arg->type};
    const AttrValue *value;
    if (*arg->type_list_attr) {
        value = attr_of(node, arg->type_list_attr, rule->default_type,
                        TENSORFLOW__ATTR_VALUE__VALUE_LIST);
        if (value)
            *run = (struct run){.count = value->list->n_type, .dtypes = value->list->type};
        return value;
    }
    if (*arg->type_attr) {
        value =
            attr_of(node, arg->type_attr, rule->default_type, TENSORFLOW__ATTR_VALUE__VALUE_TYPE);
        run->dtype = value ? value->type : TENSORFLOW__DATA_TYPE__DT_INVALID;
    }
    if (!*arg->number_attr)
        return true;
    value = attr_of(node, arg->number_attr, rule->default_number, TENSORFLOW__ATTR_VALUE__VALUE_I);
    if (!value || value->i < 0)
        return false;
    /* Anything larger fails just as well, and this cannot overflow a sum. */
    run->count =
        (uint64_t)value->i < 2 * WIRING_MAX_OUTPUTS ? (size_t)value->i : 2 * WIRING_MAX_OUTPUTS;
    return true;
}

static void set_dtype(TensorInfo *tensor, int number, bool is_ref)
{
    const struct dtype *dtype = dtype_find(number);
    if (dtype) {
        tensor->dtype = (char *)(is_ref ? dtype->ref_name : dtype_name(number));
        tensor->num_bytes_per_elem = dtype->size;
    }
}

static rec_status describe_dtypes(struct wiring *wiring, const struct op_type *type,
                                  const NodeDef *node, OpInfo *op)
{
    struct run runs[MAX_OUTPUT_ARGS];
    size_t known = 0;
    size_t total = 0;
    while (known < type->rule_count && find_run(node, &type->rules[known], &runs[known]))
        total += runs[known++].count;
    rec_status status = wiring_widen(wiring, op, total);
    for (size_t i = 0, slot = 0; status == REC_OK && i < known; i++) {
        for (size_t k = 0; k < runs[i].count; k++)
            set_dtype(op->outputs[slot++],
                      (int)(runs[i].dtypes ? runs[i].dtypes[k] : runs[i].dtype),
                      type->rules[i].arg->is_ref);
    }
    return status;
}

static bool is_among(const char *op_type, const char *const *op_types)
{
    while (*op_types && strcmp(op_type, *op_types) != 0)
        op_types++;
    return *op_types;
}

/* Without _output_shapes, only ops that make a tensor from nothing tell its shape. */
static Tensorflow__TensorShapeProto *const *find_shapes(const NodeDef *node, size_t *count)
{
    static const char *const shaped[] = {"Placeholder", "PlaceholderWithDefault", "Variable",
                                         "VariableV2", NULL};
    const AttrValue *value =
        attr_of(node, "_output_shapes", NULL, TENSORFLOW__ATTR_VALUE__VALUE_LIST);
    *count = value ? value->list->n_shape : 1;
    if (value)
        return value->list->shape;
    value = attr_of(node, "value", NULL, TENSORFLOW__ATTR_VALUE__VALUE_TENSOR);
    if (value && strcmp(node->op, "Const") == 0)
        return &value->tensor->tensor_shape;
    value = attr_of(node, "shape", NULL, TENSORFLOW__ATTR_VALUE__VALUE_SHAPE);
    *count = value && is_among(node->op, shaped);
    return *count ? &value->shape : NULL;
}

static rec_status set_shape(struct wiring *wiring, TensorInfo *tensor,
                            const Tensorflow__TensorShapeProto *shape)
{
    if (!shape || shape->unknown_rank)
        return REC_OK;
    tensor->shape = arena_alloc(wiring->arena, shape->n_dim, sizeof *tensor->shape, wiring->err);
    if (!tensor->shape)
        return wiring->arena->status;
    for (; tensor->n_shape < shape->n_dim; tensor->n_shape++) {
        int64_t size = shape->dim[tensor->n_shape]->size;
        tensor->shape[tensor->n_shape] = size >= 0 && size <= INT32_MAX ? (int32_t)size : -1;
    }
    return REC_OK;
}

rec_status outputs_describe(struct wiring *wiring, struct named *op_types, const NodeDef *node,
                            OpInfo *op)
{
    size_t count;
    Tensorflow__TensorShapeProto *const *shapes = find_shapes(node, &count);
    rec_status status = wiring_widen(wiring, op, count);
    for (size_t i = 0; status == REC_OK && i < count; i++)
        status = set_shape(wiring, op->outputs[i], shapes[i]);
    const struct op_type *type = (struct op_type *)names_find(op_types, name_of(node->op));
    return status == REC_OK && type ? describe_dtypes(wiring, type, node, op) : status;
}
