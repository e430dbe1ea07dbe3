/* Comparisons and logic become jumps; where their value is wanted, the jumps choose 0 or 1. */
#include "analyze/engine/code/compile.h"

/* Each jumps if its test comes out as `op->number`. */
#define DEFINE_TEST(name, test)                                              \
    static const struct op *name(struct engine *engine, const struct op *op) \
    {                                                                        \
        (void)engine;                                                        \
        uint64_t left = *op->left;                                           \
        uint64_t right = *op->right;                                         \
        return (test) == op->number ? op + op->jump : op + 1;                \
    }

/* NULL comes before every string. */
static bool string_precedes(const struct engine *engine, uint64_t left, uint64_t right)
{
    if (left == 0 || right == 0)
        return right != 0;
    return strcmp(engine_span(engine, left).bytes, engine_span(engine, right).bytes) < 0;
}

DEFINE_TEST(run_if_equal, left == right)
DEFINE_TEST(run_if_less, left < right)
DEFINE_TEST(run_if_less_signed, (int64_t)left < (int64_t)right)
DEFINE_TEST(run_if_less_string, string_precedes(engine, left, right))

static void branch_on_test(struct builder *builder, op_function *run, struct operand left,
                           struct operand right, bool when, struct op_label *label)
{
    struct op op = {.run = run, .left = left.at, .right = right.at, .number = when};
    if (left.kind != OPERAND_CONSTANT || right.kind != OPERAND_CONSTANT) {
        builder_branch(builder, op, label);
        return;
    }
    /* Run now, with no distance to jump, the op gives itself if it would have jumped. */
    if (run(builder->engine, &op) == &op)
        builder_jump(builder, label);
}

static const struct {
    bool is_order, is_swapped, is_negated;
} comparisons[] = {
    [D_OP_EQUAL] = {false, false, false}, [D_OP_NOT_EQUAL] = {false, false, true},
    [D_OP_LESS] = {true, false, false},   [D_OP_GREATER_EQUAL] = {true, false, true},
    [D_OP_GREATER] = {true, true, false}, [D_OP_LESS_EQUAL] = {true, true, true},
};

static op_function *order_of(const struct d_type *type)
{
    if (type->kind == D_TYPE_STRING)
        return run_if_less_string;
    return type->is_signed ? run_if_less_signed : run_if_less;
}

/* Counts a test of execname against `left` that fails only because the thread has its own name. */
static const struct op *run_check_thread_name(struct engine *engine, const struct op *op)
{
    const uint64_t *facts = engine->now.thread->facts;
    if (UNLIKELY(facts[THREAD_EXECNAME] != facts[THREAD_PROCNAME]) &&
        facts[THREAD_PROCNAME] == *op->left && *op->left != 0)
        fault_count_doubt(engine, op, DOUBT_OTHER_THREAD);
    return op + 1;
}

static void branch_on_comparison(struct builder *builder, const struct d_node *node, bool when,
                                 struct op_label *label)
{
    struct operand left = compile_value_before(builder, node->children[0], node->children[1]);
    struct operand right = compile_value(builder, node->children[1]);
    const struct d_node *name = thread_name_tested(builder->engine->program, node);
    if (name)
        builder_emit(builder, (struct op){.run = run_check_thread_name,
                                          .left = name == node->children[0] ? left.at : right.at});
    bool is_swapped = comparisons[node->operation].is_swapped;
    op_function *run =
        comparisons[node->operation].is_order ? order_of(node->children[0]->type) : run_if_equal;
    branch_on_test(builder, run, is_swapped ? right : left, is_swapped ? left : right,
                   when != comparisons[node->operation].is_negated, label);
}

/* Whether the node can neither fault nor have an effect, so that when it runs does not matter. */
static bool is_inert(void *context, const struct d_node *node)
{
    (void)context;
    switch (node->kind) {
    case D_NODE_BUILTIN:
        return node->builtin == D_VAR_EXECNAME || node->builtin == D_VAR_PID ||
               node->builtin == D_VAR_TID || node->builtin == D_VAR_UID ||
               node->builtin == D_VAR_PROBEFUNC || node->builtin == D_VAR_ERRNO;
    case D_NODE_BINARY:
        return node->operation != D_OP_DIVIDE && node->operation != D_OP_REMAINDER;
    default:
        return node->kind == D_NODE_INTEGER || node->kind == D_NODE_STRING ||
               node->kind == D_NODE_ARGUMENT || node->kind == D_NODE_VARIABLE ||
               node->kind == D_NODE_CONVERT || node->kind == D_NODE_UNARY ||
               node->kind == D_NODE_LOGICAL;
    }
}

static bool tests_no_thread_name(void *builder, const struct d_node *node)
{
    return node->kind != D_NODE_BINARY ||
           !thread_name_tested(((struct builder *)builder)->engine->program, node);
}

/* A test of execname runs last where it can, so that it is doubted only where it decides. */
static bool runs_right_first(struct builder *builder, const struct d_node *node)
{
    return !d_node_walk(node->children[0], tests_no_thread_name, builder) &&
           d_node_walk(node->children[1], tests_no_thread_name, builder) &&
           d_node_walk(node, is_inert, NULL);
}

static void branch_on_logic(struct builder *builder, const struct d_node *node, bool when,
                            struct op_label *label)
{
    if (node->operation == D_OP_XOR) {
        struct operand left = compile_truth(builder, node->children[0]);
        struct operand right = compile_truth(builder, node->children[1]);
        branch_on_test(builder, run_if_equal, left, right, !when, label);
        return;
    }
    bool deciding = node->operation == D_OP_OR; /* the left truth that settles it */
    struct op_label past = {0};
    bool first = runs_right_first(builder, node);
    compile_branch(builder, node->children[first], deciding, when == deciding ? label : &past);
    compile_branch(builder, node->children[!first], when, label);
    builder_place(builder, &past);
}

void compile_branch(struct builder *builder, const struct d_node *node, bool when,
                    struct op_label *label)
{
    if (builder->is_unreachable)
        return;
    if (node->kind == D_NODE_LOGICAL)
        branch_on_logic(builder, node, when, label);
    else if (node->kind == D_NODE_UNARY && node->operation == D_OP_NOT)
        compile_branch(builder, node->children[0], !when, label);
    else if (node->kind == D_NODE_BINARY && node->operation >= D_OP_EQUAL)
        branch_on_comparison(builder, node, when, label);
    else if (!compile_thread_local_branch(builder, node, when, label))
        branch_on_test(builder, run_if_equal, compile_value(builder, node),
                       builder_constant(builder, 0), !when, label);
}

struct operand compile_truth(struct builder *builder, const struct d_node *node)
{
    struct operand result = builder_temporary(builder);
    struct op_label end = {0};
    builder_move(builder, result.at, builder_constant(builder, 0));
    compile_branch(builder, node, false, &end);
    builder_move(builder, result.at, builder_constant(builder, 1));
    builder_place(builder, &end);
    return result;
}

struct operand compile_choice(struct builder *builder, const struct d_node *node)
{
    struct operand result = builder_temporary(builder);
    struct op_label otherwise = {0};
    struct op_label end = {0};
    compile_branch(builder, node->children[0], false, &otherwise);
    builder_move(builder, result.at, compile_value(builder, node->children[1]));
    builder_jump(builder, &end);
    builder_place(builder, &otherwise);
    builder_move(builder, result.at, compile_value(builder, node->children[2]));
    builder_place(builder, &end);
    return result;
}
