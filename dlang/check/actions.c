/* The rules of each action that its signature cannot say. */
#include "dlang/check/terms.h"

enum {
    MAX_PRINTED_VALUES = 1 << 20
};

struct call {
    struct d_compiler *compiler;
    const struct d_syntax *syntax;
    struct d_term **operands;
    uint32_t count;
    const struct d_format *format;
};

static bool refuse_operand(const struct call *call, uint32_t index, const char *tag,
                           const char *wanted)
{
    const struct d_node *operand = &call->operands[index]->node;
    return d_refuse(call->compiler, operand->where, tag, "%s() takes %s here, not %s",
                    call->syntax->name->text, wanted, operand->type->name);
}

static bool check_trace(struct call *call)
{
    const struct d_term *value = call->operands[0];
    if (value->node.kind == D_NODE_AGGREGATION)
        return d_refuse(call->compiler, value->node.where, "D_TRACE_DYN",
                        "an aggregation is printed with printa()");
    if (!value->node.type->is_complete || d_has_kind(value, D_TYPE_FLOAT))
        return refuse_operand(call, 0, value->translator ? "D_TRACE_DYN" : "D_TRACE_VOID",
                              "a value");
    return true;
}

static bool check_tracemem(struct call *call)
{
    struct d_compiler *compiler = call->compiler;
    struct d_term **operands = call->operands;
    operands[0] = d_decay(compiler, operands[0]);
    if (!operands[0] || (!d_type_is_scalar(operands[0]->node.type) &&
                         !refuse_operand(call, 0, "D_TRACEMEM_ADDR", "an address")))
        return false;
    if (!d_is_constant(operands[1]) || operands[1]->node.integer - 1 >= D_MAX_TYPE_SIZE)
        return d_refuse(compiler, operands[1]->node.where, "D_TRACEMEM_SIZE",
                        "the size must be a constant from 1 to %d", D_MAX_TYPE_SIZE);
    if (call->count == 3 && !d_has_kind(operands[2], D_TYPE_INTEGER))
        return refuse_operand(call, 2, "D_TRACEMEM_DYNSIZE", "an integer");
    if (call->count == 3)
        operands[2] = d_convert_scalar(compiler, operands[2], d_basic(compiler, D_LONG));
    operands[0] =
        d_convert_scalar(compiler, operands[0], d_pointer_to(compiler, d_basic(compiler, D_VOID)));
    return true;
}

/* Unions within unions can have far more members than bytes. */
static uint64_t count_values(const struct d_type *type, uint64_t limit)
{
    if (type->kind == D_TYPE_ARRAY)
        return 1 + type->element_count * MIN_OF(count_values(type->target, limit), limit + 1);
    uint64_t count = 1;
    for (uint32_t i = 0; i < type->member_count && count <= limit; i++)
        count += count_values(type->members[i].type, limit - count);
    return count;
}

static bool check_print(struct call *call)
{
    const struct d_term *value = call->operands[0];
    const struct d_type *type =
        d_has_kind(value, D_TYPE_POINTER) ? value->node.type->target : value->node.type;
    if (d_is_constant(value) || !d_type_complete(call->compiler, type, value->node.where))
        return refuse_operand(call, 0, "D_PROTO_ARG",
                              "an object of a known type, or a pointer to one,");
    if (type->is_recorded && d_has_kind(value, D_TYPE_POINTER))
        return d_refuse(call->compiler, value->node.where, "D_FACT_WHOLE",
                        "a %s is recorded member by member; print one at a time", type->name);
    if (count_values(type, MAX_PRINTED_VALUES) > MAX_PRINTED_VALUES)
        return d_refuse(call->compiler, value->node.where, "D_PRINT_SIZE",
                        "print() shows at most %d members", MAX_PRINTED_VALUES);
    return true;
}

static bool take_format(struct call *call)
{
    call->format = d_parse_format(call->compiler, call->operands[0]);
    call->operands++;
    call->count--;
    return call->format != NULL;
}

static bool check_formatted(struct call *call)
{
    const struct d_node *format = &call->operands[0]->node;
    if (format->kind != D_NODE_STRING)
        return format->type->kind == D_TYPE_STRING
                   ? d_refuse(call->compiler, format->where, "D_PRINTF_ARG_FMT",
                              "the format must be a string constant; use \"%%s\" to print a string")
                   : refuse_operand(call, 0, "D_PROTO_ARG", "a format string");

    return take_format(call) &&
           d_match_format(call->compiler, call->syntax, call->format, call->operands, call->count);
}

static bool check_printa(struct call *call)
{
    if (call->operands[0]->node.kind == D_NODE_STRING && !take_format(call))
        return false;
    if (call->count == 0)
        return d_refuse(call->compiler, call->syntax->where, "D_PRINTA_PROTO",
                        "printa() needs an aggregation after its format");
    for (uint32_t i = 0; i < call->count; i++) {
        if (call->operands[i]->node.kind != D_NODE_AGGREGATION)
            return refuse_operand(call, i, "D_PRINTA_AGGARG", "an aggregation");
    }
    return true;
}

static const struct {
    bool (*check)(struct call *call);
    const char *aggregation_tag; /* set if the first operand is an aggregation */
} rules[D_ACTION_COUNT] = {
    [D_ACTION_TRACE] = {check_trace, NULL},
    [D_ACTION_TRACEMEM] = {check_tracemem, NULL},
    [D_ACTION_PRINT] = {check_print, NULL},
    [D_ACTION_PRINTF] = {check_formatted, NULL},
    [D_ACTION_SYSTEM] = {check_formatted, NULL},
    [D_ACTION_FREOPEN] = {check_formatted, NULL},
    [D_ACTION_PRINTA] = {check_printa, NULL},
    [D_ACTION_CLEAR] = {NULL, "D_CLEAR_AGGARG"},
    [D_ACTION_TRUNC] = {NULL, "D_TRUNC_AGGARG"},
    [D_ACTION_NORMALIZE] = {NULL, "D_NORMALIZE_AGGARG"},
    [D_ACTION_DENORMALIZE] = {NULL, "D_NORMALIZE_AGGARG"},
};

struct d_term *d_check_action(struct d_compiler *compiler, const struct d_scope *scope,
                              const struct d_syntax *syntax)
{
    enum d_action action = (enum d_action)syntax->name->function;
    const struct d_builtin *row = &d_actions[action];
    struct call call = {compiler, syntax,
                        d_allocate(compiler, syntax->child_count, sizeof(struct d_term *)),
                        syntax->child_count, NULL};
    if (!call.operands || !d_check_operand_count(compiler, syntax, row))
        return NULL;
    if (rules[action].aggregation_tag && syntax->children[0]->kind != SYNTAX_AGGREGATION)
        return d_fail(compiler, syntax->children[0]->where, rules[action].aggregation_tag,
                      "%s() takes the name of an aggregation here", row->name);
    for (uint32_t i = 0; i < call.count; i++) {
        call.operands[i] = d_check_operand(compiler, scope, syntax, row, i);
        if (!call.operands[i])
            return NULL;
    }
    if (rules[action].check && !rules[action].check(&call))
        return NULL;
    struct d_term *term = d_term_new(compiler, D_NODE_ACTION, d_basic(compiler, D_VOID),
                                     syntax->where, call.operands, call.count);
    if (!term)
        return NULL;
    term->node.action = action;
    term->node.format = call.format;
    return action != D_ACTION_PRINTA || D_PUSH(compiler, &compiler->printa_actions, &term->node)
               ? term
               : NULL;
}
