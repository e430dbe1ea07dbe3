/* Stacks and symbols. BEGIN, END, ERROR and ticks have empty stacks. */
#include "analyze/engine/code/compile.h"
#include "analyze/engine/kept.h"
#include "analyze/engine/share.h"
#include "base/hash.h"

/* In these ops `number` is the stack's field. NULL after a fault. */
static const struct capture_stack *stack_of(struct engine *engine, const struct op *op)
{
    uint64_t id = engine->now.values[op->number];
    if (id >= FACT_FIRST_ID && !(id & KEPT_MARK))
        return &engine->segment->stacks[id];
    if (id == FACT_UNREADABLE)
        fault_raise(engine, FAULT_BAD_STACK, 0);
    else
        fault_not_taken(engine, op_probe(op)->fields[op->number].name);
    return NULL;
}

/* A kept stack comes as several fields of one name, each cut to a limit that the program uses. */
static const struct op *run_kept_stack(struct engine *engine, const struct op *op)
{
    const struct capture_probe *probe = op_probe(op);
    const char *name = probe->fields[op->number].name;
    for (uint32_t i = 0; i < probe->field_count; i++) {
        if (probe->fields[i].limit != *op->left || strcmp(probe->fields[i].name, name) != 0)
            continue;
        struct kept kept = kept_unpack(engine->now.values[i]);
        if (kept.is_cut)
            fault_count_cut_stack(engine, op);
        *op->result = kept.word;
        return op + 1;
    }
    return op_next_if(fault_not_taken(engine, name), engine, op);
}

/* `left` holds the most frames. */
static const struct op *run_stack(struct engine *engine, const struct op *op)
{
    if (UNLIKELY(engine->now.values[op->number] & KEPT_MARK))
        return run_kept_stack(engine, op);
    const struct capture_stack *stack = stack_of(engine, op);
    if (!stack)
        return fault_abandon(engine, op);
    uint32_t most = (uint32_t)*op->left;
    if (names_stack_is_cut(stack, most))
        fault_count_cut_stack(engine, op);
    uint64_t word =
        names_add_stack(engine->names, engine->segment, engine->now.values[op->number], most);
    return op_next_if(fault_check_word(engine, word, op->result), engine, op);
}

static const struct op *run_stack_depth(struct engine *engine, const struct op *op)
{
    uint64_t value = engine->now.values[op->number];
    const struct capture_stack kept = {.depth = kept_unpack(value).depth,
                                       .end = kept_unpack(value).end};
    const struct capture_stack *stack = value & KEPT_MARK ? &kept : stack_of(engine, op);
    if (!stack)
        return fault_abandon(engine, op);
    if (stack->end != STACK_WHOLE)
        fault_count_cut_stack(engine, op);
    *op->result = stack->depth;
    return op + 1;
}

static bool holds_frame(const struct capture_mapping *mapping, uint64_t space,
                        const struct capture_frame *frame)
{
    return mapping->space == space && mapping->file == frame->file &&
           frame->offset - mapping->offset <= mapping->end - mapping->start;
}

static const struct capture_mapping *search_mappings(const struct engine *engine, uint64_t space,
                                                     const struct capture_frame *frame)
{
    const struct capture_mapping *latest = NULL;
    for (uint32_t i = 0; i < engine->segment->mapping_count; i++) {
        const struct capture_mapping *mapping = &engine->segment->mappings[i];
        if (holds_frame(mapping, space, frame) && mapping->since <= engine->now.time &&
            (!latest || mapping->since >= latest->since))
            latest = mapping;
    }
    return latest;
}

/* A frame is an offset in a file, and `caller` is an address. */
static bool frame_address(struct engine *engine, uint64_t space, const struct capture_frame *frame,
                          uint64_t *address)
{
    uint64_t key = hash_integer(hash_integer(space) ^ frame->file) ^ frame->offset;
    struct map_entry *guess = map_insert(&engine->callers, key);
    if (!guess)
        return fault_no_memory(engine);
    const struct capture_mapping *mapping =
        capture_find_mapping(engine->segment, space, guess->number, engine->now.time);
    if (!mapping || !holds_frame(mapping, space, frame))
        mapping = search_mappings(engine, space, frame);
    if (!mapping)
        return fault_not_taken(engine, "caller");
    *address = guess->number = mapping->start + (frame->offset - mapping->offset);
    return true;
}

/* `left` holds the address space. */
static const struct op *run_caller(struct engine *engine, const struct op *op)
{
    const struct capture_stack *stack = stack_of(engine, op);
    if (!stack)
        return fault_abandon(engine, op);
    if (stack->depth < 2 && stack->end != STACK_WHOLE)
        return op_next_if(fault_not_taken(engine, "caller"), engine, op);
    if (stack->depth < 2 || stack->frames[1].file == 0) {
        *op->result = stack->depth < 2 ? 0 : stack->frames[1].offset;
        return op + 1;
    }
    return op_next_if(frame_address(engine, *op->left, &stack->frames[1], op->result), engine, op);
}

static struct operand compile_with_stack(struct builder *builder, bool is_user, struct op op,
                                         uint64_t if_empty)
{
    struct binding binding =
        binding_of_need(builder->probe, is_user ? NEED_USER_STACK : NEED_STACK, NULL);
    if (binding.kind == BINDING_CONSTANT)
        return builder_constant(builder, if_empty);
    if (binding.kind != BINDING_FIELD)
        return builder_skip(builder, binding.name);
    capture_need_field(builder->need, binding.field);
    op.number = binding.field;
    return builder_compute(builder, op);
}

uint64_t engine_most_frames(const struct d_program *program, const struct d_node *node)
{
    enum d_option option = node->subroutine == D_SUB_STACK    ? D_OPTION_STACKFRAMES
                           : node->subroutine == D_SUB_USTACK ? D_OPTION_USTACKFRAMES
                                                              : D_OPTION_JSTACKFRAMES;
    uint64_t most = node->child_count > 0 ? node->children[0]->integer : 0;
    if (most == 0)
        most = (uint64_t)program->options.values[option];
    /* In DTrace it is the room for their names that turns a runtime's frames on. */
    bool is_mixed = node->subroutine == D_SUB_JSTACK ||
                    (node->child_count > 1 && node->children[1]->integer != 0);
    return MIN_OF(most, CAPTURE_MAX_FRAMES) + (is_mixed ? NAMES_MIXED : 0);
}

struct operand compile_stack(struct builder *builder, const struct d_node *node)
{
    struct op op = {
        .run = run_stack,
        .left = builder_constant(builder, engine_most_frames(builder->engine->program, node)).at};
    return compile_with_stack(builder, node->subroutine != D_SUB_STACK, op, NAMES_EMPTY_STACK);
}

struct operand compile_stack_depth(struct builder *builder, bool is_user)
{
    return compile_with_stack(builder, is_user, (struct op){.run = run_stack_depth}, 0);
}

static struct operand compile_space(struct builder *builder, bool is_user)
{
    return is_user ? compile_thread_fact(builder, THREAD_SPACE)
                   : builder_constant(builder, CAPTURE_KERNEL_SPACE);
}

struct operand compile_caller(struct builder *builder, bool is_user)
{
    struct op op = {.run = run_caller, .left = compile_space(builder, is_user).at};
    return compile_with_stack(builder, is_user, op, 0);
}

static const struct op *run_symbol(struct engine *engine, const struct op *op)
{
    struct names_address address = {engine->segment, *op->right, engine->now.time, *op->left};
    uint64_t word = names_add_address(engine->names, &address, (enum names_detail)op->number);
    return op_next_if(fault_check_word(engine, word, op->result), engine, op);
}

static const struct {
    bool is_user;
    enum names_detail detail;
} symbol_kinds[] = {
    [D_TYPE_SYMBOL] = {false, NAMES_FUNCTION},     [D_TYPE_MODULE] = {false, NAMES_MODULE},
    [D_TYPE_USER_SYMBOL] = {true, NAMES_FUNCTION}, [D_TYPE_USER_MODULE] = {true, NAMES_MODULE},
    [D_TYPE_USER_ADDRESS] = {true, NAMES_OFFSET},
};

struct operand compile_symbol(struct builder *builder, const struct d_node *node)
{
    struct operand address = compile_value(builder, node->children[0]);
    struct operand space = compile_space(builder, symbol_kinds[node->type->kind].is_user);
    return builder_compute(builder, (struct op){.run = run_symbol,
                                                .left = address.at,
                                                .right = space.at,
                                                .number = symbol_kinds[node->type->kind].detail});
}
