#include "dlang/tree.h"

bool d_node_walk(const struct d_node *node, bool (*visit)(void *context, const struct d_node *node),
                 void *context)
{
    if (!visit(context, node))
        return false;
    for (uint32_t i = 0; i < node->child_count; i++) {
        if (!d_node_walk(node->children[i], visit, context))
            return false;
    }
    return true;
}

const struct d_builtin *d_node_builtin(const struct d_node *node)
{
    switch (node->kind) {
    case D_NODE_BUILTIN:
        return &d_builtin_variables[node->builtin];
    case D_NODE_CALL:
        return &d_subroutines[node->subroutine];
    case D_NODE_ACTION:
        return &d_actions[node->action];
    default:
        return NULL;
    }
}

const char *d_operator_text(enum d_operator operation)
{
    static const char *const texts[] = {
        [D_OP_NEGATE] = "-",
        [D_OP_COMPLEMENT] = "~",
        [D_OP_NOT] = "!",
        [D_OP_ADD] = "+",
        [D_OP_SUBTRACT] = "-",
        [D_OP_MULTIPLY] = "*",
        [D_OP_DIVIDE] = "/",
        [D_OP_REMAINDER] = "%",
        [D_OP_BIT_AND] = "&",
        [D_OP_BIT_OR] = "|",
        [D_OP_BIT_XOR] = "^",
        [D_OP_SHIFT_LEFT] = "<<",
        [D_OP_SHIFT_RIGHT] = ">>",
        [D_OP_EQUAL] = "==",
        [D_OP_NOT_EQUAL] = "!=",
        [D_OP_LESS] = "<",
        [D_OP_LESS_EQUAL] = "<=",
        [D_OP_GREATER] = ">",
        [D_OP_GREATER_EQUAL] = ">=",
        [D_OP_AND] = "&&",
        [D_OP_OR] = "||",
        [D_OP_XOR] = "^^",
    };
    return texts[operation];
}

/* The most negative number over -1 wraps, where the processor would trap. */
static uint64_t divide(bool is_signed, uint64_t left, uint64_t right)
{
    if (!is_signed)
        return left / right;
    return right == UINT64_MAX ? 0 - left : (uint64_t)((int64_t)left / (int64_t)right);
}

static uint64_t calculate(enum d_operator operation, bool is_signed, uint64_t left, uint64_t right)
{
    switch (operation) {
    case D_OP_NEGATE:
        return 0 - left;
    case D_OP_COMPLEMENT:
        return ~left;
    case D_OP_ADD:
        return left + right;
    case D_OP_SUBTRACT:
        return left - right;
    case D_OP_MULTIPLY:
        return left * right;
    case D_OP_DIVIDE:
        return divide(is_signed, left, right);
    case D_OP_REMAINDER:
        return left - divide(is_signed, left, right) * right;
    case D_OP_BIT_AND:
        return left & right;
    case D_OP_BIT_OR:
        return left | right;
    case D_OP_BIT_XOR:
        return left ^ right;
    case D_OP_SHIFT_LEFT:
        return left << (right & 63);
    default:
        return is_signed ? (uint64_t)((int64_t)left >> (right & 63)) : left >> (right & 63);
    }
}

static bool decide(enum d_operator operation, bool is_signed, uint64_t left, uint64_t right)
{
    int order = is_signed ? COMPARE((int64_t)left, (int64_t)right) : COMPARE(left, right);
    switch (operation) {
    case D_OP_EQUAL:
        return order == 0;
    case D_OP_NOT_EQUAL:
        return order != 0;
    case D_OP_LESS:
        return order < 0;
    case D_OP_LESS_EQUAL:
        return order <= 0;
    case D_OP_GREATER:
        return order > 0;
    case D_OP_GREATER_EQUAL:
        return order >= 0;
    case D_OP_AND:
        return left && right;
    case D_OP_OR:
        return left || right;
    case D_OP_XOR:
        return !left != !right;
    default:
        return !left;
    }
}

bool d_operator_apply(enum d_operator operation, const struct d_type *operands, uint64_t left,
                      uint64_t right, uint64_t *result)
{
    if ((operation == D_OP_DIVIDE || operation == D_OP_REMAINDER) && right == 0)
        return false;
    if (operation == D_OP_NOT || operation >= D_OP_EQUAL)
        *result = decide(operation, operands->is_signed, left, right);
    else
        *result = d_type_wrap(operands, calculate(operation, operands->is_signed, left, right));
    return true;
}
