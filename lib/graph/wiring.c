/* wiring.c: joins ops by the names of their inputs. */
#include "lib/graph/wiring.h"

#include <stdlib.h>

/* Each input repeats the consumers of its tensor, which is quadratic; so only up to this many. */
#define MAX_REPEATED_CONSUMERS 256
#define MAX_WEIGHT ((uint64_t)1 << 30)
#define TENSOR_WEIGHT 80
#define DIMENSION_WEIGHT 11

struct graph {
    struct named named;
    struct named *nodes;
};

struct tensor {
    TensorInfo info;
    TensorInfo *as_input;
    size_t uses;
    uint64_t consumers_weight;
};

struct edge {
    struct node *from;
    size_t slot;
};

struct node {
    struct named named;
    OpInfo info;
    struct graph *graph;
    char **input_names;
    struct edge *edges;
    size_t slots_used;
    struct node *next;
};

static void *allocate(struct wiring *wiring, size_t count, size_t size)
{
    return arena_alloc(wiring->arena, count, size, wiring->err);
}

static bool keep(char **text, struct arena *arena, rec_error *err)
{
    *text = arena_copy(arena, *text, strlen(*text), err);
    return *text;
}

bool op_sketch_keep(struct op_sketch *sketch, struct arena *arena, rec_error *err)
{
    char **inputs = arena_alloc(arena, sketch->input_count, sizeof *inputs, err);
    size_t count = 0;
    for (size_t i = 0; inputs && i < sketch->input_count; i++) {
        inputs[count] = sketch->inputs[i];
        if (inputs[count][0] != '^' && !keep(&inputs[count++], arena, err))
            return false;
    }
    sketch->inputs = inputs;
    sketch->input_count = count;
    return inputs && keep(&sketch->name, arena, err) && keep(&sketch->type, arena, err) &&
           keep(&sketch->device, arena, err);
}

uint64_t wiring_weigh(const char *text)
{
    uint64_t weight = 3;
    for (; *text; text++)
        weight += *text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\' ? 1 : 6;
    return weight;
}

/* Of two nodes with one name, inputs mean the first. */
static struct node *new_node(struct wiring *wiring, struct graph *graph, struct pb_span name)
{
    struct node *node = allocate(wiring, 1, sizeof *node);
    if (!node)
        return NULL;
    tensorflow__contrib__tensorboard__op_info__init(&node->info);
    node->named.name = name;
    node->graph = graph;
    names_add(&graph->nodes, &node->named);
    *(wiring->last ? &wiring->last->next : &wiring->first) = node;
    wiring->last = node;
    return node;
}

rec_status wiring_add(struct wiring *wiring, const struct op_sketch *sketch, OpInfo **op)
{
    struct graph *graph = (struct graph *)names_find(wiring->graphs, name_of(sketch->graph_id));
    if (!graph) {
        graph = allocate(wiring, 1, sizeof *graph);
        if (!graph)
            return wiring->arena->status;
        graph->named.name = name_of(sketch->graph_id);
        names_add(&wiring->graphs, &graph->named);
    }
    struct node *node = new_node(wiring, graph, name_of(sketch->name));
    if (!node)
        return wiring->arena->status;
    node->info.name = sketch->name;
    node->info.op_type = sketch->type;
    node->info.device = sketch->device;
    node->info.n_inputs = sketch->input_count;
    node->input_names = sketch->inputs;
    wiring->op_count++;
    *op = &node->info;
    return REC_OK;
}

rec_status wiring_widen(struct wiring *wiring, OpInfo *op, size_t count)
{
    if (count <= op->n_outputs)
        return REC_OK;
    size_t further = count - (op->n_outputs ? op->n_outputs : 1);
    if (further > WIRING_MAX_OUTPUTS - wiring->further_outputs)
        return rec_fail(
            wiring->err, REC_TOO_LARGE, REC_NO_OFFSET,
            "The ops have over %zu outputs beyond the first of each, which is the limit",
            WIRING_MAX_OUTPUTS);
    wiring->further_outputs += further;

    struct tensor *added = allocate(wiring, count - op->n_outputs, sizeof *added);
    TensorInfo **outputs = added ? allocate(wiring, count, sizeof(void *)) : NULL;
    if (!outputs)
        return wiring->arena->status;
    for (size_t i = 0; i < count; i++) {
        outputs[i] = i < op->n_outputs ? op->outputs[i] : &added[i - op->n_outputs].info;
        if (i >= op->n_outputs)
            tensorflow__contrib__tensorboard__tensor_info__init(outputs[i]);
    }
    op->outputs = outputs;
    op->n_outputs = count;
    return REC_OK;
}

/* Some writers put colons in names, so the whole of an input is tried first. */
static struct edge find_edge(struct wiring *wiring, struct graph *graph, const char *input)
{
    struct pb_span name = name_of(input);
    struct edge edge = {.from = (struct node *)names_find(graph->nodes, name)};
    const char *colon = strrchr(input, ':');
    if (!edge.from && colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
        unsigned long long slot = strtoull(colon + 1, NULL, 10);
        edge.slot = slot < INT32_MAX ? (size_t)slot : INT32_MAX;
        name.end = (const uint8_t *)colon;
        edge.from = (struct node *)names_find(graph->nodes, name);
    }
    /* A node that the graph lacks gets a stand-in, which comes after the ops and is not listed. */
    if (!edge.from)
        edge.from = new_node(wiring, graph, name);
    return edge;
}

static rec_status find_edges(struct wiring *wiring, struct node *node)
{
    node->edges = allocate(wiring, node->info.n_inputs, sizeof *node->edges);
    if (!node->edges)
        return wiring->arena->status;
    for (size_t i = 0; i < node->info.n_inputs; i++) {
        struct edge edge = node->edges[i] = find_edge(wiring, node->graph, node->input_names[i]);
        if (!edge.from)
            return wiring->arena->status;
        if (edge.from->slots_used <= edge.slot)
            edge.from->slots_used = edge.slot + 1;
    }
    return REC_OK;
}

static rec_status widen_to_uses(struct wiring *wiring, struct node *node)
{
    return wiring_widen(wiring, &node->info, node->slots_used);
}

static struct tensor *input_of(const struct node *node, size_t index)
{
    return (struct tensor *)node->edges[index].from->info.outputs[node->edges[index].slot];
}

static rec_status count_uses(struct wiring *wiring, struct node *node)
{
    (void)wiring;
    uint64_t weight = wiring_weigh(node->info.name);
    for (size_t i = 0; i < node->info.n_inputs; i++) {
        input_of(node, i)->uses++;
        input_of(node, i)->consumers_weight += weight;
    }
    return REC_OK;
}

/* Makes room for the consumers, and counts every copy of the tensor into the weight. */
static rec_status prepare(struct wiring *wiring, struct tensor *tensor)
{
    bool is_repeated = tensor->uses <= MAX_REPEATED_CONSUMERS;
    wiring->weight +=
        (1 + tensor->uses) * (TENSOR_WEIGHT + DIMENSION_WEIGHT * tensor->info.n_shape);
    wiring->weight += (1 + (is_repeated ? tensor->uses : 0)) * tensor->consumers_weight;
    tensor->as_input =
        is_repeated ? &tensor->info
                    : arena_copy(wiring->arena, &tensor->info, sizeof tensor->info, wiring->err);
    tensor->info.consumers =
        tensor->as_input ? allocate(wiring, tensor->uses, sizeof(char *)) : NULL;
    return tensor->info.consumers ? REC_OK : wiring->arena->status;
}

static rec_status prepare_outputs(struct wiring *wiring, struct node *node)
{
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < node->info.n_outputs; i++)
        status = prepare(wiring, (struct tensor *)node->info.outputs[i]);
    if (status != REC_OK || wiring->weight <= MAX_WEIGHT)
        return status;
    return rec_fail(wiring->err, REC_TOO_LARGE, REC_NO_OFFSET,
                    "The tensors and tracebacks could take over 1 GiB of JSON, which is the limit");
}

static rec_status join_inputs(struct wiring *wiring, struct node *node)
{
    node->info.inputs = allocate(wiring, node->info.n_inputs, sizeof(void *));
    if (!node->info.inputs)
        return wiring->arena->status;
    for (size_t i = 0; i < node->info.n_inputs; i++) {
        struct tensor *tensor = input_of(node, i);
        tensor->info.consumers[tensor->info.n_consumers++] = node->info.name;
        node->info.inputs[i] = tensor->as_input;
    }
    return REC_OK;
}

rec_status wiring_finish(struct wiring *wiring, TraceInfo *info)
{
    /* Each step needs the one before it done for all nodes. */
    static rec_status (*const steps[])(struct wiring *, struct node *) = {
        find_edges, widen_to_uses, count_uses, prepare_outputs, join_inputs};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        for (struct node *node = wiring->first; node; node = node->next) {
            rec_status status = steps[i](wiring, node);
            if (status != REC_OK)
                return status;
        }
    }
    info->ops = allocate(wiring, wiring->op_count, sizeof(void *));
    if (!info->ops)
        return wiring->arena->status;
    for (struct node *node = wiring->first; node && info->n_ops < wiring->op_count;
         node = node->next)
        info->ops[info->n_ops++] = &node->info;
    return REC_OK;
}
