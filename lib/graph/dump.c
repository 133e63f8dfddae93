/* dump.c: joins a dump's ops to their stack frames, and those to their source files. */
#include "lib/graph/dump.h"

#include "lib/decode/debug_event.pb-c.h"
#include "lib/decode/message.h"
#include "lib/graph/memory.h"

#define FRAME_WEIGHT 40

struct frame {
    struct named id;
    int32_t file_index; /* negative until the frame's own record comes */
    LineTrace place;
};

struct dump_op {
    struct op_sketch sketch;
    size_t output_count;
    struct dump_op *next;
    size_t frame_count;
    struct frame *frames[];
};

/* Finds or adds it. NULL as the arena. */
static struct frame *frame_of(struct dump *dump, const char *id, rec_error *err)
{
    struct frame *frame = (struct frame *)names_find(dump->frames, name_of(id));
    if (frame)
        return frame;
    const char *kept_id = arena_copy(&dump->arena, id, strlen(id), err);
    frame = kept_id ? arena_alloc(&dump->arena, 1, sizeof *frame, err) : NULL;
    if (frame) {
        *frame = (struct frame){.id.name = name_of(kept_id), .file_index = -1};
        tensorflow__contrib__tensorboard__line_trace__init(&frame->place);
        names_add(&dump->frames, &frame->id);
    }
    return frame;
}

static bool add_frame(struct dump *dump, const Tensorflow__StackFrameWithId *given, rec_error *err)
{
    const Tensorflow__FileLineCol *place = given->file_line_col;
    struct frame *frame = frame_of(dump, given->id, err);
    if (frame && place) {
        frame->file_index = place->file_index;
        frame->place.line_number = place->line > 0 ? (uint32_t)place->line : 0;
    }
    return frame;
}

static bool add_op(struct dump *dump, const Tensorflow__GraphOpCreation *given, rec_error *err)
{
    size_t frame_count = given->code_location ? given->code_location->n_stack_frame_ids : 0;
    struct dump_op *op =
        arena_alloc(&dump->arena, 1, sizeof *op + frame_count * sizeof(void *), err);
    if (!op)
        return false;
    op->sketch = (struct op_sketch){
        .graph_id = arena_copy(&dump->arena, given->graph_id, strlen(given->graph_id), err),
        .name = given->op_name,
        .type = given->op_type,
        .device = given->device_name,
        .inputs = given->input_names,
        .input_count = given->n_input_names,
    };
    if (!op->sketch.graph_id || !op_sketch_keep(&op->sketch, &dump->arena, err))
        return false;
    op->output_count = given->num_outputs > 0 ? (size_t)given->num_outputs : 0;
    op->frame_count = frame_count;
    for (size_t i = 0; i < frame_count; i++) {
        op->frames[i] = frame_of(dump, given->code_location->stack_frame_ids[i], err);
        if (!op->frames[i])
            return false;
    }
    *(dump->last ? &dump->last->next : &dump->first) = op;
    dump->last = op;
    return true;
}

static bool add_event(struct dump *dump, const Tensorflow__DebugEvent *event, rec_error *err)
{
    if (event->what_case == TENSORFLOW__DEBUG_EVENT__WHAT_STACK_FRAME_WITH_ID)
        return add_frame(dump, event->stack_frame_with_id, err);
    if (event->what_case == TENSORFLOW__DEBUG_EVENT__WHAT_GRAPH_OP_CREATION)
        return add_op(dump, event->graph_op_creation, err);
    return true;
}

rec_status dump_add(struct dump *dump, struct pb_span payload, rec_error *err)
{
    struct arena scratch = graph_arena(dump->arena.budget);
    ProtobufCMessage *event;
    rec_status status = message_unpack(&tensorflow__debug_event__descriptor, payload.at,
                                       pb_size(payload), &scratch, &event, err);
    if (status == REC_OK && !add_event(dump, (const Tensorflow__DebugEvent *)event, err))
        status = dump->arena.status;
    arena_fini(&scratch);
    return status;
}

static rec_status trace_back(const struct sources *sources, const struct dump_op *op,
                             struct wiring *wiring, OpInfo *info)
{
    info->traceback = arena_alloc(wiring->arena, op->frame_count, sizeof(void *), wiring->err);
    if (!info->traceback)
        return wiring->arena->status;
    for (size_t i = 0; i < op->frame_count; i++) {
        struct frame *frame = op->frames[i];
        if (frame->file_index < 0 || (size_t)frame->file_index >= sources->count)
            continue;
        const struct source *source = &sources->items[frame->file_index];
        if (source->info) {
            frame->place.file_path = source->info->file_path;
            info->traceback[info->n_traceback++] = &frame->place;
            wiring->weight += FRAME_WEIGHT + source->path_weight;
        }
    }
    return REC_OK;
}

rec_status dump_wire(struct dump *dump, struct wiring *wiring)
{
    rec_status status = REC_OK;
    for (const struct dump_op *op = dump->first; status == REC_OK && op; op = op->next) {
        OpInfo *info;
        status = wiring_add(wiring, &op->sketch, &info);
        if (status == REC_OK)
            status = wiring_widen(wiring, info, op->output_count);
        if (status == REC_OK)
            status = trace_back(&dump->sources, op, wiring, info);
    }
    return status;
}
