#include "dlang/check/terms.h"

static struct d_term *force_scalar(struct d_compiler *compiler, struct d_term *term,
                                   const struct d_type *type, struct d_location where)
{
    if (!term || !type)
        return NULL;
    if (term->node.kind == D_NODE_INTEGER)
        return d_integer(compiler, type, term->node.integer, where);
    struct d_term *converted = D_TERM(compiler, D_NODE_CONVERT, type, where, term);
    if (converted && d_types_equal(type, term->node.type))
        converted->fact = term->fact;
    return converted;
}

struct d_term *d_convert_scalar(struct d_compiler *compiler, struct d_term *term,
                                const struct d_type *type)
{
    if (!term || !type)
        return NULL;
    if (d_types_equal(term->node.type, type))
        return term;

    return force_scalar(compiler, term, type, term->node.where);
}

struct d_term *d_decay(struct d_compiler *compiler, struct d_term *term)
{
    if (!term || (!d_has_kind(term, D_TYPE_ARRAY) && !d_has_kind(term, D_TYPE_STRING)))
        return term;
    const struct d_type *element =
        term->node.type->target ? term->node.type->target : d_basic(compiler, D_CHAR);
    return d_address_of(compiler, term, d_pointer_to(compiler, element), term->node.where);
}

struct d_term *d_to_string(struct d_compiler *compiler, struct d_term *term)
{
    if (!term || d_has_kind(term, D_TYPE_STRING))
        return term;
    if (d_is_null(term) && d_type_is_scalar(term->node.type))
        return d_integer(compiler, d_basic(compiler, D_STRING), 0, term->node.where);
    struct d_location where = term->node.where;
    if (d_has_kind(term, D_TYPE_INTEGER))
        term = d_convert_scalar(compiler, term, d_pointer_to(compiler, d_basic(compiler, D_CHAR)));
    return D_TERM(compiler, D_NODE_TO_STRING, d_basic(compiler, D_STRING), where, term);
}

static bool points_alike(const struct d_type *from, const struct d_type *to)
{
    if (from->kind == D_TYPE_STRING)
        return to->target->kind == D_TYPE_VOID || to->target->is_character;
    return from->target && (from->target->kind == D_TYPE_VOID || to->target->kind == D_TYPE_VOID ||
                            d_types_equal(from->target, to->target) ||
                            (d_type_is_text(from) && d_type_is_text(to)));
}

/* Beyond C, an integer of 64 bits takes a pointer, and anything takes the constant 0. */
bool d_is_assignable(const struct d_term *term, const struct d_type *type)
{
    const struct d_type *from = term->node.type;
    if (type->kind == D_TYPE_VOID || type->kind == D_TYPE_FLOAT || type->kind == D_TYPE_FUNCTION)
        return false;
    if (d_is_constant(term) && d_is_null(term) && type->kind != D_TYPE_ARRAY)
        return true;
    switch (type->kind) {
    case D_TYPE_INTEGER:
        return from->kind == D_TYPE_INTEGER || (from->kind == D_TYPE_POINTER && type->size == 8);
    case D_TYPE_POINTER:
        return points_alike(from, type);
    case D_TYPE_STRING:
        return d_type_is_text(from);
    default:
        return d_types_equal(from, type);
    }
}

struct d_term *d_convert(struct d_compiler *compiler, struct d_term *term,
                         const struct d_type *type)
{
    if (!term)
        return NULL;
    if (type->kind == D_TYPE_STRING)
        return d_to_string(compiler, term);
    if (d_type_is_scalar(type))
        return d_convert_scalar(compiler, d_decay(compiler, term), type);
    return d_is_constant(term) ? d_integer(compiler, type, 0, term->node.where) : term;
}

static bool has_address_value(const struct d_type *type)
{
    return d_type_is_scalar(type) || type->kind == D_TYPE_ARRAY || type->kind == D_TYPE_STRING;
}

/* In a library, ((lwpsinfo_t *)"name")->member is the fact "name->member". */
static bool names_facts(const struct d_term *operand, const struct d_type *type)
{
    return operand->node.kind == D_NODE_STRING && operand->node.where.text->flag == 'L' &&
           type->kind == D_TYPE_POINTER && type->target->is_recorded;
}

struct d_term *d_check_cast(struct d_compiler *compiler, const struct d_scope *scope,
                            const struct d_syntax *syntax)
{
    struct d_term *operand = d_check_value(compiler, scope, syntax->children[0]);
    if (!operand)
        return NULL;
    const struct d_type *from = operand->node.type, *to = syntax->type;
    if (names_facts(operand, to))
        return d_named_fact(compiler, operand->node.text, to, syntax->where);
    if (has_address_value(from) && d_type_is_scalar(to))
        return force_scalar(compiler, d_decay(compiler, operand), to, syntax->where);
    if (has_address_value(from) && to->kind == D_TYPE_STRING)
        return d_to_string(compiler, operand);
    if (from->is_complete && d_types_equal(from, to))
        return operand;
    return d_fail(compiler, syntax->where, "D_CAST_INVAL", "cannot cast %s to %s", from->name,
                  to->name);
}

struct d_term *d_check_stringof(struct d_compiler *compiler, const struct d_scope *scope,
                                const struct d_syntax *syntax)
{
    struct d_term *operand = d_check_value(compiler, scope, syntax->children[0]);
    if (operand && !has_address_value(operand->node.type))
        return d_fail(compiler, syntax->where, "D_STRINGOF_TYPE",
                      "stringof takes an address or an array, not %s", operand->node.type->name);
    return d_to_string(compiler, operand);
}
