/* Lowers what clauses print. */
#include "analyze/columnar/plan/lower.h"

/* The step's position among those that are shown. */
static uint32_t show(struct lowering *lowering, uint32_t step)
{
    struct columnar_probe *result = lowering->result;

    VECTOR_EACH(known, &result->shown) {
        if (*known == step)
            return (uint32_t)(known - result->shown.items);
    }
    lowering->is_out_of_memory |= !VECTOR_PUSH(&result->shown, step);
    return (uint32_t)result->shown.count - 1;
}

static struct printed_operand lower_operand(struct lowering *lowering, const struct d_node *node)
{
    bool is_string = node->type->kind == D_TYPE_STRING;
    uint32_t step = is_string ? lower_final_value(lowering, node) : lower_key(lowering, node);

    if (is_string && node->kind != D_NODE_BUILTIN)
        lower_fault(lowering, graph_not(&lowering->graph, step));
    return (struct printed_operand){node->type, show(lowering, step), is_string,
                                    node->kind == D_NODE_STRING || node->kind == D_NODE_INTEGER};
}

/* The workers' printers know no thread for %A but the event's, as it was at its first event. */
static bool names_user_address(const struct d_format *format)
{
    for (uint32_t i = 0; format && i < format->piece_count; i++) {
        if (format->pieces[i].conversion == 'A')
            return true;
    }
    return false;
}

uint32_t lower_action(struct lowering *lowering, const struct d_node *node)
{
    struct columnar_plan *plan = lowering->plan;

    if (node->action != D_ACTION_PRINTF && node->action != D_ACTION_TRACE)
        return lower_obstacle(lowering, node, "an action that must run in order");
    if (names_user_address(node->format))
        return lower_obstacle(lowering, node, "the conversion %A");

    struct printed_operand *operands =
        arena_array(&plan->arena, node->child_count + 1, sizeof(*operands));
    for (uint32_t i = 0; operands && i < node->child_count; i++)
        operands[i] = lower_operand(lowering, node->children[i]);

    struct printing printing = {node, operands, show(lowering, lowering->guard)};
    lowering->is_out_of_memory |= !operands || !VECTOR_PUSH(&lowering->result->printings, printing);
    plan->most_operands = MAX_OF(plan->most_operands, node->child_count);
    return STEP_ZERO;
}

void lower_line(struct lowering *lowering, const struct d_clause *clause, uint32_t guard)
{
    struct columnar_probe *result = lowering->result;
    struct line line = {.end_action = (uint32_t)result->printings.count};

    if (!clause->records_data || guard == STEP_ZERO)
        return;
    if (!lowering->may_print) {
        *lowering->obstacle = (struct columnar_obstacle){
            "output that is not plain text in a fixed layout", clause->where};
        return;
    }
    line.guard = show(lowering, guard);
    if (result->lines.count > 0)
        line.first_action = result->lines.items[result->lines.count - 1].end_action;
    lowering->is_out_of_memory |= !VECTOR_PUSH(&result->lines, line);
}
