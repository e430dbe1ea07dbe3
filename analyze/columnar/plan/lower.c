#include "analyze/columnar/plan/lower.h"

#include "analyze/aggregate/table.h"
#include "analyze/engine/storage/threads.h"

uint32_t lower_obstacle(struct lowering *lowering, const struct d_node *node, const char *what)
{
    if (!lowering->obstacle->what)
        *lowering->obstacle = (struct columnar_obstacle){what, node->where};
    return STEP_ZERO;
}

void lower_fault(struct lowering *lowering, uint32_t truth)
{
    struct graph *graph = &lowering->graph;
    uint32_t here = graph_binary(graph, STEP_AND, lowering->guard, truth);

    lowering->result->fault = graph_binary(graph, STEP_OR, lowering->result->fault, here);
}

uint32_t lower_literal(struct lowering *lowering, const char *text)
{
    struct columnar_plan *plan = lowering->plan;
    size_t size = strnlen(text, (size_t)plan->program->options.values[D_OPTION_STRSIZE]);
    uint64_t word = names_add_text(plan->literals, text, size);

    lowering->is_out_of_memory |= word == NAMES_FAILED;
    plan->last_literal = MAX_OF(plan->last_literal, word);
    return graph_constant(&lowering->graph, word);
}

uint32_t lower_wrap(struct lowering *lowering, const struct d_type *type, uint32_t value)
{
    struct graph *graph = &lowering->graph;

    if (!d_type_is_scalar(type) || type->size >= 8)
        return value;

    uint64_t sign = UINT64_C(1) << (8 * type->size - 1);
    return graph_add(graph, STEP_EXTEND, 0, value, graph_constant(graph, 2 * sign - 1),
                     graph_constant(graph, type->is_signed ? sign : 0));
}

static uint32_t lower_integer(struct lowering *lowering, const struct d_node *node)
{
    return graph_constant(&lowering->graph, d_type_is_scalar(node->type) ? node->integer : 0);
}

static uint32_t lower_string(struct lowering *lowering, const struct d_node *node)
{
    return lower_literal(lowering, node->text);
}

/* Whether every value of one scalar type is held in the same bits by another. */
static bool fits(const struct d_type *from, const struct d_type *to)
{
    return from->is_signed == to->is_signed ? from->size <= to->size
                                            : to->is_signed && from->size < to->size;
}

static uint32_t convert(struct lowering *lowering, const struct d_type *from,
                        const struct d_type *to, uint32_t value)
{
    return fits(from, to) ? value : lower_wrap(lowering, to, value);
}

static uint32_t lower_convert(struct lowering *lowering, const struct d_node *node)
{
    return convert(lowering, node->children[0]->type, node->type,
                   lower_value(lowering, node->children[0]));
}

/* Where a variable's step is kept, or NULL after an obstacle. */
static uint32_t *find_variable(struct lowering *lowering, const struct d_node *node)
{
    if (node->kind != D_NODE_VARIABLE) {
        lower_obstacle(lowering, node, "a store to memory");
        return NULL;
    }

    const struct d_variable *variable = node->variable;
    if (variable->key_count > 0) {
        lower_obstacle(lowering, node, "an associative array");
        return NULL;
    }

    uint32_t *step = &lowering->variables[variable->storage][variable->index];
    if (*step == NO_PLACE && variable->storage == D_CLAUSE)
        *step = graph_constant(&lowering->graph,
                               variable->type->kind == D_TYPE_STRING ? NAMES_EMPTY_TEXT : 0);
    else if (*step == NO_PLACE)
        *step =
            graph_leaf(&lowering->graph, variable->storage == D_THREAD ? STEP_LOCAL : STEP_GLOBAL,
                       variable->index);
    return step;
}

static uint32_t lower_variable(struct lowering *lowering, const struct d_node *node)
{
    const uint32_t *step = find_variable(lowering, node);

    return step ? *step : STEP_ZERO;
}

static uint32_t assign(struct lowering *lowering, const struct d_node *place, uint32_t value)
{
    uint32_t *step = find_variable(lowering, place);

    if (step && place->variable->storage == D_GLOBAL)
        return lower_obstacle(lowering, place, "a store to a global variable");
    if (step)
        *step = graph_choose(&lowering->graph, lowering->guard, value, *step);
    return value;
}

static uint32_t lower_assign(struct lowering *lowering, const struct d_node *node)
{
    return assign(lowering, node->children[0], lower_value(lowering, node->children[1]));
}

/* By operator: its step for unsigned operands, then for signed ones. */
static const enum step_kind arithmetic_steps[][2] = {
    [D_OP_ADD] = {STEP_ADD, STEP_ADD},
    [D_OP_SUBTRACT] = {STEP_SUBTRACT, STEP_SUBTRACT},
    [D_OP_MULTIPLY] = {STEP_MULTIPLY, STEP_MULTIPLY},
    [D_OP_DIVIDE] = {STEP_DIVIDE, STEP_DIVIDE_SIGNED},
    [D_OP_REMAINDER] = {STEP_REMAINDER, STEP_REMAINDER_SIGNED},
    [D_OP_BIT_AND] = {STEP_AND, STEP_AND},
    [D_OP_BIT_OR] = {STEP_OR, STEP_OR},
    [D_OP_BIT_XOR] = {STEP_XOR, STEP_XOR},
    [D_OP_SHIFT_LEFT] = {STEP_SHIFT_LEFT, STEP_SHIFT_LEFT},
    [D_OP_SHIFT_RIGHT] = {STEP_SHIFT_RIGHT, STEP_SHIFT_RIGHT_SIGNED},
};

static uint32_t calculate(struct lowering *lowering, enum d_operator operation,
                          const struct d_type *type, uint32_t left, uint32_t right)
{
    struct graph *graph = &lowering->graph;

    if (operation == D_OP_DIVIDE || operation == D_OP_REMAINDER)
        lower_fault(lowering, graph_not(graph, right));
    return lower_wrap(
        lowering, type,
        graph_binary(graph, arithmetic_steps[operation][type->is_signed], left, right));
}

static uint32_t lower_update(struct lowering *lowering, const struct d_node *node)
{
    const struct d_node *place = node->children[0], *operand = node->children[1];
    uint32_t old = lower_variable(lowering, place);
    uint32_t left = convert(lowering, place->type, operand->type, old);
    uint32_t value =
        calculate(lowering, node->operation, operand->type, left, lower_value(lowering, operand));

    value = assign(lowering, place, convert(lowering, operand->type, place->type, value));
    return node->yields_old_value ? old : value;
}

static uint32_t lower_unary(struct lowering *lowering, const struct d_node *node)
{
    struct graph *graph = &lowering->graph;
    uint32_t value = lower_value(lowering, node->children[0]);

    if (node->operation == D_OP_NOT)
        return graph_not(graph, value);

    uint32_t minuend = graph_constant(graph, node->operation == D_OP_NEGATE ? 0 : UINT64_MAX);
    return lower_wrap(lowering, node->type, graph_binary(graph, STEP_SUBTRACT, minuend, value));
}

static uint32_t compare(struct graph *graph, enum d_operator operation, const struct d_type *type,
                        uint32_t left, uint32_t right)
{
    if (operation == D_OP_EQUAL || operation == D_OP_NOT_EQUAL)
        return graph_binary(graph, operation == D_OP_EQUAL ? STEP_EQUAL : STEP_NOT_EQUAL, left,
                            right);

    bool is_swapped = operation == D_OP_GREATER || operation == D_OP_LESS_EQUAL;
    enum step_kind kind = type->is_signed ? STEP_LESS_SIGNED : STEP_LESS;
    if (type->kind == D_TYPE_STRING)
        kind = STEP_TEXT_LESS;

    uint32_t less = graph_binary(graph, kind, is_swapped ? right : left, is_swapped ? left : right);
    return operation == D_OP_LESS || operation == D_OP_GREATER ? less : graph_not(graph, less);
}

/* The ordered engine counts the threads that a test of execname sets apart from their process. */
static void check_thread_name(struct lowering *lowering, uint32_t execname, uint32_t name)
{
    struct graph *graph = &lowering->graph;
    uint32_t procname = graph_add(graph, STEP_THREAD_TEXT, D_VAR_PROCNAME,
                                  graph_leaf(graph, STEP_THREAD, 0), STEP_ZERO, STEP_ZERO);
    lower_fault(lowering,
                graph_binary(graph, STEP_AND, graph_binary(graph, STEP_EQUAL, procname, name),
                             graph_binary(graph, STEP_NOT_EQUAL, execname, name)));
}

static uint32_t lower_binary(struct lowering *lowering, const struct d_node *node)
{
    const struct d_type *type = node->children[0]->type;
    uint32_t left = lower_value(lowering, node->children[0]);
    uint32_t right = lower_value(lowering, node->children[1]);

    const struct d_node *name = thread_name_tested(lowering->plan->program, node);
    if (name == node->children[0])
        check_thread_name(lowering, right, left);
    else if (name)
        check_thread_name(lowering, left, right);
    if (node->operation >= D_OP_EQUAL)
        return compare(&lowering->graph, node->operation, type, left, right);
    return calculate(lowering, node->operation, type, left, right);
}

/* Lowers code that runs only where `truth` is 1. */
static uint32_t lower_if(struct lowering *lowering, uint32_t truth, const struct d_node *node)
{
    uint32_t outer = lowering->guard;

    lowering->guard = graph_binary(&lowering->graph, STEP_AND, outer, truth);
    uint32_t value = lower_value(lowering, node);
    lowering->guard = outer;
    return value;
}

static uint32_t lower_truth(struct lowering *lowering, const struct d_node *node)
{
    return graph_truth(&lowering->graph, lower_value(lowering, node));
}

static uint32_t lower_logical(struct lowering *lowering, const struct d_node *node)
{
    struct graph *graph = &lowering->graph;
    uint32_t left = lower_truth(lowering, node->children[0]);

    if (node->operation == D_OP_XOR)
        return graph_binary(graph, STEP_XOR, left, lower_truth(lowering, node->children[1]));

    bool is_and = node->operation == D_OP_AND;
    uint32_t right = lower_if(lowering, is_and ? left : graph_not(graph, left), node->children[1]);
    return graph_binary(graph, is_and ? STEP_AND : STEP_OR, left, graph_truth(graph, right));
}

static uint32_t lower_choice(struct lowering *lowering, const struct d_node *node)
{
    struct graph *graph = &lowering->graph;
    uint32_t truth = lower_truth(lowering, node->children[0]);
    uint32_t then = lower_if(lowering, truth, node->children[1]);
    uint32_t otherwise = lower_if(lowering, graph_not(graph, truth), node->children[2]);

    return graph_choose(graph, truth, then, otherwise);
}

static uint32_t lower_sequence(struct lowering *lowering, const struct d_node *node)
{
    uint32_t value = STEP_ZERO;

    for (uint32_t i = 0; i < node->child_count; i++)
        value = lower_value(lowering, node->children[i]);
    return value;
}

uint32_t lower_key(struct lowering *lowering, const struct d_node *node)
{
    struct graph *graph = &lowering->graph;
    enum d_type_kind kind = node->type->kind;
    bool is_stack = kind == D_TYPE_STACK || kind == D_TYPE_USER_STACK;
    uint32_t word = lower_final_value(lowering, node);

    if (!aggregate_key_is_name(node->type) || node->kind == D_NODE_BUILTIN ||
        (node->kind == D_NODE_CALL && kind != D_TYPE_STRING))
        return word;
    return graph_choose(graph, graph_truth(graph, word), word,
                        graph_constant(graph, is_stack ? NAMES_EMPTY_STACK : NAMES_EMPTY_TEXT));
}

/* `steps` are the keys, the value and the increment. */
static bool add_effect(struct lowering *lowering, const struct d_aggregation *aggregation,
                       const uint32_t *steps)
{
    uint32_t key_count = aggregation->key_count;
    struct effect effect = {aggregation->index, lowering->guard, steps[key_count],
                            steps[key_count + 1], steps};
    bool is_tally = aggregation->function == D_AGG_COUNT &&
                    !graph_step(&lowering->graph, effect.guard)->reads_event;

    for (uint32_t i = 0; i < key_count; i++) {
        const struct step *key = graph_step(&lowering->graph, steps[i]);
        is_tally &= !key->reads_event;
        if (key->kind == STEP_DIVIDE)
            lowering->result->slot = steps[i];
    }
    return is_tally ? VECTOR_PUSH(&lowering->result->tallies, effect)
                    : VECTOR_PUSH(&lowering->result->effects, effect);
}

static uint32_t lower_aggregate(struct lowering *lowering, const struct d_node *node)
{
    struct columnar_plan *plan = lowering->plan;
    uint32_t key_count = node->aggregation->key_count;
    uint32_t *steps = arena_array(&plan->arena, key_count + 2, sizeof(*steps));

    if (steps) {
        steps[key_count + 1] = STEP_ONE;
        for (uint32_t i = 0; i < node->child_count; i++)
            steps[i] = lower_key(lowering, node->children[i]);
    }
    lowering->is_out_of_memory |= !steps || !add_effect(lowering, node->aggregation, steps);
    plan->most_keys = MAX_OF(plan->most_keys, key_count);
    return STEP_ZERO;
}

/* A kind without a row reads or writes memory. */
static uint32_t (*const lowerers[D_NODE_BLOCK + 1])(struct lowering *, const struct d_node *) = {
    [D_NODE_INTEGER] = lower_integer,
    [D_NODE_STRING] = lower_string,
    [D_NODE_BUILTIN] = lower_builtin,
    [D_NODE_ARGUMENT] = lower_argument,
    [D_NODE_FACT] = lower_fact,
    [D_NODE_FILE_FACT] = lower_file_fact,
    [D_NODE_KERNEL_SYMBOL] = lower_integer,
    [D_NODE_VARIABLE] = lower_variable,
    [D_NODE_CONVERT] = lower_convert,
    [D_NODE_UNARY] = lower_unary,
    [D_NODE_BINARY] = lower_binary,
    [D_NODE_LOGICAL] = lower_logical,
    [D_NODE_CHOICE] = lower_choice,
    [D_NODE_SEQUENCE] = lower_sequence,
    [D_NODE_CALL] = lower_call,
    [D_NODE_ASSIGN] = lower_assign,
    [D_NODE_UPDATE] = lower_update,
    [D_NODE_ACTION] = lower_action,
    [D_NODE_AGGREGATE] = lower_aggregate,
    [D_NODE_IF] = lower_choice,
    [D_NODE_BLOCK] = lower_sequence,
};

uint32_t lower_value(struct lowering *lowering, const struct d_node *node)
{
    if (lowering->guard == STEP_ZERO || lowering->obstacle->what)
        return STEP_ZERO;
    if (node->type->kind == D_TYPE_ARRAY || d_type_is_record(node->type))
        return lower_obstacle(lowering, node, "a struct or an array");
    if (!lowerers[node->kind])
        return lower_obstacle(lowering, node, "a use of memory");
    return lowerers[node->kind](lowering, node);
}

void lower_clause(struct lowering *lowering, const struct d_clause *clause)
{
    uint32_t truth = clause->predicate ? lower_truth(lowering, clause->predicate) : STEP_ONE;

    lower_if(lowering, truth, clause->body);
    if (lowering->obstacle->what)
        return;
    lower_line(lowering, clause, graph_binary(&lowering->graph, STEP_AND, lowering->guard, truth));
    if (lowering->graph.is_too_large)
        *lowering->obstacle =
            (struct columnar_obstacle){"too much code for one probe", clause->where};
}

/*
 * Spells a variable's new value so that neither step reads a variable. False if it cannot be. Steps
 * may be shared many times over, so `*budget` bounds how many are visited.
 */
static bool spell_update(struct graph *graph, uint32_t variable, uint32_t value,
                         struct update *update, size_t *budget)
{
    const struct step *step = graph_step(graph, value);
    const uint32_t *operands = step->operands;
    struct update other;

    *update = (struct update){STEP_ZERO, value};
    if (!step->reads_locals)
        return true;
    if (step->kind == STEP_LOCAL) {
        *update = (struct update){graph_constant(graph, UINT64_MAX), STEP_ZERO};
        return step->immediate == variable;
    }
    if (*budget == 0)
        return false;
    --*budget;
    if (step->kind == STEP_ADD && !graph_step(graph, operands[1])->reads_locals &&
        spell_update(graph, variable, operands[0], update, budget)) {
        update->added = graph_binary(graph, STEP_ADD, update->added, operands[1]);
        return true;
    }
    if (step->kind != STEP_CHOOSE || graph_step(graph, operands[0])->reads_locals ||
        !spell_update(graph, variable, operands[1], update, budget) ||
        !spell_update(graph, variable, operands[2], &other, budget))
        return false;
    *update = (struct update){graph_choose(graph, operands[0], update->kept, other.kept),
                              graph_choose(graph, operands[0], update->added, other.added)};
    return true;
}

void lower_updates(struct lowering *lowering)
{
    enum {
        MOST_VISITS = 16
    };

    for (uint32_t i = 0; i < lowering->plan->program->variable_counts[D_THREAD]; i++) {
        uint32_t value = lowering->variables[D_THREAD][i];
        struct update *update = &lowering->updates[i];
        size_t budget = MOST_VISITS;
        if (value == NO_PLACE)
            *update = (struct update){NO_PLACE, NO_PLACE};
        else if (!spell_update(&lowering->graph, i, value, update, &budget) ||
                 lowering->graph.is_too_large)
            *update = (struct update){STEP_ZERO, value};
    }
}
