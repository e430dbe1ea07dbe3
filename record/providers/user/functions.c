/* The pid provider's spots: where each function is entered and left, and its instructions. */
#include <inttypes.h>
#include <stdio.h>

#include "base/glob.h"
#include "record/providers/user/module.h"
#include "symbolize/go/module.h"
#include "symbolize/probes/body.h"

enum {
    ENTRY_ARGUMENTS = 10,
    RETURN_ARGUMENTS = 4,
};

/* Where a call's integer arguments are at its first instruction. */
#define C_ARGUMENTS "%rdi %rsi %rdx %rcx %r8 %r9 8(%rsp) 16(%rsp) 24(%rsp) 32(%rsp)"
#define GO_ARGUMENTS "%rax %rbx %rcx %rdi %rsi %r8 %r9 %r10 %r11 8(%rsp)"
#define STACK_ARGUMENTS \
    "4(%esp) 8(%esp) 12(%esp) 16(%esp) 20(%esp) 24(%esp) 28(%esp) 32(%esp) 36(%esp) 40(%esp)"

static const struct capture_argument arguments[ENTRY_ARGUMENTS] = {
    {"int64_t", 0}, {"int64_t", 1}, {"int64_t", 2}, {"int64_t", 3}, {"int64_t", 4},
    {"int64_t", 5}, {"int64_t", 6}, {"int64_t", 7}, {"int64_t", 8}, {"int64_t", 9},
};

/*
 * The points of one spot, as they are collected. Several static functions, or several versions of
 * one symbol, may share a name, and then they make one spot together.
 */
struct spot_draft {
    VECTOR(struct point) points;
    bool is_refused;
};

struct finder {
    struct module *module;
    struct function_search *search;
    struct body body;
    bool has_go, wants_entry, wants_return, wants_offsets;
    struct spot_draft entries, returns, offset;
};

static bool add_function(void *context, const struct elf_symbol *symbol)
{
    struct module *module = context;
    uint64_t offset;
    if ((symbol->kind != ELF_SYMBOL_FUNCTION && symbol->kind != ELF_SYMBOL_INDIRECT) ||
        memmem(symbol->name, symbol->name_length, ".cold", strlen(".cold")) ||
        !module_code_offset(module, symbol->address, &offset))
        return true;
    struct function function = {
        .name = symbol->name[symbol->name_length] == '\0'
                    ? symbol->name
                    : arena_copy(module->arena, symbol->name, symbol->name_length),
        .address = symbol->address,
        .size = symbol->size,
        .obscurity = (uint32_t)MIN_OF(strspn(symbol->name, "_"), 15) << 2 |
                     (uint32_t)symbol->is_old_version << 1 | symbol->is_local,
        .is_indirect = symbol->kind == ELF_SYMBOL_INDIRECT,
    };
    return function.name && VECTOR_PUSH(&module->functions, function);
}

static int by_address(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    if (a->address != b->address || a->is_indirect != b->is_indirect)
        return a->address != b->address ? COMPARE(a->address, b->address) : a->is_indirect ? -1 : 1;
    if (a->obscurity != b->obscurity)
        return COMPARE(a->obscurity, b->obscurity);
    int order = COMPARE(strlen(a->name), strlen(b->name));
    return order ? order : strcmp(a->name, b->name);
}

static int by_name(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->address, b->address);
}

static bool load_functions(struct module *module)
{
    if (module->has_functions)
        return true;
    module->has_functions = true;
    bool ok = binary_each_symbol(module->binary, add_function, module);
    VECTOR_SORT(&module->functions, by_address);
    return ok;
}

static struct recipe recipe_of(const struct finder *finder, const char *text)
{
    struct operand_scope scope = usdt_scope(finder->module->binary, 0);
    struct recipe recipe = {0};
    recipe.count = (uint16_t)usdt_parse_arguments(text, &scope, recipe.operands);
    return recipe;
}

static struct recipe entry_recipe(const struct finder *finder)
{
    if (elf_file_is_32_bit(binary_file(finder->module->binary)))
        return recipe_of(finder, STACK_ARGUMENTS);
    return recipe_of(finder, finder->body.is_go ? GO_ARGUMENTS : C_ARGUMENTS);
}

/*
 * The recipe for a return probe. At a tail call there is no result yet, and arg3 is the first
 * argument that is passed on.
 */
static struct recipe exit_recipe(const struct finder *finder, const struct body_exit *exit)
{
    const struct instruction *instruction = &exit->instruction;
    struct recipe recipe = recipe_of(finder, "$0 $0 $0 $0");
    if (instruction->kind == INSTRUCTION_RETURN)
        recipe = recipe_of(finder, finder->body.is_go ? "$0 %rax %rbx $0" : "$0 %rax %rdx $0");
    else
        recipe.operands[3] = entry_recipe(finder).operands[0];
    recipe.starts_with_label = true;
    if (instruction->kind == INSTRUCTION_BRANCH) {
        recipe.guard = GUARD_FLAGS;
        recipe.condition = instruction->condition;
    } else if (instruction->kind == INSTRUCTION_INDIRECT) {
        recipe.guard = GUARD_LEAVES;
        recipe.target = instruction->operand;
        recipe.before = (uint32_t)(instruction->address - exit->part.extent.start);
        recipe.size = (uint32_t)exit->part.extent.size;
    }
    return recipe;
}

static bool gather(struct finder *finder, struct spot_draft *draft,
                   const struct instruction *instruction, struct recipe recipe, uint64_t function)
{
    struct point point = {.recipe = module_recipe(finder->module, &recipe)};
    if (!instruction || !instruction->takes_probe ||
        !module_code_offset(finder->module, instruction->address, &point.offset)) {
        draft->is_refused = true;
        return true;
    }
    point.label = (int32_t)(instruction->address - function);
    return point.recipe && VECTOR_PUSH(&draft->points, point);
}

static int by_offset(const void *left, const void *right)
{
    return COMPARE(((const struct point *)left)->offset, ((const struct point *)right)->offset);
}

static uint32_t drop_repeats(struct spot_draft *draft)
{
    struct point *points = draft->points.items;
    uint32_t kept = 0;
    VECTOR_SORT(&draft->points, by_offset);
    for (size_t i = 0; i < draft->points.count; i++)
        if (kept == 0 || points[kept - 1].offset != points[i].offset)
            points[kept++] = points[i];
    draft->points.count = 0;
    return kept;
}

/* Hands the collected points to the search as one spot, or as a refusal, and empties the list. */
static bool deliver(struct finder *finder, struct spot_draft *draft, const char *function,
                    const char *name, uint32_t argument_count)
{
    struct function_search *search = finder->search;
    struct arena *arena = finder->module->arena;
    uint32_t count = drop_repeats(draft);
    if (draft->is_refused) {
        draft->is_refused = false;
        return search->refuse(search->context, function, name);
    }
    struct spot *spot = ARENA_NEW(arena, struct spot);
    if (!spot)
        return false;
    *spot = (struct spot){
        .module = finder->module,
        .provider = "pid",
        .function = function,
        .name = name,
        .points =
            count ? arena_copy(arena, draft->points.items, count * sizeof(struct point)) : NULL,
        .point_count = count,
        .arguments = arguments,
        .argument_count = argument_count,
    };
    return (spot->points || count == 0) && search->visit(search->context, spot);
}

static bool deliver_offsets(struct finder *finder, const struct function *function)
{
    const struct body *body = &finder->body;
    for (size_t i = body->parts.items[0].first; i < body->parts.items[0].end; i++) {
        const struct instruction *instruction = &body->instructions.items[i];
        char name[24];
        snprintf(name, sizeof name, "%" PRIx64, instruction->address - function->address);
        if (!glob_matches(finder->search->pattern->name, name))
            continue;
        const char *kept = arena_string(finder->module->arena, name);
        finder->offset.is_refused = !body->is_whole;
        if (!kept ||
            !gather(finder, &finder->offset, instruction, entry_recipe(finder),
                    function->address) ||
            !deliver(finder, &finder->offset, function->name, kept, ENTRY_ARGUMENTS))
            return false;
    }
    return true;
}

static bool gather_function(struct finder *finder, const struct function *function)
{
    struct body *body = &finder->body;
    body->is_go = finder->has_go && strchr(function->name, '.') && !strstr(function->name, ".abi0");
    bool ok = body_read(body, (struct extent){function->address, function->size},
                        function->is_indirect, finder->wants_return || finder->wants_offsets);
    finder->entries.is_refused |= body->entry_count == 0;
    for (size_t i = 0; ok && finder->wants_entry && i < body->entry_count; i++)
        ok = gather(finder, &finder->entries, body_entry(body, &body->parts.items[i]),
                    entry_recipe(finder), body->parts.items[i].function);
    if (!finder->wants_return)
        return ok;
    finder->returns.is_refused |= !body->is_whole;
    VECTOR_EACH(exit, &body->exits) {
        struct recipe recipe = exit_recipe(finder, exit);
        finder->returns.is_refused |=
            recipe.guard == GUARD_LEAVES && recipe.target.kind == OPERAND_UNKNOWN;
        ok =
            ok && gather(finder, &finder->returns, &exit->instruction, recipe, exit->part.function);
    }
    return ok;
}

/* A name that stands for several pieces of code gets no offset probes: they would be ambiguous. */
static bool visit_name(struct finder *finder, const struct function *same, size_t count)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = gather_function(finder, &same[i]);
    if (ok && finder->wants_entry)
        ok = deliver(finder, &finder->entries, same->name, "entry", ENTRY_ARGUMENTS);
    if (ok && finder->wants_return)
        ok = deliver(finder, &finder->returns, same->name, "return", RETURN_ARGUMENTS);
    return ok && (!finder->wants_offsets || count > 1 || same->is_indirect ||
                  deliver_offsets(finder, same));
}

/* Of the matching names for one address, only the best known is taken. */
static bool visit_matches(struct finder *finder)
{
    VECTOR(struct function) matches = {0};
    const struct function *last = NULL;
    bool ok = true;
    VECTOR_EACH(function, &finder->module->functions) {
        if (ok && (!last || last->address != function->address) &&
            glob_matches(finder->search->pattern->function, function->name)) {
            ok = VECTOR_PUSH(&matches, *function);
            last = function;
        }
    }
    VECTOR_SORT(&matches, by_name);
    for (size_t first = 0, end = 0; ok && first < matches.count; first = end) {
        while (end < matches.count &&
               strcmp(matches.items[first].name, matches.items[end].name) == 0)
            end++;
        ok = visit_name(finder, &matches.items[first], end - first);
    }
    VECTOR_FREE(&matches);
    return ok;
}

/*
 * Whether the pattern asks for probes at instruction offsets. A wildcard in the name does so only
 * if the function is spelt out: nobody who leaves both open means every instruction of every
 * function.
 */
static bool asks_for_offsets(const struct probe_pattern *pattern)
{
    if (glob_is_literal(pattern->name))
        return pattern->name[strspn(pattern->name, "0123456789abcdef")] == '\0';
    return glob_is_literal(pattern->function);
}

bool module_search_functions(struct module *module, struct function_search *search)
{
    if (!module_can_be_probed(module))
        return true;
    const struct elf_file *file = binary_file(module->binary);
    struct finder finder = {
        .module = module,
        .search = search,
        .body = {.binary = module->binary, .decoder = decoder_open(elf_file_is_32_bit(file))},
        .has_go = go_is_program(file),
        .wants_entry = glob_matches(search->pattern->name, "entry"),
        .wants_return = glob_matches(search->pattern->name, "return"),
        .wants_offsets = asks_for_offsets(search->pattern),
    };
    bool ok = finder.body.decoder && load_functions(module) && visit_matches(&finder);
    decoder_close(finder.body.decoder);
    body_free(&finder.body);
    VECTOR_FREE(&finder.entries.points);
    VECTOR_FREE(&finder.returns.points);
    VECTOR_FREE(&finder.offset.points);
    return ok;
}
