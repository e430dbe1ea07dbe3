#include "record/stacks/user.h"

#include "record/stacks/copy.h"
#include "record/stacks/runtimes/interpreter.h"
#include "record/stacks/runtimes/runtime.h"
#include "symbolize/unwind/unwind.h"

struct unwinding {
    const struct user_view *view;
    struct trace *trace;
    struct unwound_frame frames[CAPTURE_MAX_FRAMES];
    uint32_t added; /* how many of them the trace has */
};

static bool locate(void *context, uint64_t address, struct code_place *place)
{
    const struct user_view *view = ((const struct unwinding *)context)->view;
    const struct mapping *mapping = space_mapping_at(view->space, address);
    if (!mapping)
        return false;
    place->binary = image_binary(mapping->backing, view->event->thread->pid, view->patience);
    place->offset = address - mapping->start + mapping->offset;
    return true;
}

void user_add_frames(const struct user_view *view, struct trace_frame frame, struct trace *trace)
{
    const struct mapping *mapping = space_mapping_at(view->space, trace_frame_instruction(&frame));
    const struct image *image = mapping ? mapping->backing : NULL;
    frame.is_in_interpreter = image && image->interpreter;
    for (size_t i = 0; image && i < image->runtimes.count; i++) {
        const struct attached_runtime *attached = &image->runtimes.items[i];
        if (attached->runtime->add_frames &&
            attached->runtime->add_frames(attached->state, view, frame, trace))
            return;
    }
    trace_add(trace, frame);
}

static void add_unwound(struct unwinding *unwinding, uint32_t count)
{
    for (; unwinding->added < count; unwinding->added++) {
        const struct unwound_frame *frame = &unwinding->frames[unwinding->added];
        user_add_frames(unwinding->view,
                        (struct trace_frame){frame->address, frame->stack_pointer,
                                             .is_return_address = unwinding->added > 0},
                        unwinding->trace);
    }
}

static enum generated_step step(void *context, struct frame_state *frame, bool is_interrupted,
                                uint32_t depth)
{
    struct unwinding *unwinding = context;
    const struct mapping *mapping = space_mapping_at(
        unwinding->view->space, frame->registers[frame->processor->program_counter]);
    if (!mapping)
        return GENERATED_DECLINED;
    VECTOR_EACH(attached, &((struct image *)mapping->backing)->runtimes) {
        if (!attached->runtime->step)
            continue;
        add_unwound(unwinding, depth);
        return attached->runtime->step(attached->state, unwinding->view, frame, is_interrupted,
                                       unwinding->trace);
    }
    return GENERATED_DECLINED;
}

void user_unwind(const struct user_view *view, const struct taken *taken, uint32_t limit,
                 struct trace *trace)
{
    const struct user_copy *copy = taken->bytes;
    if (taken->size < sizeof *copy || ROUND_UP(copy->copied, 8) > taken->size - sizeof *copy)
        return;
    struct unwind_sample sample;
    user_copy_describe(copy, sizeof *copy + copy->copied, &sample);
    /* Workers that the kernel runs inside a process have never been in user mode. */
    const struct processor *processor = processor_for_registers(copy->registers);
    if (copy->registers[processor->saved_word[processor->program_counter]] == 0)
        return;
    struct unwinding unwinding; /* too large to clear for each stack */
    unwinding.view = view;
    unwinding.trace = trace;
    unwinding.added = 0;
    uint32_t count;
    trace->end = unwind(&sample, &(struct code_map){locate, &unwinding, step}, unwinding.frames,
                        limit, &count);
    add_unwound(&unwinding, count);
    size_t items = ROUND_UP(copy->copied, 8);
    struct walked walked = {copy->walk, copy->bytes + items, taken->size - sizeof *copy - items};
    interpreter_add_frames(view, &walked, trace);
}

static void name_in_file(const struct user_view *view, struct image *image, uint64_t offset)
{
    struct binary *binary = image_binary(image, view->event->thread->pid, view->patience);
    uint64_t address;
    if (!binary || !embedded_file_add_offset(&image->embedded, offset) ||
        !elf_file_address_of(binary_file(binary), offset, &address))
        return;
    const struct symbol *symbol = binary_function_at(binary, address);
    if (symbol && address - symbol->start <= offset)
        embed_symbol(&image->embedded, symbol, offset - (address - symbol->start), view->event);
}

struct capture_frame user_mapped_frame(const struct user_view *view, const struct mapping *mapping,
                                       uint64_t address)
{
    struct image *image = mapping->backing;
    struct capture_mapping definition = {.space = view->event->thread->space,
                                         .since = mapping->since,
                                         .start = mapping->start,
                                         .end = mapping->end,
                                         .offset = mapping->offset};
    embed_mapping(&image->embedded, definition, view->event);
    return (struct capture_frame){image->embedded.id, address - mapping->start + mapping->offset};
}

struct capture_frame user_frame(const struct user_view *view, const struct trace_frame *frame)
{
    uint64_t instruction = trace_frame_instruction(frame);
    const struct mapping *mapping = space_mapping_at(view->space, instruction);
    if (!mapping)
        return (struct capture_frame){0, frame->address};
    struct image *image = mapping->backing;
    VECTOR_EACH(attached, &image->runtimes)
        if (attached->runtime == frame->runtime)
            return attached->runtime->define_frame(attached->state, view, mapping, frame);
    image_embed(image, view->event);
    name_in_file(view, image, instruction - mapping->start + mapping->offset);
    return user_mapped_frame(view, mapping, frame->address);
}
