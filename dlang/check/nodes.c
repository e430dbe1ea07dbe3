#include "dlang/check/terms.h"

struct d_term *d_term_new(struct d_compiler *compiler, enum d_node_kind kind,
                          const struct d_type *type, struct d_location where,
                          struct d_term *const *children, size_t count)
{
    if (compiler->failed)
        return NULL;
    struct d_term *term = D_NEW(compiler, struct d_term);
    const struct d_node **nodes =
        count ? d_allocate(compiler, count, sizeof(const struct d_node *)) : NULL;
    if (!term || (count && !nodes))
        return NULL;
    uint32_t depth = 0;
    for (size_t i = 0; i < count; i++) {
        nodes[i] = &children[i]->node;
        depth = MAX_OF(depth, nodes[i]->depth);
    }
    if (depth >= D_MAX_DEPTH)
        return d_fail(compiler, where, "D_NESTING",
                      "this is nested more than %d levels deep; split it into several steps",
                      D_MAX_DEPTH);
    term->node = (struct d_node){.kind = kind,
                                 .type = type,
                                 .where = where,
                                 .children = nodes,
                                 .child_count = (uint32_t)count,
                                 .depth = depth + 1};
    return term;
}

struct d_term *d_integer(struct d_compiler *compiler, const struct d_type *type, uint64_t value,
                         struct d_location where)
{
    struct d_term *term = d_term_new(compiler, D_NODE_INTEGER, type, where, NULL, 0);
    if (term && d_type_is_scalar(type))
        term->node.integer = d_type_wrap(type, value);
    return term;
}

/* DTrace folds in 64 bits, and scripts rely on it for 5 * 1000000000 and 1 << 32. */
static struct d_term *fold(struct d_compiler *compiler, enum d_operator operation,
                           const struct d_type *result, const struct d_node *left,
                           const struct d_node *right, struct d_location where)
{
    const struct d_type *wide = d_basic(compiler, D_LONG);
    bool may_widen = left->type->is_signed && left->type->size == 4;
    uint64_t value = 0;
    d_operator_apply(operation, may_widen ? wide : left->type, left->integer, right->integer,
                     &value);
    return d_integer(compiler, d_type_wrap(result, value) == value ? result : wide, value, where);
}

struct d_term *d_binary(struct d_compiler *compiler, enum d_operator operation, struct d_term *left,
                        struct d_term *right, struct d_location where)
{
    if (!left || !right)
        return NULL;
    const struct d_type *result =
        operation >= D_OP_EQUAL ? d_basic(compiler, D_INT) : left->node.type;
    bool are_constant = left->node.kind == D_NODE_INTEGER && right->node.kind == D_NODE_INTEGER &&
                        d_type_is_scalar(left->node.type);
    if (are_constant && (operation == D_OP_DIVIDE || operation == D_OP_REMAINDER) &&
        d_is_null(right))
        return d_fail(compiler, where, "D_DIV_ZERO", "this divides by zero");
    if (are_constant)
        return fold(compiler, operation, result, &left->node, &right->node, where);
    struct d_term *term = D_TERM(compiler, D_NODE_BINARY, result, where, left, right);
    if (term)
        term->node.operation = operation;
    return term;
}
