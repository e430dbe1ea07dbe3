#include "record/stacks/user.h"

#include "record/stacks/copy.h"
#include "symbolize/unwind/unwind.h"

static const struct mapping *mapping_at(const struct user_view *view, uint64_t address)
{
    const struct mapping *mapping = space_mapping_at(view->space, address);
    return mapping ? mapping : space_mapping_before_exec(view->space, address);
}

static bool locate(void *context, uint64_t address, struct code_place *place)
{
    const struct user_view *view = context;
    const struct mapping *mapping = mapping_at(view, address);
    if (!mapping)
        return false;
    place->binary = image_binary(mapping->backing, view->event->thread->pid);
    place->offset = address - mapping->start + mapping->offset;
    return true;
}

void user_unwind(const struct user_view *view, const struct taken *taken, uint32_t limit,
                 struct trace *trace)
{
    const struct user_copy *copy = taken->bytes;
    trace->depth = 0;
    trace->end = STACK_WHOLE;
    if (taken->size < sizeof *copy)
        return;
    struct unwind_sample sample = {
        .saved_registers = copy->registers,
        .stack = {copy->address, copy->bytes, taken->size - sizeof *copy},
        .stack_top = copy->top,
    };
    /* Workers that the kernel runs inside a process have never been in user mode. */
    const struct processor *processor = processor_for_registers(copy->registers);
    if (copy->registers[processor->saved_word[processor->program_counter]] == 0)
        return;
    struct code_map code = {locate, (void *)view};
    trace->end = unwind(&sample, &code, trace->addresses, limit, &trace->depth);
}

static void add_code_segments(const struct elf_file *file, struct capture_file *definition)
{
    size_t count;
    const struct elf_segment *segments = elf_file_segments(file, &count);
    for (size_t i = 0; i < count && definition->code_count < CAPTURE_MAX_CODE; i++)
        if (segments[i].executable)
            definition->code[definition->code_count++] = (struct capture_code){
                segments[i].offset, segments[i].file_size, segments[i].address};
}

static struct capture_file describe(const struct image *image)
{
    struct capture_file definition = {.kind = image->jit ? FILE_JIT : FILE_USER,
                                      .path = image->path,
                                      .build_id_size = image->build_id.size};
    memcpy(definition.build_id, image->build_id.bytes, image->build_id.size);
    if (image->build_id.size == 0)
        definition.edition = image->stamp;
    if (image->binary)
        add_code_segments(binary_file(image->binary), &definition);
    return definition;
}

static void name_in_file(const struct user_view *view, struct image *image, uint64_t offset)
{
    if (!embedded_file_meet(&image->embedded, offset))
        return;
    struct binary *binary = image_binary(image, view->event->thread->pid);
    uint64_t address;
    if (!binary || !elf_file_address_of(binary_file(binary), offset, &address))
        return;
    const struct symbol *symbol = binary_function_at(binary, address);
    if (symbol && address - symbol->start <= offset)
        embed_symbol(&image->embedded, symbol, offset - (address - symbol->start), view->event);
}

static void name_generated(const struct user_view *view, struct image *image, uint64_t address)
{
    const struct symbol *symbol = jit_source_find(image->jit, address, view->turn);
    if (!symbol)
        return;
    struct capture_file definition = describe(image);
    embed_changing_symbol(&image->embedded, &definition, symbol, view->event);
}

static void introduce(const struct mapping *mapping, struct finishing *event)
{
    struct image *image = mapping->backing;
    /* Another program may have had this pid, and so this file name. */
    if (image->jit && image->embedded.since == 0)
        image->embedded.since = event->time;
    struct capture_file definition = describe(image);
    embed_file(&image->embedded, &definition, event);
}

struct capture_frame user_frame(const struct user_view *view, uint64_t address,
                                bool is_return_address)
{
    const struct mapping *mapping = mapping_at(view, address - is_return_address);
    if (!mapping)
        return (struct capture_frame){0, address};
    struct image *image = mapping->backing;
    if (!embedded_file_is_current(&image->embedded, view->event))
        introduce(mapping, view->event);
    uint64_t offset = address - mapping->start + mapping->offset;
    if (image->jit)
        name_generated(view, image, address - is_return_address);
    else
        name_in_file(view, image, offset - is_return_address);
    struct capture_mapping definition = {.space = view->event->thread->space,
                                         .since = mapping->since,
                                         .start = mapping->start,
                                         .end = mapping->end,
                                         .offset = mapping->offset};
    embed_mapping(&image->embedded, definition, view->event);
    return (struct capture_frame){image->embedded.id, offset};
}
