/* USDT: from a file's notes to spots. The notes of one name within one function make one spot. */
#include "base/probe_names.h"
#include "record/providers/user/module.h"

/* Probes that the program reaches only while the semaphore of another is raised too. */
static const struct {
    const char *provider, *name, *needs;
} dependents[] = {
    {"python", "function-entry", "line"},
    {"python", "function-return", "line"},
};

static const char *const type_names[2][4] = {
    {"uint8_t", "uint16_t", "uint32_t", "uint64_t"},
    {"int8_t", "int16_t", "int32_t", "int64_t"},
};

struct placed_note {
    const struct usdt_note *note;
    const char *function;
};

static bool semaphore_offset(const struct module *module, uint64_t address, uint64_t *offset)
{
    *offset = 0;
    return address == 0 || (elf_file_offset_of(binary_file(module->binary), address, offset) &&
                            *offset <= UINT32_MAX && *offset % 2 == 0);
}

/* A note that does not point at a no-op is damaged, or its code was dropped by the linker. */
static bool is_sound(const struct module *module, const struct usdt_note *note)
{
    uint64_t offset;
    uint8_t code[2] = {0};
    return module_code_offset(module, note->address, &offset) &&
           elf_file_read(binary_file(module->binary), offset, code, sizeof code) &&
           (code[0] == 0x90 || (code[0] == 0x0f && code[1] == 0x1f)) &&
           semaphore_offset(module, note->semaphore, &offset);
}

static const char *with_dashes(struct arena *arena, const char *name)
{
    char *copy = arena_string(arena, name), *to = copy;
    if (!copy)
        return NULL;
    for (const char *from = name; *from; from++) {
        bool is_double = from[0] == '_' && from[1] == '_';
        *to++ = (char)(is_double ? '-' : *from);
        from += is_double;
    }
    *to = '\0';
    return copy;
}

static bool add_note(void *context, const struct usdt_note *note)
{
    struct module *module = context;
    if (!is_sound(module, note))
        return true;
    struct usdt_note kept = *note;
    kept.name = with_dashes(module->arena, note->name);
    return kept.name && VECTOR_PUSH(&module->notes, kept);
}

bool module_read_notes(struct module *module)
{
    return usdt_each_note(binary_file(module->binary), add_note, module);
}

static int compare_names(const struct placed_note *a, const struct placed_note *b)
{
    int order = strcmp(a->note->provider, b->note->provider);
    order = order ? order : strcmp(a->note->name, b->note->name);
    return order ? order : strcmp(a->function, b->function);
}

static int compare_notes(const void *left, const void *right)
{
    const struct placed_note *a = left, *b = right;
    int order = compare_names(a, b);
    return order ? order : COMPARE(a->note->address, b->note->address);
}

static const char unavailable[] = PROBE_UNAVAILABLE_ARGUMENT;

static bool make_point(struct spot *spot, const struct usdt_note *note, struct point *point,
                       struct capture_argument *arguments)
{
    struct module *module = spot->module;
    struct operand_scope scope = usdt_scope(module->binary, note->address);
    struct recipe recipe = {0};
    recipe.count = (uint16_t)usdt_parse_arguments(note->arguments, &scope, recipe.operands);
    for (uint32_t i = 0; i < recipe.count; i++) {
        const struct usdt_operand *operand = &recipe.operands[i];
        const char *type = type_names[operand->is_signed][__builtin_ctz(operand->size)];
        bool differs = arguments[i].type && arguments[i].type != type;
        if (operand->kind == OPERAND_UNKNOWN)
            spot->unreadable = note->arguments;
        if (operand->kind == OPERAND_UNKNOWN || arguments[i].type == unavailable)
            type = unavailable;
        else if (differs)
            type = type_names[1][3];
        arguments[i] = (struct capture_argument){type, i};
    }
    spot->argument_count = MAX_OF(spot->argument_count, recipe.count);
    module_code_offset(module, note->address, &point->offset);
    semaphore_offset(module, note->semaphore, &point->semaphore);
    point->recipe = module_recipe(module, &recipe);
    return point->recipe != NULL;
}

static const struct usdt_note *note_needed_by(const struct spot *spot)
{
    for (size_t i = 0; i < COUNT_OF(dependents); i++) {
        if (strcmp(dependents[i].provider, spot->provider) != 0 ||
            strcmp(dependents[i].name, spot->name) != 0)
            continue;
        VECTOR_EACH(note, &spot->module->notes)
            if (strcmp(note->provider, spot->provider) == 0 &&
                strcmp(note->name, dependents[i].needs) == 0)
                return note;
    }
    return NULL;
}

/*
 * If the probe depends on another probe's semaphore, adds a uprobe whose only job is to raise it.
 * The recorder never writes into a process, but the kernel does so for a uprobe. This one is placed
 * in .fini, where it costs one trap, at exit.
 */
static bool add_anchor(struct spot *spot)
{
    const struct usdt_note *needed = note_needed_by(spot);
    struct elf_section quiet;
    struct point anchor = {0};
    if (!needed || !elf_file_find_section(binary_file(spot->module->binary), ".fini", &quiet) ||
        !module_code_offset(spot->module, quiet.address, &anchor.offset))
        return true;
    semaphore_offset(spot->module, needed->semaphore, &anchor.semaphore);
    spot->anchor = arena_copy(spot->module->arena, &anchor, sizeof anchor);
    return spot->anchor != NULL;
}

static bool add_spot(struct module *module, const struct placed_note *notes, size_t count)
{
    struct point *points = arena_array(module->arena, count, sizeof *points);
    struct capture_argument *arguments =
        arena_array(module->arena, USDT_MAX_ARGUMENTS, sizeof *arguments);
    struct spot spot = {.module = module,
                        .provider = notes->note->provider,
                        .function = notes->function,
                        .name = notes->note->name,
                        .points = points,
                        .arguments = arguments,
                        .is_static = true};
    if (!points || !arguments)
        return false;
    for (size_t i = 0; i < count; i++)
        if ((i == 0 || notes[i].note->address != notes[i - 1].note->address) &&
            !make_point(&spot, notes[i].note, &points[spot.point_count++], arguments))
            return false;
    return add_anchor(&spot) && VECTOR_PUSH(&module->usdt_spots, spot);
}

static const char *function_at(struct module *module, uint64_t address)
{
    const struct symbol *symbol = binary_function_at(module->binary, address);
    return symbol ? arena_copy(module->arena, symbol->name, symbol->name_length) : "";
}

bool module_load_usdt(struct module *module)
{
    if (module->has_usdt)
        return true;
    module->has_usdt = true;
    VECTOR(struct placed_note) placed = {0};
    bool ok = true;
    VECTOR_EACH(note, &module->notes) {
        const char *function = function_at(module, note->address);
        ok = ok && function && VECTOR_PUSH(&placed, (struct placed_note){note, function});
    }
    VECTOR_SORT(&placed, compare_notes);
    for (size_t first = 0, end = 0; ok && first < placed.count; first = end) {
        while (end < placed.count && compare_names(&placed.items[first], &placed.items[end]) == 0)
            end++;
        ok = add_spot(module, &placed.items[first], end - first);
    }
    VECTOR_FREE(&placed);
    return ok;
}
