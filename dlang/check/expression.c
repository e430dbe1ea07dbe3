#include "dlang/check/terms.h"
#include "dlang/typing/kernel.h"

static struct d_term *check_integer(struct d_compiler *compiler, const struct d_scope *scope,
                                    const struct d_syntax *syntax)
{
    (void)scope;
    return d_integer(compiler, syntax->type, syntax->integer, syntax->where);
}

static struct d_term *check_decimal(struct d_compiler *compiler, const struct d_scope *scope,
                                    const struct d_syntax *syntax)
{
    (void)scope;
    return d_fail(compiler, syntax->where, "D_FLT_NA",
                  "D has no floating-point numbers; scale by 100 or 1000 instead");
}

static struct d_term *check_string(struct d_compiler *compiler, const struct d_scope *scope,
                                   const struct d_syntax *syntax)
{
    (void)scope;
    struct d_term *term =
        d_term_new(compiler, D_NODE_STRING, d_basic(compiler, D_STRING), syntax->where, NULL, 0);
    if (term)
        term->node.text = syntax->text;
    return term;
}

static bool is_unknown_name(const struct d_scope *scope, const struct d_syntax *syntax)
{
    return syntax->kind == SYNTAX_NAME && syntax->storage == D_GLOBAL &&
           !syntax->name->slots[D_GLOBAL] && syntax->name->meaning == D_MEANS_NOTHING &&
           !d_is_parameter(scope, syntax);
}

static struct d_term *size_of_type(struct d_compiler *compiler, const struct d_type *type,
                                   struct d_location where)
{
    if (!d_type_complete(compiler, type, where))
        return d_fail(compiler, where, "D_SIZEOF_TYPE", "%s has no size", type->name);
    return d_integer(compiler, d_basic(compiler, D_UNSIGNED_LONG), type->size, where);
}

static struct d_term *check_sizeof(struct d_compiler *compiler, const struct d_scope *scope,
                                   const struct d_syntax *syntax)
{
    const struct d_type *type = syntax->type;
    if (!type && is_unknown_name(scope, syntax->children[0]))
        type = d_kernel_typedef(compiler, syntax->children[0]->name, syntax->where);
    if (type)
        return size_of_type(compiler, type, syntax->where);
    const struct d_term *operand = d_check_term(compiler, scope, syntax->children[0]);
    if (!operand)
        return NULL;
    const struct d_node *node = &operand->node;
    if ((node->kind == D_NODE_MEMBER || node->kind == D_NODE_LOAD) && node->access.bit_width > 0)
        return d_fail(compiler, syntax->where, "D_SIZEOF_BITFIELD",
                      "a bit-field has no size in bytes");
    if (node->kind == D_NODE_STRING)
        return d_integer(compiler, d_basic(compiler, D_UNSIGNED_LONG), strlen(node->text) + 1,
                         syntax->where);
    return size_of_type(compiler, node->type, syntax->where);
}

static struct d_term *check_offsetof(struct d_compiler *compiler, const struct d_scope *scope,
                                     const struct d_syntax *syntax)
{
    (void)scope;
    const struct d_type *type = syntax->type;
    struct d_member member;
    if (!d_type_is_record(type) || !d_type_complete(compiler, type, syntax->where))
        return d_fail(compiler, syntax->where, "D_OFFSETOF_TYPE",
                      "%s is not a defined struct or union", type->name);
    if (!d_type_find_member(compiler, type, syntax->name->text, syntax->where, &member))
        return d_fail(compiler, syntax->where, "D_UNKNOWN", "%s has no member '%s'", type->name,
                      syntax->name->text);
    if (member.bit_width > 0)
        return d_fail(compiler, syntax->where, "D_OFFSETOF_BITFIELD",
                      "a bit-field has no offset in bytes");
    return d_integer(compiler, d_basic(compiler, D_UNSIGNED_LONG), member.offset, syntax->where);
}

static struct d_term *check_comma(struct d_compiler *compiler, const struct d_scope *scope,
                                  const struct d_syntax *syntax)
{
    struct d_term *result = NULL;
    for (uint32_t i = 0; i < syntax->child_count && !compiler->failed; i++) {
        struct d_term *next = d_check_value(compiler, scope, syntax->children[i]);
        if (!next)
            return NULL;
        if (d_has_kind(next, D_TYPE_VOID) && next->node.kind != D_NODE_CALL)
            return d_fail(compiler, next->node.where, "D_OP_ACT",
                          "this must be a statement of its own");
        result =
            result ? D_TERM(compiler, D_NODE_SEQUENCE, next->node.type, syntax->where, result, next)
                   : next;
    }
    return result;
}

struct d_term *d_check_term(struct d_compiler *compiler, const struct d_scope *scope,
                            const struct d_syntax *syntax)
{
    static d_checker *const checkers[SYNTAX_KIND_COUNT] = {
        [SYNTAX_INTEGER] = check_integer,
        [SYNTAX_DECIMAL] = check_decimal,
        [SYNTAX_STRING] = check_string,
        [SYNTAX_NAME] = d_check_name,
        [SYNTAX_KERNEL_NAME] = d_check_kernel_name,
        [SYNTAX_AGGREGATION] = d_check_aggregation_name,
        [SYNTAX_INDEX] = d_check_index,
        [SYNTAX_CALL] = d_check_call,
        [SYNTAX_DOT] = d_check_dot,
        [SYNTAX_ARROW] = d_check_arrow,
        [SYNTAX_UNARY] = d_check_unary,
        [SYNTAX_DEREFERENCE] = d_check_dereference,
        [SYNTAX_ADDRESS] = d_check_address,
        [SYNTAX_PREFIX] = d_check_increment,
        [SYNTAX_POSTFIX] = d_check_increment,
        [SYNTAX_CAST] = d_check_cast,
        [SYNTAX_SIZEOF] = check_sizeof,
        [SYNTAX_OFFSETOF] = check_offsetof,
        [SYNTAX_STRINGOF] = d_check_stringof,
        [SYNTAX_XLATE] = d_check_xlate,
        [SYNTAX_BINARY] = d_check_binary,
        [SYNTAX_CHOICE] = d_check_choice,
        [SYNTAX_ASSIGN] = d_check_assign,
        [SYNTAX_UPDATE] = d_check_update,
        [SYNTAX_COMMA] = check_comma,
    };
    if (!d_step(compiler, syntax->where) || !d_enter(compiler, syntax->where))
        return NULL;
    struct d_location outer_use = compiler->use;
    if (syntax->where.text->flag != 'L')
        compiler->use = syntax->where;
    const struct d_name *idiom = d_find_idiom(compiler, syntax);
    struct d_term *term = idiom ? d_expand_inline(compiler, scope, syntax, idiom)
                                : checkers[syntax->kind](compiler, scope, syntax);
    compiler->use = outer_use;
    d_leave(compiler);
    return compiler->failed ? NULL : term;
}

struct d_term *d_make_value(struct d_compiler *compiler, struct d_term *term)
{
    if (!term)
        return NULL;
    const struct d_node *node = &term->node;
    if (term->translator && d_type_is_record(node->type))
        return d_translate_whole(compiler, term);
    if (term->descriptor || (term->fact && d_type_is_record(node->type)))
        return d_fail(compiler, node->where, "D_FACT_WHOLE",
                      "a %s is recorded member by member; name one, such as %s", node->type->name,
                      node->type->members[0].name);
    if (node->kind == D_NODE_LOAD && d_child(term, 0)->node.kind == D_NODE_KERNEL_SYMBOL &&
        !node->type->is_complete && node->type->kind != D_TYPE_ARRAY)
        return d_fail(
            compiler, node->where, "D_SYM_NOTYPES",
            "the kernel does not say what type `%s has; declare it, as in \"extern long %s;\"",
            d_child(term, 0)->node.text, d_child(term, 0)->node.text);
    return term;
}

struct d_term *d_check_value(struct d_compiler *compiler, const struct d_scope *scope,
                             const struct d_syntax *syntax)
{
    return d_make_value(compiler, d_check_term(compiler, scope, syntax));
}

struct d_term *d_check_condition(struct d_compiler *compiler, const struct d_scope *scope,
                                 const struct d_syntax *syntax, const char *tag, const char *what)
{
    struct d_term *term = d_check_value(compiler, scope, syntax);
    if (!term || d_type_is_scalar(term->node.type))
        return term;
    return d_fail(compiler, syntax->where, tag, "%s must be an integer or a pointer, not %s%s",
                  what, term->node.type->name,
                  d_has_kind(term, D_TYPE_STRING) ? "; compare it with NULL or \"\"" : "");
}

bool d_check_constant(struct d_compiler *compiler, const struct d_syntax *syntax, int64_t *value)
{
    const struct d_term *term = d_check_value(compiler, NULL, syntax);
    if (!term || !d_is_constant(term))
        return false;
    *value = term->node.type->is_signed ? (int64_t)term->node.integer
                                        : (int64_t)MIN_OF(term->node.integer, INT64_MAX);
    return true;
}
