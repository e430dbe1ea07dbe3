/* Assignments, which also declare a variable that has not been seen before. */
#include "dlang/check/terms.h"

static const struct d_syntax *assigned_name(const struct d_syntax *place)
{
    return place->kind == SYNTAX_INDEX ? place->children[0] : place;
}

/* Whether assigning to the global name makes it a variable of the program's. */
static bool is_free(const struct d_name *name)
{
    return name->meaning == D_MEANS_NOTHING ||
           (name->is_standard_value && (name->meaning == D_MEANS_BUILTIN || name->companion));
}

static bool is_new_variable(const struct d_scope *scope, const struct d_syntax *place)
{
    const struct d_syntax *name = assigned_name(place);
    return name->kind == SYNTAX_NAME && !name->name->slots[name->storage] &&
           !d_is_parameter(scope, name) && (name->storage != D_GLOBAL || is_free(name->name));
}

/* The type for the next variable, whose first value is of `type`. See widen(). */
static const struct d_type *widened(struct d_compiler *compiler, const struct d_type *type)
{
    static const enum d_basic_type by_width[] = {
        [2 * 2] = D_UNSIGNED_SHORT, D_SHORT, [2 * 4] = D_UNSIGNED_INT, D_INT,
        [2 * 8] = D_UNSIGNED_LONG,  D_LONG,
    };
    const struct map_entry *entry = map_find(compiler->widths, compiler->slots.count);
    bool is_wider = entry && type->kind == D_TYPE_INTEGER && entry->number / 2 > type->size &&
                    entry->number < COUNT_OF(by_width);
    return is_wider ? d_basic(compiler, by_width[entry->number]) : type;
}

/* Integer keys are kept whole, so that a[0] does not make a[arg0] lose half its key. */
static struct d_term *declare_by_use(struct d_compiler *compiler, const struct d_scope *scope,
                                     const struct d_syntax *place, const struct d_type *type)
{
    const struct d_syntax *name = assigned_name(place);
    struct d_term *keys[D_MAX_KEYS];
    const struct d_type *key_types[D_MAX_KEYS];
    struct d_variable variable = {
        .storage = name->storage, .type = type, .key_types = key_types, .where = name->where};
    if (place != name && name->storage == D_CLAUSE)
        return d_fail(compiler, place->where, "D_ARR_LOCAL",
                      "a this-> variable cannot be an associative array");
    if (place != name && !d_check_keys(compiler, scope, place, keys))
        return NULL;
    if (!is_new_variable(scope, place))
        return d_fail(compiler, place->where, "D_IDENT_BADREF",
                      "%s is assigned inside its own keys", name->name->text);
    variable.key_count = place == name ? 0 : place->child_count - 1;
    for (uint32_t i = 0; i < variable.key_count; i++) {
        key_types[i] = keys[i]->node.type;
        if (key_types[i]->kind == D_TYPE_INTEGER && key_types[i]->size < 8)
            key_types[i] = d_basic(compiler, D_LONG);
    }
    variable.type = widened(compiler, type);
    struct d_slot *slot = d_add_variable(compiler, name->name, &variable);
    if (!slot ||
        !d_match_keys(compiler, place, name->name->text, key_types, variable.key_count, keys))
        return NULL;
    slot->is_declared_by_use = true;
    return d_variable_term(compiler, place, slot, keys);
}

static bool is_place(const struct d_node *node)
{
    while (node->kind == D_NODE_MEMBER || node->kind == D_NODE_ELEMENT)
        node = node->children[0];
    return node->kind == D_NODE_VARIABLE || node->kind == D_NODE_LOAD;
}

/* `type` is for a variable that this assignment declares. */
static struct d_term *check_place(struct d_compiler *compiler, const struct d_scope *scope,
                                  const struct d_syntax *syntax, const struct d_type *type)
{
    if (is_new_variable(scope, syntax))
        return declare_by_use(compiler, scope, syntax, type);
    struct d_term *place = d_check_value(compiler, scope, syntax);
    if (!place)
        return NULL;
    if (place->is_read_only)
        return d_fail(compiler, syntax->where, "D_OP_WRITE", "this is read-only");
    if (!is_place(&place->node))
        return d_fail(compiler, syntax->where, "D_OP_LVAL",
                      "this is not something that can be assigned to");
    if (d_has_kind(place, D_TYPE_ARRAY))
        return d_fail(compiler, syntax->where, "D_OP_ARRFUN",
                      "an array cannot be assigned as a whole");
    return place;
}

static struct d_slot *slot_of(const struct d_term *place)
{
    return place->node.kind == D_NODE_VARIABLE ? (struct d_slot *)place->node.variable : NULL;
}

static bool fits(const struct d_term *value, const struct d_type *type)
{
    return value->node.type->size <= type->size ||
           (d_is_constant(value) && d_type_wrap(type, value->node.integer) == value->node.integer);
}

/*
 * DTrace gives `t` the type of its first value, so `t = 0` before `t = timestamp` cuts the time to
 * 32 bits. Here it takes the widest. Earlier uses have the narrow type already, so this only asks
 * for the program to be compiled again.
 */
static void widen(struct d_compiler *compiler, const struct d_slot *slot,
                  const struct d_term *value)
{
    const struct d_type *type = slot->variable.type, *wider = value->node.type;
    if (!slot->is_declared_by_use || type->kind != D_TYPE_INTEGER ||
        wider->kind != D_TYPE_INTEGER || fits(value, type))
        return;
    struct map_entry *entry = map_insert(compiler->widths, slot->number);
    if (!entry)
        d_report_no_memory(compiler);
    else if (wider->size > entry->number / 2)
        entry->number = 2 * (uint64_t)wider->size + wider->is_signed;
    compiler->has_widened = true;
}

static bool is_aggregation(const struct d_syntax *place)
{
    while (place->kind == SYNTAX_INDEX)
        place = place->children[0];
    return place->kind == SYNTAX_AGGREGATION;
}

static struct d_term *check_assigned_value(struct d_compiler *compiler, const struct d_scope *scope,
                                           const struct d_syntax *syntax)
{
    struct d_term *value = d_check_value(compiler, scope, syntax->children[1]);
    if (!value || !is_new_variable(scope, syntax->children[0]))
        return value;
    if (!value->node.type->is_complete || d_has_kind(value, D_TYPE_FLOAT))
        return d_fail(compiler, syntax->where,
                      value->node.kind == D_NODE_ACTION ? "D_OP_ACT" : "D_OP_DYN",
                      "a variable cannot hold a value of type %s", value->node.type->name);
    if (d_has_kind(value, D_TYPE_ARRAY))
        return d_type_is_char_array(value->node.type) ? d_to_string(compiler, value)
                                                      : d_decay(compiler, value);
    return value;
}

struct d_term *d_check_assign(struct d_compiler *compiler, const struct d_scope *scope,
                              const struct d_syntax *syntax)
{
    if (is_aggregation(syntax->children[0]))
        return d_check_aggregate(compiler, scope, syntax);
    struct d_term *value = check_assigned_value(compiler, scope, syntax);
    struct d_term *place =
        value ? check_place(compiler, scope, syntax->children[0], value->node.type) : NULL;
    if (!place)
        return NULL;
    const struct d_type *type = place->node.type;
    if (!d_is_assignable(value, type))
        return d_refuse_operands(compiler, syntax->where, place, "=", value);
    struct d_slot *slot = slot_of(place);
    if (slot) {
        widen(compiler, slot, value);
        d_remember_fact(compiler, slot, value);
    }
    return D_TERM(compiler, D_NODE_ASSIGN, type, syntax->where, place,
                  d_convert(compiler, value, type));
}

static struct d_term *update(struct d_compiler *compiler, const struct d_syntax *syntax,
                             struct d_term *place, struct d_term *value)
{
    const struct d_type *type = place->node.type;
    enum d_operator operation = syntax->operation;
    bool is_additive = operation == D_OP_ADD || operation == D_OP_SUBTRACT;
    if (is_additive && d_has_kind(value, D_TYPE_POINTER) &&
        value->node.type->target->kind == D_TYPE_VOID)
        return d_fail(compiler, syntax->where, "D_OP_VFPTR", "there is no arithmetic on void *");
    if (!d_has_kind(value, D_TYPE_INTEGER) || !d_type_is_scalar(type) ||
        (type->kind == D_TYPE_POINTER && !is_additive))
        return d_refuse_operands(compiler, syntax->where, place,
                                 d_print(compiler, "%s=", d_operator_text(operation)), value);
    if (slot_of(place)) {
        if (operation < D_OP_SHIFT_LEFT)
            widen(compiler, slot_of(place), value);
        d_remember_fact(compiler, slot_of(place), value);
    }
    if (type->kind == D_TYPE_POINTER)
        value = d_pointer_offset(compiler, type, value, syntax->where);
    else
        value = d_convert_scalar(
            compiler, value,
            d_type_common(compiler, type, operation >= D_OP_SHIFT_LEFT ? type : value->node.type));
    struct d_term *term = D_TERM(compiler, D_NODE_UPDATE, type, syntax->where, place, value);
    if (term) {
        term->node.operation = operation;
        term->node.yields_old_value = syntax->kind == SYNTAX_POSTFIX;
    }
    return term;
}

struct d_term *d_check_update(struct d_compiler *compiler, const struct d_scope *scope,
                              const struct d_syntax *syntax)
{
    const struct d_syntax *target = syntax->children[0];
    struct d_term *value = d_check_value(compiler, scope, syntax->children[1]);
    if (!value)
        return NULL;
    if (is_new_variable(scope, target) && !d_has_kind(value, D_TYPE_INTEGER))
        return d_fail(compiler, target->where, "D_VAR_UNDEF",
                      "%s has not been declared or assigned before this",
                      assigned_name(target)->name->text);
    struct d_term *place = check_place(compiler, scope, target, d_basic(compiler, D_LONG));
    return place ? update(compiler, syntax, place, value) : NULL;
}

struct d_term *d_check_increment(struct d_compiler *compiler, const struct d_scope *scope,
                                 const struct d_syntax *syntax)
{
    struct d_term *place =
        check_place(compiler, scope, syntax->children[0], d_basic(compiler, D_LONG));
    struct d_term *one = d_integer(compiler, d_basic(compiler, D_INT), 1, syntax->where);
    if (!place || !one)
        return NULL;
    if (!d_type_is_scalar(place->node.type))
        return d_fail(compiler, syntax->where, "D_OP_SCALAR",
                      "++ and -- take an integer or a pointer, not %s", place->node.type->name);
    return update(compiler, syntax, place, one);
}
