#include "analyze/engine/code/compile.h"
#include "analyze/engine/storage/access.h"

struct operand compile_zeros(struct builder *builder, const struct d_type *type)
{
    struct engine *engine = builder->engine;
    size_t held = engine->memory.regions[REGION_ZERO].size;
    uint64_t address;
    if (type->size > held && !access_allocate(engine, REGION_ZERO, type->size - held, &address))
        return builder_fault(builder, FAULT_NO_SCRATCH);
    return builder_constant(builder, memory_base(REGION_ZERO));
}

static struct operand compile_integer(struct builder *builder, const struct d_node *node)
{
    if (type_is_addressed(node->type))
        return compile_zeros(builder, node->type);
    bool is_word = node->type->kind == D_TYPE_STRING || d_type_is_handle(node->type);
    return builder_constant(builder, is_word ? 0 : node->integer);
}

static struct operand compile_string(struct builder *builder, const struct d_node *node)
{
    return builder_literal(builder, node->text);
}

static struct operand compile_convert(struct builder *builder, const struct d_node *node)
{
    const struct d_node *from = node->children[0];
    return compile_wrap(builder, from->type, node->type, compile_value(builder, from));
}

static struct operand compile_sequence(struct builder *builder, const struct d_node *node)
{
    compile_value(builder, node->children[0]);
    return compile_value(builder, node->children[1]);
}

static struct operand compile_void(struct builder *builder, const struct d_node *node)
{
    compile_statement(builder, node);
    return builder_constant(builder, 0);
}

static struct operand compile_aggregation(struct builder *builder, const struct d_node *node)
{
    return builder_constant(builder, node->aggregation->index);
}

static struct operand (*const compilers[])(struct builder *, const struct d_node *) = {
    [D_NODE_INTEGER] = compile_integer,
    [D_NODE_STRING] = compile_string,
    [D_NODE_BUILTIN] = compile_builtin,
    [D_NODE_ARGUMENT] = compile_argument,
    [D_NODE_FACT] = compile_fact,
    [D_NODE_FILE_FACT] = compile_file_fact,
    [D_NODE_KERNEL_SYMBOL] = compile_integer,
    [D_NODE_VARIABLE] = compile_read,
    [D_NODE_MEMBER] = compile_read,
    [D_NODE_ELEMENT] = compile_read,
    [D_NODE_LOAD] = compile_read,
    [D_NODE_ADDRESS] = compile_address,
    [D_NODE_CONVERT] = compile_convert,
    [D_NODE_TO_STRING] = compile_to_string,
    [D_NODE_UNARY] = compile_operator,
    [D_NODE_BINARY] = compile_operator,
    [D_NODE_LOGICAL] = compile_truth,
    [D_NODE_CHOICE] = compile_choice,
    [D_NODE_SEQUENCE] = compile_sequence,
    [D_NODE_COMPOSE] = compile_compose,
    [D_NODE_CALL] = compile_call,
    [D_NODE_ASSIGN] = compile_assign,
    [D_NODE_UPDATE] = compile_update,
    [D_NODE_AGGREGATION] = compile_aggregation,
    [D_NODE_ACTION] = compile_void,
    [D_NODE_AGGREGATE] = compile_void,
    [D_NODE_IF] = compile_void,
    [D_NODE_BLOCK] = compile_void,
};

struct operand compile_value(struct builder *builder, const struct d_node *node)
{
    return compilers[node->kind](builder, node);
}

static bool is_leaf(const struct d_node *node)
{
    while (node->kind == D_NODE_CONVERT)
        node = node->children[0];
    return node->child_count == 0;
}

struct operand compile_value_before(struct builder *builder, const struct d_node *node,
                                    const struct d_node *next)
{
    struct operand value = compile_value(builder, node);
    return is_leaf(next) ? value : builder_keep(builder, value);
}

static const struct op *run_name_bytes(struct engine *engine, const struct op *op)
{
    const char *bytes = access_read(engine, op, *op->left, op->number);
    return op_next_if(
        bytes &&
            fault_check_word(engine, names_add_text(engine->names, bytes, op->number), op->result),
        engine, op);
}

struct operand compile_word(struct builder *builder, const struct d_node *node)
{
    struct operand value = compile_value(builder, node);
    if (!type_is_addressed(node->type))
        return value;
    builder_need_memory(builder, FIELD_KERNEL_MEMORY);
    return builder_compute(
        builder, (struct op){.run = run_name_bytes, .left = value.at, .number = node->type->size});
}

static const struct op *run_or_else(struct engine *engine, const struct op *op)
{
    (void)engine;
    *op->result = *op->left != 0 ? *op->left : op->number;
    return op + 1;
}

static bool may_be_null(const struct d_node *node)
{
    if (node->kind == D_NODE_CALL)
        return !d_type_is_handle(node->type) && node->subroutine != D_SUB_COPYINSTR;
    return node->kind != D_NODE_BUILTIN && node->kind != D_NODE_STRING;
}

struct operand compile_key(struct builder *builder, const struct d_node *node)
{
    struct operand word = compile_word(builder, node);
    enum d_type_kind kind = node->type->kind;
    if ((kind != D_TYPE_STRING && !d_type_is_handle(node->type)) || !may_be_null(node))
        return word;
    bool is_stack = kind == D_TYPE_STACK || kind == D_TYPE_USER_STACK;
    uint64_t empty = is_stack ? NAMES_EMPTY_STACK : NAMES_EMPTY_TEXT;
    return builder_compute(builder,
                           (struct op){.run = run_or_else, .left = word.at, .number = empty});
}

static const struct op *run_not_null(struct engine *engine, const struct op *op)
{
    if (UNLIKELY(*op->left == 0))
        return op_fault(engine, op, FAULT_BAD_ADDRESS, 0);
    *op->result = *op->left;
    return op + 1;
}

struct operand compile_not_null(struct builder *builder, struct operand string)
{
    if (string.kind == OPERAND_CONSTANT && *string.at != 0)
        return string;
    return builder_compute(builder, (struct op){.run = run_not_null, .left = string.at});
}
