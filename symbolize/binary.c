#include "symbolize/binary.h"

#include "symbolize/debug/search.h"
#include "symbolize/go/module.h"
#include "symbolize/go/table.h"
#include "symbolize/unwind/rules.h"

enum part {
    PART_CODE,
    PART_DEBUG_FILE,
    PART_DEBUGDATA,
    PART_COUNT,
};

struct binary {
    struct elf_file *parts[PART_COUNT]; /* all but the first may be NULL */
    struct symbol_table functions;
    struct frame_rules *rules;
    struct go_table *go;
    bool tried_go, tried_debugdata, tried_functions, tried_rules;
};

struct binary *binary_open(struct elf_file *file)
{
    struct binary *binary = file ? calloc(1, sizeof *binary) : NULL;
    if (binary)
        binary->parts[PART_CODE] = file;
    else
        elf_file_close(file);
    return binary;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    frame_rules_close(binary->rules);
    go_table_close(binary->go);
    symbol_table_free(&binary->functions);
    for (size_t i = 0; i < PART_COUNT; i++)
        elf_file_close(binary->parts[i]);
    free(binary);
}

const struct elf_file *binary_file(const struct binary *binary)
{
    return binary->parts[PART_CODE];
}

void binary_attach_debug_file(struct binary *binary, int root, const char *path)
{
    struct elf_file **debug = &binary->parts[PART_DEBUG_FILE];
    if (!*debug)
        *debug = debug_search_system(binary_file(binary), root, path);
    if (!*debug && root != OWN_ROOT)
        *debug = debug_search_system(binary_file(binary), OWN_ROOT, path);
}

static void unpack_debugdata(struct binary *binary)
{
    if (!binary->tried_debugdata)
        binary->parts[PART_DEBUGDATA] = elf_open_debugdata(binary_file(binary));
    binary->tried_debugdata = true;
}

const struct go_table *binary_go_table(struct binary *binary)
{
    if (!binary->tried_go)
        binary->go = go_table_open(binary_file(binary));
    binary->tried_go = true;
    return binary->go;
}

static bool is_stripped(const struct binary *binary)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        if (binary->parts[i] &&
            elf_file_find_section(binary->parts[i], ".symtab", &(struct elf_section){0}))
            return false;
    return true;
}

bool binary_is_unknown_go(struct binary *binary)
{
    return go_is_program(binary_file(binary)) && is_stripped(binary) && !binary_go_table(binary);
}

bool binary_each_symbol(struct binary *binary, elf_symbol_visitor *visit, void *context)
{
    unpack_debugdata(binary);
    for (size_t i = 0; i < PART_COUNT; i++)
        if (binary->parts[i] && !elf_each_symbol(binary->parts[i], visit, context))
            return false;
    return !is_stripped(binary) || !binary_go_table(binary) ||
           go_each_symbol(binary->go, visit, context);
}

/* Part of a table could stretch a label over its neighbours, so it is all or nothing. */
static void load_functions(struct binary *binary)
{
    if (elf_add_stubs(binary_file(binary), &binary->functions) &&
        binary_each_symbol(binary, elf_add_function, &binary->functions))
        symbol_table_finish(&binary->functions);
    else
        symbol_table_free(&binary->functions);
}

const struct symbol *binary_function_at(struct binary *binary, uint64_t address)
{
    if (!binary->tried_functions)
        load_functions(binary);
    binary->tried_functions = true;
    return symbol_table_find(&binary->functions, address);
}

/* Go's .debug_frame knows nothing of its two stacks, so frame pointers are the better guide. */
static void load_rules(struct binary *binary)
{
    binary->rules = frame_rules_open(binary_file(binary), binary_go_table(binary));
    if (go_is_program(binary_file(binary)))
        return;
    for (size_t i = 0; binary->rules && i <= PART_DEBUG_FILE; i++)
        if (binary->parts[i])
            frame_rules_add_debug_frame(binary->rules, binary->parts[i]);
}

const struct frame_rule *binary_rule_at(struct binary *binary, uint64_t address)
{
    if (!binary->tried_rules)
        load_rules(binary);
    binary->tried_rules = true;
    return binary->rules ? frame_rules_find(binary->rules, address) : NULL;
}

void binary_load(struct binary *binary)
{
    binary_function_at(binary, 0);
    binary_rule_at(binary, 0);
}
