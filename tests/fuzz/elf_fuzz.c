/*
 * Names, notes, source lines and unwind rules of an ELF file, from .eh_frame, .debug_frame, DWARF
 * and Go's table, and a walk over a stack made of the same bytes.
 */
/* seeds: build/workloads/plugin build/workloads/go_table build/workloads/debug_frame */
/* options: -max_len=16384 */
#include <stdlib.h>

#include "record/stacks/runtimes/ruby_hidden.h"
#include "symbolize/debug/search.h"
#include "symbolize/go/table.h"
#include "symbolize/unwind/unwind.h"

enum {
    MAX_DEPTH = 16,
    MAX_FUNCTIONS = 16,
    STACK_ADDRESS = 0x70000000,
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct specimen {
    struct binary *binary;
    struct stack_copy stack;
    size_t functions;
    struct source_index *source; /* or NULL */
};

static bool locate(void *context, uint64_t address, struct code_place *place)
{
    struct binary *binary = context;
    place->binary = binary;
    return elf_file_offset_of(binary_file(binary), address, &place->offset);
}

static void walk_from(const struct specimen *specimen, uint64_t address)
{
    uint64_t saved[PROCESSOR_SAVED_WORDS];
    struct unwound_frame frames[MAX_DEPTH];
    for (size_t i = 0; i < COUNT_OF(saved); i++)
        saved[i] = STACK_ADDRESS + 8 * i;
    const struct processor *processor = processor_for_registers(saved);
    saved[processor->saved_word[processor->program_counter]] = address;
    struct unwind_sample sample = {.saved_registers = saved,
                                   .stack = specimen->stack,
                                   .go = {specimen->stack, STACK_ADDRESS + address % 2 * 4096,
                                          STACK_ADDRESS + 8192, address, STACK_ADDRESS + 4096,
                                          STACK_ADDRESS}};
    uint32_t depth;
    unwind(&sample, &(struct code_map){locate, .context = specimen->binary}, frames, MAX_DEPTH,
           &depth);
    if (depth == 0 || depth > MAX_DEPTH || frames[0].address != address)
        abort();
}

static void read_levels(const struct source_level *levels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((levels[i].function && strlen(levels[i].function) > INT32_MAX) ||
            (levels[i].path && strlen(levels[i].path) > INT32_MAX))
            abort();
}

static void find_source(const struct specimen *specimen, uint64_t address)
{
    struct source_level levels[SOURCE_MAX_LEVELS];
    const struct go_table *go = binary_go_table(specimen->binary);
    if (go)
        read_levels(levels, go_source_at(go, address, levels));
    if (specimen->source)
        read_levels(levels, source_index_find(specimen->source, address, levels));
}

static bool try_symbol(void *context, const struct elf_symbol *symbol)
{
    struct specimen *specimen = context;
    const struct symbol *function = binary_function_at(specimen->binary, symbol->address);
    if (!function)
        return true;
    struct buffer name = {0};
    symbol_add_name(function, &name);
    buffer_free(&name);
    walk_from(specimen, function->start);
    walk_from(specimen, function->start + function->size / 2);
    find_source(specimen, function->start + function->size / 2);
    struct code_range range = {function->start, function->size};
    ruby_find_vm(binary_file(specimen->binary), range);
    ruby_find_loop(binary_file(specimen->binary), range, range);
    return ++specimen->functions < MAX_FUNCTIONS;
}

static bool read_note(void *sum, const struct elf_note *note)
{
    *(size_t *)sum += strlen(note->owner);
    if (note->size > 0)
        *(size_t *)sum += ((const uint8_t *)note->bytes)[note->size - 1];
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct error error;
    struct binary *binary = binary_open(elf_file_open_memory(bytes, size, &error));
    if (!binary)
        return 0;
    size_t sum = 0;
    elf_file_each_note(binary_file(binary), read_note, &sum);
    /* Nothing can be opened under a root that is no descriptor. */
    elf_file_close(debug_search_system(binary_file(binary), -1, "/bin/specimen"));
    struct specimen specimen = {
        binary, {STACK_ADDRESS, bytes, size}, 0, source_index_open(binary_file(binary))};
    binary_each_symbol(binary, try_symbol, &specimen);
    source_index_close(specimen.source);
    binary_close(binary);
    return 0;
}
