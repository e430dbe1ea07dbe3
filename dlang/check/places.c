/*
 * Members, elements and pointers. Whatever lies behind a pointer becomes one load at an offset,
 * so `p->a.b[2]` reads just those bytes.
 */
#include "dlang/check/terms.h"
#include "dlang/spelling.h"
#include "dlang/typing/kernel.h"

static struct d_term *refuse_incomplete(struct d_compiler *compiler, const struct d_type *type,
                                        struct d_location where)
{
    if (compiler->failed)
        return NULL;
    d_report(compiler, where, "D_OP_INCOMPLETE", "the members of %s are not known", type->name);
    d_kernel_explain_absence(compiler);
    return NULL;
}

struct d_term *d_load(struct d_compiler *compiler, struct d_term *pointer,
                      const struct d_type *type, struct d_access access, struct d_location where)
{
    struct d_term *term = D_TERM(compiler, D_NODE_LOAD, type, where, pointer);
    if (term)
        term->node.access = access;
    return term;
}

static struct d_term *dereference(struct d_compiler *compiler, struct d_term *pointer,
                                  uint32_t offset, struct d_location where)
{
    if (!pointer)
        return NULL;
    const struct d_type *target = pointer->node.type->target;
    if (target->kind == D_TYPE_VOID || target->kind == D_TYPE_FUNCTION)
        return d_fail(
            compiler, where, target->kind == D_TYPE_VOID ? "D_DEREF_VOID" : "D_DEREF_FUNC",
            "cannot read through %s; cast it to a pointer to data first", pointer->node.type->name);
    if (!d_type_complete(compiler, target, where))
        return refuse_incomplete(compiler, target, where);
    return d_load(compiler, pointer, target, (struct d_access){.offset = offset}, where);
}

struct d_term *d_address_of(struct d_compiler *compiler, struct d_term *place,
                            const struct d_type *pointer, struct d_location where)
{
    if (!pointer)
        return NULL;
    if (place->node.kind == D_NODE_INTEGER)
        return d_integer(compiler, pointer, 0, where);
    if (place->node.kind != D_NODE_LOAD)
        return D_TERM(compiler, D_NODE_ADDRESS, pointer, where, place);
    struct d_term *base = d_convert_scalar(compiler, d_child(place, 0), pointer);
    if (place->node.access.offset == 0)
        return base;
    return d_binary(compiler, D_OP_ADD, base,
                    d_integer(compiler, pointer, place->node.access.offset, where), where);
}

static struct d_term *element_in_memory(struct d_compiler *compiler, struct d_term *base,
                                        struct d_term *index, struct d_location where)
{
    uint64_t offset = 0;
    const struct d_type *element = base->node.type->target;
    bool is_near = d_is_constant(index) && index->node.integer < D_MAX_TYPE_SIZE && element &&
                   element->is_complete;
    if (is_near)
        offset = index->node.integer * element->size +
                 (d_has_kind(base, D_TYPE_ARRAY) ? base->node.access.offset : 0);
    if (is_near && offset < INT32_MAX) {
        struct d_term *pointer = d_has_kind(base, D_TYPE_ARRAY) ? d_child(base, 0) : base;
        return d_load(compiler, pointer, element, (struct d_access){.offset = (uint32_t)offset},
                      where);
    }
    struct d_term *pointer = d_decay(compiler, base);
    if (!pointer)
        return NULL;
    struct d_term *bytes = d_pointer_offset(compiler, pointer->node.type, index, where);
    return dereference(compiler, d_binary(compiler, D_OP_ADD, pointer, bytes, where), 0, where);
}

/* In the kernel's structs, an array of no or one element stands for one of any length. */
static bool is_out_of_bounds(const struct d_term *base, const struct d_term *index)
{
    const struct d_type *type = base->node.type;
    bool is_open_ended = base->node.kind == D_NODE_LOAD && type->element_count <= 1;
    return type->kind == D_TYPE_ARRAY && !is_open_ended && d_is_constant(index) &&
           index->node.integer >= type->element_count;
}

struct d_term *d_element(struct d_compiler *compiler, struct d_term *base, struct d_term *index,
                         struct d_location where)
{
    if (!base || !index)
        return NULL;
    const struct d_type *type = base->node.type;
    if ((!type->target && type->kind != D_TYPE_STRING) || !d_has_kind(index, D_TYPE_INTEGER))
        return d_refuse_operands(compiler, where, base, "[]", index);
    if (is_out_of_bounds(base, index))
        return d_fail(compiler, index->node.where, "D_ARR_BOUNDS", "this index is outside %s",
                      type->name);
    struct d_term *term;
    if (type->kind == D_TYPE_POINTER || base->node.kind == D_NODE_LOAD)
        term = element_in_memory(compiler, base, index, where);
    else
        term = D_TERM(compiler, D_NODE_ELEMENT,
                      type->target ? type->target : d_basic(compiler, D_CHAR), where, base,
                      d_convert_scalar(compiler, index, d_basic(compiler, D_LONG)));
    if (term && type->kind != D_TYPE_POINTER)
        term->is_read_only = base->is_read_only;
    return term;
}

struct d_term *d_check_dereference(struct d_compiler *compiler, const struct d_scope *scope,
                                   const struct d_syntax *syntax)
{
    struct d_term *operand = d_check_term(compiler, scope, syntax->children[0]);
    if (operand && operand->translator && !d_type_is_record(operand->node.type)) {
        operand->node.type = operand->translator->output;
        return operand;
    }
    operand = d_make_value(compiler, operand);
    if (!operand)
        return NULL;
    if (d_has_kind(operand, D_TYPE_ARRAY) || d_has_kind(operand, D_TYPE_STRING))
        return d_element(compiler, operand,
                         d_integer(compiler, d_basic(compiler, D_LONG), 0, syntax->where),
                         syntax->where);
    if (!d_has_kind(operand, D_TYPE_POINTER))
        return d_fail(compiler, syntax->where, "D_DEREF_NONPTR", "%s is not a pointer",
                      operand->node.type->name);
    if (operand->fact)
        return d_fail(compiler, syntax->where, "D_FACT_WHOLE",
                      "a %s is recorded member by member; name one with ->",
                      operand->node.type->target->name);
    return dereference(compiler, operand, 0, syntax->where);
}

struct d_term *d_check_address(struct d_compiler *compiler, const struct d_scope *scope,
                               const struct d_syntax *syntax)
{
    struct d_term *place = d_check_term(compiler, scope, syntax->children[0]);
    if (!place)
        return NULL;
    enum d_node_kind kind = place->node.kind;
    if (kind == D_NODE_VARIABLE || kind == D_NODE_AGGREGATION || kind == D_NODE_BUILTIN ||
        kind == D_NODE_ARGUMENT)
        return d_fail(compiler, syntax->where, "D_ADDROF_VAR",
                      "a D variable has no address; use alloca() for memory that has");
    if (kind != D_NODE_LOAD && kind != D_NODE_MEMBER && kind != D_NODE_ELEMENT)
        return d_fail(compiler, syntax->where, "D_ADDROF_LVAL", "this value has no address");
    if (kind != D_NODE_ELEMENT && place->node.access.bit_width > 0)
        return d_fail(compiler, syntax->where, "D_ADDROF_BITFIELD", "a bit-field has no address");
    return d_address_of(compiler, place, d_pointer_to(compiler, place->node.type), syntax->where);
}

static void consider_members(struct d_compiler *compiler, const struct d_type *record,
                             struct d_spelling *spelling)
{
    for (uint32_t i = 0; i < record->member_count && d_step(compiler, (struct d_location){0});
         i++) {
        if (*record->members[i].name)
            d_spelling_consider(spelling, record->members[i].name);
        else
            consider_members(compiler, record->members[i].type, spelling);
    }
}

static bool find_member(struct d_compiler *compiler, const struct d_type *record,
                        const struct d_syntax *access, struct d_member *member)
{
    if (!d_type_is_record(record))
        return d_refuse(compiler, access->where, "D_OP_SOU", "%s is not a struct or union%s",
                        record->name, record->kind == D_TYPE_POINTER ? "; did you mean ->?" : "");
    if (!d_type_complete(compiler, record, access->where))
        return refuse_incomplete(compiler, record, access->where) != NULL;
    if (d_type_find_member(compiler, record, access->name->text, access->where, member))
        return true;
    struct d_spelling spelling = {.word = access->name->text};
    d_report(compiler, access->where, "D_TYPE_MEMBER", "%s has no member '%s'", record->name,
             access->name->text);
    consider_members(compiler, record, &spelling);
    d_spelling_suggest(&spelling, "", compiler->error);
    return false;
}

static struct d_access access_to(const struct d_member *member, uint32_t base_offset)
{
    return (struct d_access){base_offset + member->offset, member->bit_offset, member->bit_width};
}

struct d_term *d_check_dot(struct d_compiler *compiler, const struct d_scope *scope,
                           const struct d_syntax *syntax)
{
    struct d_term *base = d_check_term(compiler, scope, syntax->children[0]), *term;
    struct d_member member;
    if (!base || !find_member(compiler, base->node.type, syntax, &member))
        return NULL;
    if (base->translator)
        return d_translate_member(compiler, base, syntax);
    if (base->fact || base->descriptor)
        return d_fact_member(compiler, base, &member, syntax);
    if (base->node.kind == D_NODE_LOAD || base->node.kind == D_NODE_MEMBER)
        term = D_TERM(compiler, base->node.kind, member.type, syntax->where, d_child(base, 0));
    else
        term = D_TERM(compiler, D_NODE_MEMBER, member.type, syntax->where, base);
    if (term) {
        term->node.access =
            access_to(&member, term->node.kind == base->node.kind ? base->node.access.offset : 0);
        term->is_read_only = base->is_read_only;
    }
    return term;
}

struct d_term *d_check_arrow(struct d_compiler *compiler, const struct d_scope *scope,
                             const struct d_syntax *syntax)
{
    struct d_term *base = d_check_term(compiler, scope, syntax->children[0]);
    struct d_member member;
    if (base && base->translator && !d_type_is_record(base->node.type))
        return find_member(compiler, base->translator->output, syntax, &member)
                   ? d_translate_member(compiler, base, syntax)
                   : NULL;
    if (base && d_has_kind(base, D_TYPE_ARRAY))
        base = d_decay(compiler, base);
    if (!base)
        return NULL;
    const struct d_type *type = base->node.type;
    if (type->kind != D_TYPE_POINTER)
        return d_fail(compiler, syntax->where, "D_OP_PTR", "-> needs a pointer, not %s%s",
                      type->name, d_type_is_record(type) ? "; did you mean .?" : "");
    if (!find_member(compiler, type->target, syntax, &member))
        return NULL;
    if (type->target->is_recorded)
        return d_fact_member(compiler, base, &member, syntax);
    return d_load(compiler, base, member.type, access_to(&member, 0), syntax->where);
}
