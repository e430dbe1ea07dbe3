/*
 * Reading /proc/kallsyms takes a tenth of a second, so it is read in the background, and again
 * only if the list of modules has changed. BPF programs come and go too often for that: the kernel
 * reports each one, and those reports take precedence.
 */
#include "record/stacks/kernel.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/units.h"
#include "record/stacks/copy.h"
#include "record/stacks/embed.h"
#include "symbolize/jit_map.h"
#include "symbolize/kallsyms.h"

#define MODULES_CHECK_PERIOD (250 * NS_PER_MS)

enum {
    DEFAULT_MAX_DEPTH = 127
};

static const char *const tracer_prefixes[] = {
    "bpf_prog_",    "bpf_trampoline_", "bpf_get_stack",   "bpf_trace_run",
    "__bpf_trace_", "__traceiter_",    "__bpf_get_stack",
};

struct snapshot {
    struct kallsyms symbols;
    uint64_t modules_hash;
    struct error error;
    bool is_read, ok; /* it is not read if the modules are as they were */
    bool is_first;
};

struct kernel_code {
    struct patience patience;
    struct snapshot snapshot;
    struct snapshot *next; /* only the loader may touch it while there is one */
    struct background *loader;
    uint64_t loaded_since, checked_at;
    uint64_t max_depth; /* the kernel's own limit on a stack */
    struct jit_map programs;
    struct interner module_names;
    VECTOR(struct embedded_file) modules; /* by the number of the name */
};

struct kernel_place {
    struct kernel_region region;
    const struct symbol *symbol;
};

static uint64_t read_max_depth(void)
{
    struct buffer text = {0};
    struct error ignored;
    bool ok = file_read("/proc/sys/kernel/perf_event_max_stack", KIB, &text, &ignored);
    uint64_t depth = ok ? strtoull(buffer_text(&text), NULL, 10) : DEFAULT_MAX_DEPTH;
    buffer_free(&text);
    return depth;
}

struct kernel_code *kernel_code_open(const struct patience *patience)
{
    struct kernel_code *code = calloc(1, sizeof *code);
    if (code) {
        code->patience = *patience;
        code->max_depth = read_max_depth();
    }
    return code;
}

static void free_snapshot(void *context)
{
    struct snapshot *snapshot = context;
    kallsyms_free(&snapshot->symbols);
    free(snapshot);
}

void kernel_code_close(struct kernel_code *code)
{
    if (!code)
        return;
    background_abandon(code->loader, free_snapshot);
    kallsyms_free(&code->snapshot.symbols);
    jit_map_free(&code->programs);
    VECTOR_EACH(module, &code->modules)
        embedded_file_free(module);
    VECTOR_FREE(&code->modules);
    interner_free(&code->module_names);
    free(code);
}

/* "ext4 974848 1 - Live 0xffffffffc0400000": only the name and the address count. */
static uint64_t hash_modules(void)
{
    struct buffer text = {0};
    struct error ignored;
    uint64_t hash = 0;
    file_read("/proc/modules", 16 * MIB, &text, &ignored);
    const char *start = buffer_text(&text);
    for (struct text_cursor rest = {start, start + text.size}, line, word;
         span_take_line(&rest, &line);)
        for (int i = 0; span_take_word(&line, &word); i++)
            hash = i == 0 || i == 5 ? hash_bytes(word.at, span_size(word), hash) : hash;
    buffer_free(&text);
    return hash;
}

static void take_snapshot(void *context)
{
    struct snapshot *snapshot = context;
    uint64_t hash = hash_modules();
    snapshot->is_read = snapshot->is_first || hash != snapshot->modules_hash;
    snapshot->modules_hash = hash;
    snapshot->ok = snapshot->is_read && kallsyms_load(&snapshot->symbols, &snapshot->error);
}

static void start_loader(struct kernel_code *code)
{
    struct error ignored;
    if (code->loader || !(code->next = malloc(sizeof *code->next)))
        return;
    *code->next = (struct snapshot){.modules_hash = code->snapshot.modules_hash,
                                    .is_first = !code->snapshot.is_read};
    if (!background_start(&code->loader, take_snapshot, code->next, &ignored))
        free(code->next);
}

void kernel_code_preload(struct kernel_code *code)
{
    if (!code->snapshot.is_read)
        start_loader(code);
}

static void note_missing_names(const struct kernel_code *code)
{
    const struct notes *notes = code->patience.notes;
    if (!code->snapshot.ok)
        note(notes, "kernel frames will have no names: %s", code->snapshot.error.message);
    else if (code->snapshot.symbols.functions.symbols.count == 0)
        note(notes, "kernel frames will have no names: /proc/kallsyms hides its addresses; "
                    "record with CAP_SYSLOG, and with kernel.kptr_restrict below 2");
}

/* If the loader takes too long, the earlier snapshot stays in use. */
static void finish_loading(struct kernel_code *code, uint64_t time)
{
    if (!code->loader || !background_await_file(code->loader, &code->patience, "/proc/kallsyms"))
        return;
    background_join(code->loader);
    code->loader = NULL;
    if (code->next->is_read) {
        kallsyms_free(&code->snapshot.symbols);
        code->snapshot = *code->next;
        code->loaded_since = code->snapshot.is_first ? 0 : time;
    }
    if (code->next->is_first)
        note_missing_names(code);
    free(code->next);
}

void kernel_code_await(struct kernel_code *code)
{
    finish_loading(code, 0);
}

static void follow_modules(struct kernel_code *code, uint64_t time)
{
    if (time >= code->checked_at + MODULES_CHECK_PERIOD) {
        code->checked_at = time;
        start_loader(code);
    }
    finish_loading(code, time);
}

void kernel_code_add_program(struct kernel_code *code, uint64_t start, uint64_t end,
                             const char *name)
{
    jit_map_add(&code->programs, start, end - start,
                (struct text_cursor){name, name + strlen(name)}, (struct jit_period){0});
    jit_map_settle(&code->programs, 0);
}

static bool find(struct kernel_code *code, uint64_t address, uint64_t time,
                 struct kernel_place *place)
{
    const struct symbol *program = jit_map_latest(&code->programs, address);
    if (program && program->name_length > 0) {
        struct kernel_region region = {KALLSYMS_BPF, program->start, program->start + program->size,
                                       0};
        *place = (struct kernel_place){region, program};
        return true;
    }
    const struct kallsyms *symbols = &code->snapshot.symbols;
    const struct kernel_region *region = kallsyms_region_at(symbols, address);
    if (!region || strcmp(region->module, KALLSYMS_KERNEL) != 0) {
        follow_modules(code, time);
        region = kallsyms_region_at(symbols, address);
    }
    if (region)
        *place = (struct kernel_place){*region, symbol_table_find(&symbols->functions, address)};
    return region != NULL;
}

static bool is_tracer(struct kernel_code *code, uint64_t address, uint64_t time)
{
    struct kernel_place place;
    if (!find(code, address - 1, time, &place) || !place.symbol)
        return false;
    for (size_t i = 0; i < COUNT_OF(tracer_prefixes); i++)
        if (strncmp(place.symbol->name, tracer_prefixes[i], strlen(tracer_prefixes[i])) == 0)
            return true;
    return false;
}

/* The index of the frame in which the thread left its CPU, or 0 if no frame has that name. */
static size_t find_switch(struct kernel_code *code, const uint64_t *addresses, size_t count,
                          uint64_t time)
{
    static const char name[] = "__schedule";
    struct kernel_place place;
    for (size_t i = 0; i < count; i++)
        if (find(code, addresses[i] - 1, time, &place) && place.symbol &&
            place.symbol->name_length == strlen(name) &&
            strncmp(place.symbol->name, name, strlen(name)) == 0)
            return i;
    return 0;
}

void kernel_unwind(struct kernel_code *code, const struct taken *taken, uint32_t limit,
                   uint64_t time, struct trace *trace)
{
    const struct kernel_copy *copy = taken->bytes;
    size_t count = taken->size > sizeof *copy ? (taken->size - sizeof *copy) / sizeof(uint64_t) : 0;
    size_t first =
        count && copy->follows_switch ? find_switch(code, copy->addresses, count, time) : 0;
    while (first < count && copy->starts_in_tracer && is_tracer(code, copy->addresses[first], time))
        first++;
    bool is_cut = count - first > limit || count >= code->max_depth;
    trace->end = is_cut ? STACK_TOO_DEEP : STACK_WHOLE;
    trace->depth = (uint32_t)MIN_OF(count - first, limit);
    for (uint32_t i = 0; i < trace->depth; i++)
        trace->frames[i] = (struct trace_frame){.kind = FRAME_KERNEL,
                                                .is_return_address = i > 0,
                                                .address = copy->addresses[first + i]};
}

static struct embedded_file *file_of_module(struct kernel_code *code, const char *name)
{
    if (!VECTOR_RESERVE(&code->modules, code->modules.count + 1))
        return NULL;
    uint32_t number = interner_add(&code->module_names, name, strlen(name));
    if (number == code->modules.count)
        code->modules.items[code->modules.count++] = (struct embedded_file){0};
    return number == INTERNER_NONE ? NULL : &code->modules.items[number];
}

struct capture_frame kernel_frame(struct kernel_code *code, const struct trace_frame *frame,
                                  struct finishing *event)
{
    struct kernel_place place;
    bool is_found = find(code, trace_frame_instruction(frame), event->time, &place);
    struct embedded_file *file = is_found ? file_of_module(code, place.region.module) : NULL;
    if (!file)
        return (struct capture_frame){0, frame->address};
    const struct kernel_region *region = &place.region;
    struct capture_file definition = {.kind = FILE_KERNEL, .path = region->module};
    if (!embedded_file_is_current(file, event))
        embed_file(file, &definition, event);
    if (place.symbol && region->base == 0)
        embed_changing_symbol(file, &definition, place.symbol, event);
    else if (place.symbol)
        embed_symbol(file, place.symbol, place.symbol->start - region->base, event);
    struct capture_mapping mapping = {.space = CAPTURE_KERNEL_SPACE,
                                      .since = code->loaded_since,
                                      .start = region->start,
                                      .end = region->end,
                                      .offset = region->start - region->base};
    embed_mapping(file, mapping, event);
    return (struct capture_frame){file->id, frame->address - region->base};
}
