/* `@name[keys] = function(...)`. The first such statement fixes the function and the key types. */
#include <inttypes.h>

#include "dlang/check/terms.h"

enum {
    MAX_OPERANDS = 6,
    MAX_BUCKETS = UINT16_MAX,
};

struct call {
    struct d_compiler *compiler;
    const struct d_syntax *syntax;
    struct d_term *operands[MAX_OPERANDS];
    struct d_aggregation shape;
};

/* A constant parameter of a histogram, and the tags of its three errors. */
struct parameter {
    const char *name;
    int64_t lowest, highest;
    const char *type_tag, *value_tag, *match_tag;
};

static const struct parameter linear_parameters[] = {
    {"lower bound", INT32_MIN, INT32_MAX, "D_LQUANT_BASETYPE", "D_LQUANT_BASEVAL",
     "D_LQUANT_MATCHBASE"},
    {"upper bound", INT32_MIN, INT32_MAX, "D_LQUANT_LIMTYPE", "D_LQUANT_LIMVAL",
     "D_LQUANT_MATCHLIM"},
    {"step", 1, UINT16_MAX, "D_LQUANT_STEPTYPE", "D_LQUANT_STEPVAL", "D_LQUANT_MATCHSTEP"},
};

static const struct parameter log_linear_parameters[] = {
    {"factor", 2, UINT16_MAX, "D_LLQUANT_FACTORTYPE", "D_LLQUANT_FACTORVAL",
     "D_LLQUANT_MATCHFACTOR"},
    {"low magnitude", 0, UINT16_MAX, "D_LLQUANT_LMAGTYPE", "D_LLQUANT_LMAGVAL",
     "D_LLQUANT_MATCHLMAG"},
    {"high magnitude", 0, UINT16_MAX, "D_LLQUANT_HMAGTYPE", "D_LLQUANT_HMAGVAL",
     "D_LLQUANT_MATCHHMAG"},
    {"number of steps", 1, UINT16_MAX, "D_LLQUANT_STEPTYPE", "D_LLQUANT_STEPVAL",
     "D_LLQUANT_MATCHSTEPS"},
};

static struct d_aggregation *aggregation_for(struct d_compiler *compiler,
                                             const struct d_syntax *syntax)
{
    struct d_name *name = syntax->name;
    if (!name->aggregation) {
        struct d_aggregation aggregation = {.name = name->text,
                                            .index = (uint32_t)compiler->aggregations.count,
                                            .where = syntax->where};
        name->aggregation = d_keep(compiler, &aggregation, sizeof(aggregation));
        if (!name->aggregation || !D_PUSH(compiler, &compiler->aggregations, name->aggregation))
            return NULL;
    }
    return name->aggregation;
}

/* It may be defined by a later clause; the end of the program checks that it was. */
struct d_term *d_check_aggregation_name(struct d_compiler *compiler, const struct d_scope *scope,
                                        const struct d_syntax *syntax)
{
    (void)scope;
    const struct d_aggregation *aggregation = aggregation_for(compiler, syntax);
    struct d_term *term = d_term_new(compiler, D_NODE_AGGREGATION,
                                     d_basic(compiler, D_AGGREGATION_NAME), syntax->where, NULL, 0);
    if (term)
        term->node.aggregation = aggregation;
    return term;
}

static bool read_parameter(struct call *call, uint32_t index, const struct parameter *row,
                           int64_t *value)
{
    const struct d_node *operand = &call->operands[index]->node;
    *value = (int64_t)operand->integer;
    if (!d_is_constant(call->operands[index]) || (row->lowest == 1 && *value < 1))
        return d_refuse(call->compiler, operand->where, row->type_tag,
                        "the %s must be %s integer constant", row->name,
                        row->lowest == 1 ? "a positive" : "an");
    if (*value < row->lowest || *value > row->highest)
        return d_refuse(call->compiler, operand->where, row->value_tag,
                        "the %s must be from %" PRId64 " to %" PRId64, row->name, row->lowest,
                        row->highest);
    return true;
}

static bool read_linear(struct call *call)
{
    __typeof__(call->shape.linear) *linear = &call->shape.linear;
    struct d_location where = call->syntax->where;
    linear->step = 1;
    if (!read_parameter(call, 1, &linear_parameters[0], &linear->low) ||
        !read_parameter(call, 2, &linear_parameters[1], &linear->high))
        return false;
    if (linear->high <= linear->low)
        return d_refuse(call->compiler, where, "D_LQUANT_MISMATCH",
                        "the lower bound must be below the upper bound");
    if (call->operands[3] && !read_parameter(call, 3, &linear_parameters[2], &linear->step))
        return false;
    int64_t buckets = (linear->high - linear->low) / linear->step;
    if (buckets == 0)
        return d_refuse(call->compiler, where, "D_LQUANT_STEPLARGE",
                        "the step is larger than the whole range");
    return buckets <= MAX_BUCKETS ||
           d_refuse(call->compiler, where, "D_LQUANT_STEPSMALL",
                    "this makes more than %d buckets; take a larger step", MAX_BUCKETS);
}

/* 0 if it does not fit in 64 bits. */
static uint64_t power(int64_t base, int64_t exponent)
{
    uint64_t result = 1;
    while (exponent-- > 0) {
        if (__builtin_mul_overflow(result, (uint64_t)base, &result))
            return 0;
    }
    return result;
}

/* Every bucket must start on a whole number. */
static bool divides_evenly(int64_t factor, int64_t low, int64_t steps)
{
    if (steps <= factor)
        return factor % steps == 0;
    return steps % factor == 0 && power(factor, MAX_OF(low, 1) + 1) % (uint64_t)steps == 0;
}

static bool read_log_linear(struct call *call)
{
    __typeof__(call->shape.log_linear) *shape = &call->shape.log_linear;
    int64_t *values[] = {&shape->factor, &shape->low, &shape->high, &shape->steps};
    struct d_location where = call->syntax->where;
    for (uint32_t i = 0; i < COUNT_OF(values); i++) {
        if (!read_parameter(call, i + 1, &log_linear_parameters[i], values[i]))
            return false;
    }
    if (shape->high < shape->low)
        return d_refuse(call->compiler, where, "D_LLQUANT_HMAGVAL",
                        "the high magnitude is below the low one");
    if (power(shape->factor, shape->high + 1) == 0)
        return d_refuse(call->compiler, where, "D_LLQUANT_HMAGVAL",
                        "the high magnitude goes past 64 bits");
    return divides_evenly(shape->factor, shape->low, shape->steps) ||
           d_refuse(call->compiler, where, "D_LLQUANT_STEPVAL",
                    "the number of steps must divide the factor, or be a multiple of it that "
                    "divides the first magnitude");
}

/* strtod() would follow the locale. */
static double decimal_value(const char *text)
{
    double value = 0, scale = 0;
    for (; *text && scale < 1e12; text++) {
        scale = *text == '.' ? 1 : scale * 10;
        value = *text == '.' ? value : value * 10 + (*text - '0');
    }
    return value / scale;
}

static bool read_percentile(struct call *call)
{
    const struct d_syntax *syntax = call->syntax->children[1];
    const struct d_term *operand = call->operands[1];
    double *percentile = &call->shape.percentile;
    *percentile = !operand                 ? decimal_value(syntax->text)
                  : d_is_constant(operand) ? (double)operand->node.integer
                                           : -1;
    return (*percentile >= 0 && *percentile <= 100) ||
           d_refuse(call->compiler, syntax->where, "D_PERCENTILE_VAL",
                    "the percentile must be a constant from 0 to 100, such as 99 or 99.9");
}

static const struct {
    bool (*read)(struct call *call);
    uint32_t increment; /* its position among the operands, or 0 */
} shapes[D_AGG_FUNCTION_COUNT] = {
    [D_AGG_QUANTIZE] = {NULL, 1},
    [D_AGG_LQUANTIZE] = {read_linear, 4},
    [D_AGG_LLQUANTIZE] = {read_log_linear, 5},
    [D_AGG_PERCENTILE] = {read_percentile, 0},
};

static bool check_function(struct call *call, const struct d_scope *scope)
{
    const struct d_syntax *syntax = call->syntax;
    if (syntax->kind != SYNTAX_CALL || syntax->name->function_kind != D_AGGREGATING)
        return d_check_value(call->compiler, scope, syntax) &&
               d_refuse(call->compiler, syntax->where, "D_AGG_FUNC",
                        "an aggregation takes an aggregating function, such as count() or sum()");
    call->shape.function = (enum d_aggregating_function)syntax->name->function;
    if (!d_check_operand_count(call->compiler, syntax,
                               &d_aggregating_functions[call->shape.function]))
        return false;
    for (uint32_t i = 0; i < syntax->child_count && !call->compiler->failed; i++) {
        if (i != 1 || call->shape.function != D_AGG_PERCENTILE ||
            syntax->children[i]->kind != SYNTAX_DECIMAL)
            call->operands[i] = d_check_value(call->compiler, scope, syntax->children[i]);
    }
    return !call->compiler->failed &&
           (!shapes[call->shape.function].read || shapes[call->shape.function].read(call));
}

static bool check_same_shape(const struct call *call, const struct d_aggregation *first)
{
    const struct d_aggregation *now = &call->shape;
    const struct {
        const struct parameter *row;
        int64_t first, now;
    } pairs[] = {
        {&linear_parameters[0], first->linear.low, now->linear.low},
        {&linear_parameters[1], first->linear.high, now->linear.high},
        {&linear_parameters[2], first->linear.step, now->linear.step},
        {&log_linear_parameters[0], first->log_linear.factor, now->log_linear.factor},
        {&log_linear_parameters[1], first->log_linear.low, now->log_linear.low},
        {&log_linear_parameters[2], first->log_linear.high, now->log_linear.high},
        {&log_linear_parameters[3], first->log_linear.steps, now->log_linear.steps},
    };
    struct d_location where = call->syntax->where;
    if (first->function != now->function || first->percentile != now->percentile)
        return d_refuse(call->compiler, where, "D_AGG_REDEF",
                        "@%s already takes %s%s(); give this one another name", first->name,
                        first->function == now->function ? "another " : "",
                        d_aggregating_functions[first->function].name);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (pairs[i].first != pairs[i].now)
            return d_refuse(call->compiler, where, pairs[i].row->match_tag,
                            "the %s of @%s is already %" PRId64, pairs[i].row->name, first->name,
                            pairs[i].first);
    }
    return true;
}

static bool define(const struct call *call, const struct d_syntax *name, struct d_term *const *keys,
                   uint32_t key_count)
{
    struct d_aggregation *aggregation = name->name->aggregation;
    const struct d_type **types =
        d_allocate(call->compiler, key_count, sizeof(const struct d_type *));
    if (!types)
        return false;
    for (uint32_t i = 0; i < key_count; i++)
        types[i] = keys[i]->node.type;
    uint32_t index = aggregation->index;
    *aggregation = call->shape;
    aggregation->name = name->name->text;
    aggregation->index = index;
    aggregation->where = name->where;
    aggregation->key_types = types;
    aggregation->key_count = key_count;
    name->name->is_aggregation_defined = true;
    return true;
}

static struct d_term *check_amount(const struct call *call, uint32_t index, const char *tag)
{
    struct d_term *amount = call->operands[index];
    if (!d_type_is_scalar(amount->node.type))
        return d_fail(call->compiler, amount->node.where, tag, "%s() takes an integer here, not %s",
                      call->syntax->name->text, amount->node.type->name);
    return d_convert_scalar(call->compiler, amount, d_basic(call->compiler, D_LONG));
}

struct d_term *d_check_aggregate(struct d_compiler *compiler, const struct d_scope *scope,
                                 const struct d_syntax *syntax)
{
    const struct d_syntax *target = syntax->children[0],
                          *name = target->kind == SYNTAX_INDEX ? target->children[0] : target;
    if (name->kind != SYNTAX_AGGREGATION)
        return d_fail(compiler, target->where, "D_AGG_MDIM",
                      "an aggregation's keys go in one pair of brackets, with commas");
    struct d_term *children[D_MAX_KEYS + 2];
    struct call call = {.compiler = compiler, .syntax = syntax->children[1]};
    const struct d_aggregation *aggregation = aggregation_for(compiler, name);
    if (!aggregation || (target != name && !d_check_keys(compiler, scope, target, children)) ||
        !check_function(&call, scope))
        return NULL;
    uint32_t count = target == name ? 0 : target->child_count - 1,
             increment = shapes[call.shape.function].increment;
    if (!(name->name->is_aggregation_defined ? check_same_shape(&call, aggregation)
                                             : define(&call, name, children, count)))
        return NULL;
    const char *owner = d_print(compiler, "@%.80s", aggregation->name);
    if (!owner || !d_match_keys(compiler, target, owner, aggregation->key_types,
                                aggregation->key_count, children))
        return NULL;
    if (call.operands[0])
        children[count++] = check_amount(&call, 0, "D_AGG_SCALAR");
    if (increment && call.operands[increment])
        children[count++] = check_amount(&call, increment, "D_PROTO_ARG");
    struct d_term *term = d_term_new(compiler, D_NODE_AGGREGATE, d_basic(compiler, D_VOID),
                                     syntax->where, children, count);
    if (term)
        term->node.aggregation = aggregation;
    return term;
}
