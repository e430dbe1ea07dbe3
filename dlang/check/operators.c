#include "dlang/check/terms.h"

struct d_term *d_refuse_operands(struct d_compiler *compiler, struct d_location where,
                                 const struct d_term *left, const char *operation,
                                 const struct d_term *right)
{
    return d_fail(compiler, where, "D_OP_INCOMPAT",
                  "operands have incompatible types: \"%s\" %s \"%s\"", left->node.type->name,
                  operation, right->node.type->name);
}

static struct d_term *unary(struct d_compiler *compiler, const struct d_syntax *syntax,
                            const struct d_type *result, struct d_term *operand)
{
    if (operand && operand->node.kind == D_NODE_INTEGER) {
        uint64_t value = 0;
        d_operator_apply(syntax->operation, operand->node.type, operand->node.integer, 0, &value);
        return d_integer(compiler, result, value, syntax->where);
    }
    struct d_term *term = D_TERM(compiler, D_NODE_UNARY, result, syntax->where, operand);
    if (term)
        term->node.operation = syntax->operation;
    return term;
}

struct d_term *d_check_unary(struct d_compiler *compiler, const struct d_scope *scope,
                             const struct d_syntax *syntax)
{
    if (syntax->operation == D_OP_NOT)
        return unary(compiler, syntax, d_basic(compiler, D_INT),
                     d_check_condition(compiler, scope, syntax->children[0], "D_OP_SCALAR",
                                       "the operand of !"));
    struct d_term *operand = d_check_value(compiler, scope, syntax->children[0]);
    if (!operand)
        return NULL;
    if (!d_has_kind(operand, D_TYPE_INTEGER))
        return d_fail(compiler, syntax->where,
                      syntax->operation == D_OP_COMPLEMENT ? "D_OP_INT" : "D_OP_ARITH",
                      "operator %s takes an integer, not %s", d_operator_text(syntax->operation),
                      operand->node.type->name);
    const struct d_type *type = d_type_promoted(compiler, operand->node.type);
    operand = d_convert_scalar(compiler, operand, type);
    return syntax->operation == D_OP_ADD ? operand : unary(compiler, syntax, type, operand);
}

static struct d_term *check_logical(struct d_compiler *compiler, const struct d_scope *scope,
                                    const struct d_syntax *syntax)
{
    const char *what = "an operand of &&, || or ^^";
    struct d_term *left =
        d_check_condition(compiler, scope, syntax->children[0], "D_OP_SCALAR", what);
    struct d_term *right =
        d_check_condition(compiler, scope, syntax->children[1], "D_OP_SCALAR", what);
    if (!left || !right)
        return NULL;
    const struct d_type *type = d_basic(compiler, D_INT);
    if (left->node.kind == D_NODE_INTEGER && right->node.kind == D_NODE_INTEGER) {
        uint64_t value = 0;
        d_operator_apply(syntax->operation, type, left->node.integer, right->node.integer, &value);
        return d_integer(compiler, type, value, syntax->where);
    }
    struct d_term *term = D_TERM(compiler, D_NODE_LOGICAL, type, syntax->where, left, right);
    if (term)
        term->node.operation = syntax->operation;
    return term;
}

/* The type in which two values can be compared or chosen between, or NULL. */
static const struct d_type *shared_type(struct d_compiler *compiler, const struct d_term *a,
                                        const struct d_term *b)
{
    if (d_has_kind(a, D_TYPE_INTEGER) && d_has_kind(b, D_TYPE_INTEGER))
        return d_type_common(compiler, a->node.type, b->node.type);
    if (d_has_kind(a, D_TYPE_STRING) || d_has_kind(b, D_TYPE_STRING)) {
        const struct d_type *string = d_basic(compiler, D_STRING);
        return d_is_assignable(a, string) && d_is_assignable(b, string) ? string : NULL;
    }
    if (d_has_kind(a, D_TYPE_INTEGER))
        return shared_type(compiler, b, a);
    const struct d_type *type = a->node.type;
    if (type->kind == D_TYPE_ARRAY)
        type = d_pointer_to(compiler, type->target);
    if (type && type->kind == D_TYPE_POINTER && d_has_kind(b, D_TYPE_INTEGER))
        return type;
    return type && d_is_assignable(b, type) ? type : NULL;
}

static bool may_overflow(const struct d_term *term)
{
    const struct d_node *node = &term->node;
    return term->is_narrowed || (node->kind == D_NODE_BINARY && node->operation <= D_OP_MULTIPLY &&
                                 node->type->is_signed && node->type->size == 4);
}

static struct d_term *widen(struct d_compiler *compiler, struct d_term *term)
{
    if (term->is_narrowed)
        return d_child(term, 0);
    if (!may_overflow(term))
        return d_convert_scalar(compiler, term, d_basic(compiler, D_LONG));
    struct d_term *left = widen(compiler, d_child(term, 0));
    return d_binary(compiler, term->node.operation, left, widen(compiler, d_child(term, 1)),
                    term->node.where);
}

/*
 * C leaves the overflow of an int undefined. DTrace keeps 64 bits until a value is stored or
 * converted, so scripts expect `n * 1000000 / total` to come out right.
 */
static struct d_term *divide_widened(struct d_compiler *compiler, const struct d_syntax *syntax,
                                     const struct d_type *type, struct d_term *left,
                                     struct d_term *right)
{
    left = widen(compiler, left);
    struct d_term *wide =
        d_binary(compiler, syntax->operation, left, widen(compiler, right), syntax->where);
    struct d_term *term = d_convert_scalar(compiler, wide, type);
    if (term)
        term->is_narrowed = true;
    return term;
}

static struct d_term *apply_in(struct d_compiler *compiler, const struct d_syntax *syntax,
                               const struct d_type *type, struct d_term *left, struct d_term *right)
{
    bool divides = syntax->operation == D_OP_DIVIDE || syntax->operation == D_OP_REMAINDER;
    if (divides && type->is_signed && type->size == 4 &&
        (may_overflow(left) || may_overflow(right)))
        return divide_widened(compiler, syntax, type, left, right);
    left = d_convert(compiler, left, type);
    return d_binary(compiler, syntax->operation, left, d_convert(compiler, right, type),
                    syntax->where);
}

static struct d_term *compare(struct d_compiler *compiler, const struct d_syntax *syntax,
                              struct d_term *left, struct d_term *right)
{
    const struct d_type *type = shared_type(compiler, left, right);
    if (!type || (!d_type_is_scalar(type) && type->kind != D_TYPE_STRING))
        return d_refuse_operands(compiler, syntax->where, left, d_operator_text(syntax->operation),
                                 right);
    return apply_in(compiler, syntax, type, left, right);
}

/* The bytes in `count` of the pointer's targets, as a value of the pointer's type. */
struct d_term *d_pointer_offset(struct d_compiler *compiler, const struct d_type *pointer,
                                struct d_term *count, struct d_location where)
{
    if (!d_type_complete(compiler, pointer->target, where))
        return d_fail(compiler, where, "D_OP_INCOMPAT",
                      "%s has no size to count in; cast the pointer to char * first",
                      pointer->target->name);
    const struct d_type *wide = d_basic(compiler, D_LONG);
    struct d_term *bytes = d_convert_scalar(compiler, count, wide);
    if (pointer->target->size != 1)
        bytes = d_binary(compiler, D_OP_MULTIPLY, bytes,
                         d_integer(compiler, wide, pointer->target->size, where), where);
    return d_convert_scalar(compiler, bytes, pointer);
}

static struct d_term *pointer_difference(struct d_compiler *compiler, const struct d_syntax *syntax,
                                         struct d_term *left, struct d_term *right)
{
    const struct d_type *target = left->node.type->target, *wide = d_basic(compiler, D_LONG);
    if (!d_types_equal(left->node.type, right->node.type) ||
        !d_type_complete(compiler, target, syntax->where) || target->size == 0)
        return d_refuse_operands(compiler, syntax->where, left, "-", right);
    struct d_term *bytes = apply_in(compiler, syntax, wide, left, right);
    return d_binary(compiler, D_OP_DIVIDE, bytes,
                    d_integer(compiler, wide, target->size, syntax->where), syntax->where);
}

static struct d_term *add_pointers(struct d_compiler *compiler, const struct d_syntax *syntax,
                                   struct d_term *left, struct d_term *right)
{
    struct d_term *first = d_decay(compiler, left);
    struct d_term *second = d_decay(compiler, right);
    if (!first || !second)
        return NULL;
    bool is_sum = syntax->operation == D_OP_ADD;
    if (d_has_kind(first, D_TYPE_POINTER) && d_has_kind(second, D_TYPE_POINTER) && !is_sum)
        return pointer_difference(compiler, syntax, first, second);
    if (d_has_kind(first, D_TYPE_POINTER) && d_has_kind(second, D_TYPE_INTEGER))
        second = d_pointer_offset(compiler, first->node.type, second, syntax->where);
    else if (d_has_kind(first, D_TYPE_INTEGER) && d_has_kind(second, D_TYPE_POINTER) && is_sum)
        first = d_pointer_offset(compiler, second->node.type, first, syntax->where);
    else
        return d_refuse_operands(compiler, syntax->where, left, d_operator_text(syntax->operation),
                                 right);
    return d_binary(compiler, syntax->operation, first, second, syntax->where);
}

struct d_term *d_check_binary(struct d_compiler *compiler, const struct d_scope *scope,
                              const struct d_syntax *syntax)
{
    enum d_operator operation = syntax->operation;
    if (operation >= D_OP_AND)
        return check_logical(compiler, scope, syntax);
    struct d_term *left = d_check_value(compiler, scope, syntax->children[0]);
    struct d_term *right = d_check_value(compiler, scope, syntax->children[1]);
    if (!left || !right)
        return NULL;
    if (operation >= D_OP_EQUAL)
        return compare(compiler, syntax, left, right);
    if (d_has_kind(left, D_TYPE_INTEGER) && d_has_kind(right, D_TYPE_INTEGER)) {
        const struct d_type *other =
            operation >= D_OP_SHIFT_LEFT ? left->node.type : right->node.type;
        return apply_in(compiler, syntax, d_type_common(compiler, left->node.type, other), left,
                        right);
    }
    if (operation == D_OP_ADD || operation == D_OP_SUBTRACT)
        return add_pointers(compiler, syntax, left, right);
    return d_fail(compiler, syntax->where, operation <= D_OP_DIVIDE ? "D_OP_ARITH" : "D_OP_INT",
                  "operator %s takes integers, not %s", d_operator_text(operation),
                  (d_has_kind(left, D_TYPE_INTEGER) ? right : left)->node.type->name);
}

struct d_term *d_check_choice(struct d_compiler *compiler, const struct d_scope *scope,
                              const struct d_syntax *syntax)
{
    struct d_term *condition = d_check_condition(compiler, scope, syntax->children[0],
                                                 "D_OP_SCALAR", "the condition of ?:");
    struct d_term *then = d_check_value(compiler, scope, syntax->children[1]);
    struct d_term *otherwise = d_check_value(compiler, scope, syntax->children[2]);
    if (!condition || !then || !otherwise)
        return NULL;
    if (d_has_kind(then, D_TYPE_VOID) || d_has_kind(otherwise, D_TYPE_VOID))
        return d_fail(compiler, syntax->where, "D_OP_ACT",
                      "a ?: with an arm that has no value must be a statement of its own");
    const struct d_type *type = shared_type(compiler, then, otherwise);
    if (!type)
        return d_refuse_operands(compiler, syntax->where, then, ":", otherwise);
    then = d_convert(compiler, then, type);
    otherwise = d_convert(compiler, otherwise, type);
    if (!then || !otherwise)
        return NULL;
    if (condition->node.kind != D_NODE_INTEGER)
        return D_TERM(compiler, D_NODE_CHOICE, type, syntax->where, condition, then, otherwise);
    struct d_term *chosen = condition->node.integer ? then : otherwise;
    chosen->is_read_only = true;
    return chosen;
}
