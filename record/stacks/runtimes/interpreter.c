#include "record/stacks/runtimes/interpreter.h"

enum {
    FILE_PART_SIZE = 4096,
};

uint64_t frame_part_number(const struct frame_part *part, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    if (offset < part->size && size <= part->size - offset)
        memcpy(&number, part->bytes + offset, size);
    return number;
}

/* Finding an interpreter in a file */

struct symbol_search {
    const char *const *names;
    struct code_range *ranges;
    size_t count;
};

static bool take_symbol(void *context, const struct elf_symbol *symbol)
{
    const struct symbol_search *search = context;
    for (size_t i = 0; i < search->count; i++)
        if (strncmp(search->names[i], symbol->name, symbol->name_length) == 0 &&
            search->names[i][symbol->name_length] == '\0')
            search->ranges[i] = (struct code_range){symbol->address, symbol->size};
    return true;
}

void interpreter_find_symbols(const struct image *image, const char *const *names,
                              struct code_range *ranges, size_t count)
{
    elf_each_symbol(binary_file(image->binary), take_symbol,
                    &(struct symbol_search){names, ranges, count});
}

void interpreter_read_symbol(const struct elf_file *file, struct code_range symbol, void *bytes,
                             size_t size)
{
    uint64_t offset;
    if (elf_file_offset_of(file, symbol.start, &offset))
        elf_file_read(file, offset, bytes, MIN_OF(size, symbol.size));
}

bool interpreter_is_named(const struct image *image, const char *word)
{
    const char *slash = strrchr(image->path, '/');
    return strstr(slash ? slash : image->path, word) != NULL;
}

/* Reading a walk */

/* The item that gives each part, or NULL. */
struct part_items {
    const struct walk_item *of[ITEM_PARTS];
};

struct function_slot {
    uint64_t address;
    struct part_items items;
};

struct reading {
    const struct interpreter *interpreter;
    uint64_t bias;
    const struct elf_file *file;
    struct trace *trace;

    uint32_t loops[CAPTURE_MAX_FRAMES]; /* the machine frames that are calls of the loop */
    int64_t loop_count, next_loop;
    uint32_t placed; /* how many interpreted frames have their places */
    uint32_t place;  /* that of the last of them */

    struct part_items latest;
    struct function_slot slots[SCRIPT_SLOTS], *slot; /* as the kernel side had them */
    bool was_seen;

    struct part_items taken; /* what the next two are made from */
    struct frame_part parts[ITEM_PARTS];
    uint8_t from_file[ITEM_PARTS][FILE_PART_SIZE];
};

static const struct walk_item *next_item(const struct walked *walked, size_t *at)
{
    if (*at + sizeof(struct walk_item) > walked->size)
        return NULL;
    const struct walk_item *item = (const void *)(walked->items + *at);
    *at += sizeof *item + ROUND_UP((size_t)item->size, 8);
    return *at <= walked->size ? item : NULL;
}

static bool holds(struct code_range range, uint64_t address)
{
    return address - range.start < range.size;
}

/*
 * A call of the loop that is just starting or ending may have no frame, or a frame no call. That is
 * the innermost one, so where both stacks are whole they are lined up at their other ends.
 */
static void find_loops(struct reading *r, const struct walked *walked)
{
    const struct trace *trace = r->trace;
    r->loop_count = r->next_loop = 0;
    for (uint32_t i = 0; i < trace->depth; i++) {
        uint64_t address = trace_frame_instruction(&trace->frames[i]) - r->bias;
        if (holds(r->interpreter->loop, address) || holds(r->interpreter->cold_loop, address))
            r->loops[r->loop_count++] = i;
    }
    if (trace->end != STACK_WHOLE || walked->result.end != STACK_WHOLE)
        return;
    r->next_loop = r->loop_count;
    size_t at = 0;
    for (const struct walk_item *item; (item = next_item(walked, &at));)
        r->next_loop -= item->tag == ITEM_ENTRY;
}

static uint32_t find_counted_place(const struct reading *r)
{
    if (r->next_loop < 0)
        return 0;
    return r->next_loop < r->loop_count ? r->loops[r->next_loop] : r->trace->depth;
}

/* The machine frame that holds an address on the stack. Past the last, if it was not reached. */
static uint32_t find_place(const struct reading *r, uint64_t address)
{
    const struct trace *trace = r->trace;
    for (uint32_t i = r->place; i + 1 < trace->depth; i++)
        if (trace->frames[i].stack_pointer <= address &&
            address < trace->frames[i + 1].stack_pointer)
            return i;
    return trace->end == STACK_WHOLE ? r->place : trace->depth;
}

static void place_frames(struct reading *r, uint32_t place)
{
    r->place = MAX_OF(r->place, place);
    while (r->placed < r->trace->interpreted_count)
        r->trace->interpreted[r->placed++].before = r->place;
}

/*
 * The kernel cannot read a page that the process has not touched. Interpreters build some of their
 * own objects into their file, and there such a page is still as the file has it.
 */
static void take_part(struct reading *r, const struct walk_item *item)
{
    uint8_t *spare = r->from_file[item->tag];
    uint64_t offset;
    r->parts[item->tag] = (struct frame_part){item->value, item->bytes, item->size};
    if (item->size == 0 && item->value > r->bias && r->file &&
        elf_file_offset_of(r->file, item->value - r->bias, &offset) &&
        elf_file_read(r->file, offset, spare, FILE_PART_SIZE))
        r->parts[item->tag] = (struct frame_part){item->value, spare, FILE_PART_SIZE};
}

static void take_function(struct reading *r, uint64_t address)
{
    r->slot = &r->slots[script_slot(address)];
    r->was_seen = r->slot->address == address;
    r->slot->address = address;
}

static void take_frame(struct reading *r, uint64_t position, struct frame_description *description)
{
    if (!r->was_seen)
        r->slot->items = r->latest;
    for (size_t i = 0; i < ITEM_PARTS; i++)
        if (r->slot->items.of[i] && r->slot->items.of[i] != r->taken.of[i])
            take_part(r, r->slot->items.of[i]);
    r->taken = r->slot->items;
    description->name.size = description->path.size = description->line = 0;
    if (r->interpreter->describe(r->interpreter->layout, r->parts, position, description))
        trace_add_interpreted(r->trace, buffer_text(&description->name),
                              buffer_text(&description->path), description->line);
}

static void take_items(struct reading *r, const struct walked *walked)
{
    struct frame_description description = {0};
    size_t at = 0;
    for (const struct walk_item *item; (item = next_item(walked, &at));) {
        if (item->tag < ITEM_PARTS) {
            r->latest.of[item->tag] = item;
        } else if (item->tag == ITEM_FUNCTION) {
            take_function(r, item->value);
        } else if (item->tag == ITEM_FRAME) {
            take_frame(r, item->value, &description);
        } else {
            place_frames(r, item->value ? find_place(r, item->value) : find_counted_place(r));
            r->next_loop++;
        }
    }
    /* A whole chain ends at an entry. One that does not was caught while it was being relinked. */
    if (r->placed < r->trace->interpreted_count && r->trace->interpreted_end == STACK_WHOLE)
        r->trace->interpreted_end = STACK_BROKEN;
    place_frames(r, find_counted_place(r));
    buffer_free(&description.name);
    buffer_free(&description.path);
}

void interpreter_read_walk(const struct interpreter *interpreter, uint64_t bias,
                           const struct elf_file *file, const struct walked *walked,
                           struct trace *trace)
{
    struct reading r; /* too large to clear for each stack */
    r.interpreter = interpreter;
    r.bias = bias;
    r.file = file;
    r.trace = trace;
    r.placed = trace->interpreted_count;
    r.place = r.placed ? trace->interpreted[r.placed - 1].before : 0;
    r.latest = r.taken = (struct part_items){0};
    r.slot = memset(r.slots, 0, sizeof r.slots);
    r.was_seen = false;
    memset(r.parts, 0, sizeof r.parts);
    find_loops(&r, walked);
    if (walked->result.loop != bias + interpreter->loop.start) {
        trace->interpreted_end = r.loop_count > 0 ? STACK_BROKEN : STACK_WHOLE;
        return;
    }
    trace->interpreted_end = (enum capture_stack_end)MIN_OF(walked->result.end, STACK_BROKEN);
    /* Only a call of the loop that is just starting or ending, at the top, may have no frame. */
    if (walked->size == 0 && r.loop_count > 0 && (r.loop_count > 1 || r.loops[0] > 1))
        trace->interpreted_end = STACK_BROKEN;
    take_items(&r, walked);
}

static void note_unknown(const struct user_view *view, const struct image *image)
{
    if (map_find(view->noted_images, image->key) || !map_insert(view->noted_images, image->key))
        return;
    note(view->patience->notes,
         "%s is %s, whose frames cannot be read, so its stacks are native; this release knows %s",
         image->path, image->interpreter->version, image->interpreter->known);
}

/* The unwinder may have failed before it came to the interpreter, so the walk knows best. */
static const struct mapping *find_mapping(const struct user_view *view, const struct walked *walked,
                                          const struct trace *trace)
{
    const struct mapping *mapping = space_mapping_at(view->space, walked->result.loop);
    if (mapping && ((const struct image *)mapping->backing)->interpreter)
        return mapping;
    for (uint32_t i = 0; i < trace->depth; i++)
        if (trace->frames[i].is_in_interpreter)
            return space_mapping_at(view->space, trace_frame_instruction(&trace->frames[i]));
    return NULL;
}

void interpreter_add_frames(const struct user_view *view, const struct walked *walked,
                            struct trace *trace)
{
    const struct mapping *mapping = find_mapping(view, walked, trace);
    if (!mapping)
        return;
    struct image *image = mapping->backing;
    if (image->interpreter->script.count == 0) {
        note_unknown(view, image);
        return;
    }
    const struct binary *binary = image_binary(image, view->event->thread->pid, view->patience);
    interpreter_read_walk(image->interpreter, interpreter_bias(image->interpreter, mapping),
                          binary ? binary_file(binary) : NULL, walked, trace);
}
