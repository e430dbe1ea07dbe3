/* Arithmetic is done in 64 bits, and the result is then cut to its type if it may not fit. */
#include "analyze/engine/code/compile.h"

#define DEFINE_OPERATOR(name, expression)                                    \
    static const struct op *name(struct engine *engine, const struct op *op) \
    {                                                                        \
        (void)engine;                                                        \
        uint64_t left = *op->left;                                           \
        uint64_t right = *op->right;                                         \
        *op->result = (expression);                                          \
        return op + 1;                                                       \
    }

DEFINE_OPERATOR(run_add, left + right)
DEFINE_OPERATOR(run_subtract, left - right)
DEFINE_OPERATOR(run_multiply, (left * right))
DEFINE_OPERATOR(run_and, (left & right))
DEFINE_OPERATOR(run_or, left | right)
DEFINE_OPERATOR(run_xor, left ^ right)
DEFINE_OPERATOR(run_shift_left, left << (right % 64))
DEFINE_OPERATOR(run_shift_right, left >> (right % 64))
DEFINE_OPERATOR(run_shift_right_signed, (uint64_t)((int64_t)left >> (right % 64)))
DEFINE_OPERATOR(run_extend_sign, (uint64_t)((int64_t)(left << right) >> right))

static const struct op *run_divide(struct engine *engine, const struct op *op)
{
    if (UNLIKELY(*op->right == 0))
        return op_fault(engine, op, FAULT_DIVIDE_BY_ZERO, 0);
    *op->result = op->number == D_OP_DIVIDE ? *op->left / *op->right : *op->left % *op->right;
    return op + 1;
}

static const struct op *run_divide_signed(struct engine *engine, const struct op *op)
{
    int64_t left = (int64_t)*op->left;
    int64_t right = (int64_t)*op->right;
    if (UNLIKELY(right == 0))
        return op_fault(engine, op, FAULT_DIVIDE_BY_ZERO, 0);
    if (UNLIKELY(right == -1)) /* the processor traps on INT64_MIN / -1 */
        *op->result = op->number == D_OP_DIVIDE ? -(uint64_t)left : 0;
    else
        *op->result = (uint64_t)(op->number == D_OP_DIVIDE ? left / right : left % right);
    return op + 1;
}

static const struct {
    op_function *run_unsigned, *run_signed;
    bool may_overflow;
} operators[] = {
    [D_OP_ADD] = {run_add, run_add, true},
    [D_OP_SUBTRACT] = {run_subtract, run_subtract, true},
    [D_OP_MULTIPLY] = {run_multiply, run_multiply, true},
    [D_OP_DIVIDE] = {run_divide, run_divide_signed, true},
    [D_OP_REMAINDER] = {run_divide, run_divide_signed, false},
    [D_OP_BIT_AND] = {run_and, run_and, false},
    [D_OP_BIT_OR] = {run_or, run_or, false},
    [D_OP_BIT_XOR] = {run_xor, run_xor, false},
    [D_OP_SHIFT_LEFT] = {run_shift_left, run_shift_left, true},
    [D_OP_SHIFT_RIGHT] = {run_shift_right, run_shift_right_signed, false},
};

static bool holds_every_value_of(const struct d_type *to, const struct d_type *from)
{
    if (to->size == from->size)
        return to->is_signed == from->is_signed;
    return to->size > from->size && (to->is_signed || !from->is_signed);
}

/* `from` is NULL for any 64 bits. */
struct operand compile_wrap(struct builder *builder, const struct d_type *from,
                            const struct d_type *to, struct operand value)
{
    if (!d_type_is_scalar(to) || to->size >= 8 || (from && holds_every_value_of(to, from)))
        return value;
    if (value.kind == OPERAND_CONSTANT)
        return builder_constant(builder, d_type_wrap(to, *value.at));
    uint64_t unused_bits = 64 - 8 * to->size;
    struct operand right =
        builder_constant(builder, to->is_signed ? unused_bits : UINT64_MAX >> unused_bits);
    op_function *run = to->is_signed ? run_extend_sign : run_and;
    return builder_compute(builder, (struct op){.run = run, .left = value.at, .right = right.at});
}

struct operand compile_arithmetic(struct builder *builder, enum d_operator operation,
                                  const struct d_type *type, struct operand left,
                                  struct operand right)
{
    op_function *run =
        type->is_signed ? operators[operation].run_signed : operators[operation].run_unsigned;
    struct operand result = builder_compute(
        builder, (struct op){.run = run, .left = left.at, .right = right.at, .number = operation});
    return operators[operation].may_overflow ? compile_wrap(builder, NULL, type, result) : result;
}

static struct operand compile_unary(struct builder *builder, const struct d_node *node)
{
    struct operand value = compile_value(builder, node->children[0]);
    uint64_t minuend = node->operation == D_OP_NEGATE ? 0 : UINT64_MAX;
    return compile_arithmetic(builder, D_OP_SUBTRACT, node->type,
                              builder_constant(builder, minuend), value);
}

struct operand compile_operator(struct builder *builder, const struct d_node *node)
{
    if (node->operation == D_OP_NOT || node->operation >= D_OP_EQUAL)
        return compile_truth(builder, node);
    if (node->kind == D_NODE_UNARY)
        return compile_unary(builder, node);
    struct operand left = compile_value_before(builder, node->children[0], node->children[1]);
    struct operand right = compile_value(builder, node->children[1]);
    return compile_arithmetic(builder, node->operation, node->children[0]->type, left, right);
}
