/* The first step of actions.h: the ops that record an action. Aggregating takes effect at once. */
#include "analyze/engine/actions.h"
#include "analyze/engine/code/compile.h"
#include "analyze/engine/storage/access.h"

static const struct op *run_record(struct engine *engine, const struct op *op)
{
    engine->recorded.items[engine->recorded.count++] = op->data;
    return op + 1;
}

static const struct op *run_speculate(struct engine *engine, const struct op *op)
{
    if (!speculations_held(&engine->speculations, *op->left))
        return op_fault(engine, op, FAULT_NO_SPECULATION, 0);
    engine->speculations.current = *op->left;
    return op + 1;
}

static const struct op *run_check_speculation(struct engine *engine, const struct op *op)
{
    if (*op->left > engine->speculations.most)
        return op_fault(engine, op, FAULT_ILLEGAL_OPERATION, 0);
    return op + 1;
}

/* Names `right` bytes at `left`, but no more than `number`. */
static const struct op *run_name_memory(struct engine *engine, const struct op *op)
{
    uint64_t size = MIN_OF(*op->right, op->number);
    const char *bytes = access_read(engine, op, *op->left, size);
    return op_next_if(
        bytes && fault_check_word(engine, names_add_text(engine->names, bytes, size), op->result),
        engine, op);
}

static struct operand compile_printed(struct builder *builder, const struct d_node *node)
{
    if (node->type->kind != D_TYPE_STRING)
        return compile_key(builder, node);
    struct operand string = compile_value(builder, node);
    return node->kind == D_NODE_BUILTIN ? string : compile_not_null(builder, string);
}

static void compile_memory(struct builder *builder, const struct action *action, uint64_t most,
                           const uint64_t *size)
{
    builder_need_memory(builder, FIELD_KERNEL_MEMORY);
    builder_emit(builder, (struct op){.run = run_name_memory,
                                      .result = &action->words[action->node->child_count],
                                      .left = action->words,
                                      .right = size,
                                      .number = most});
}

static void compile_pointer_target(struct builder *builder, const struct action *action)
{
    const struct d_type *target = action->node->children[0]->type->target;
    if (type_is_addressed(target)) {
        compile_memory(builder, action, target->size, builder_constant(builder, target->size).at);
        return;
    }
    struct operand address = {action->words, OPERAND_VARIABLE};
    builder_need_memory(builder, FIELD_KERNEL_MEMORY);
    builder_move(builder, &action->words[1],
                 compile_load(builder, target, (struct d_access){0}, address));
}

/* What an action does with its operands while the clause still runs. */
static void compile_first_step(struct builder *builder, const struct action *action)
{
    const struct d_node *node = action->node;
    if (node->action == D_ACTION_SPECULATE)
        builder_emit(builder, (struct op){.run = run_speculate, .left = action->words});
    else if (node->action == D_ACTION_COMMIT || node->action == D_ACTION_DISCARD)
        builder_emit(builder, (struct op){.run = run_check_speculation, .left = action->words});
    else if (node->action == D_ACTION_TRACEMEM)
        compile_memory(builder, action, node->children[1]->integer,
                       &action->words[node->child_count - 1]);
    else if (node->action == D_ACTION_PRINT && actions_print_follows(node->children[0]->type))
        compile_pointer_target(builder, action);
}

/* NULL after a failure. */
static struct action *new_action(struct builder *builder, const struct d_node *node)
{
    struct action *action = BUILDER_NEW(builder, struct action);
    if (!action)
        return NULL;
    *action = (struct action){
        .node = node,
        .site = builder->site,
        .words = builder_registers(builder, node->child_count + 1),
        .values = builder_allocate(builder, node->child_count, sizeof(struct print_value)),
        .aggregations = builder_allocate(builder, node->child_count, sizeof(struct aggregation *)),
    };
    return builder->engine->has_failed ? NULL : action;
}

void compile_action(struct builder *builder, const struct d_node *node)
{
    struct action *action = new_action(builder, node);
    if (!action)
        return;
    for (uint32_t i = 0; i < node->child_count; i++) {
        const struct d_node *operand = node->children[i];
        if (operand->kind == D_NODE_AGGREGATION)
            action->aggregations[i] =
                aggregates_get(builder->engine->setup.aggregates, operand->aggregation->index);
        else
            builder_fill(builder, &action->words[i], compile_printed(builder, operand));
    }
    compile_first_step(builder, action);
    builder_emit(builder, (struct op){.run = run_record, .data = action});
    builder->action_count++;
}

void compile_clause_end(struct builder *builder)
{
    struct engine *engine = builder->engine;
    bool records_data = builder->clause->records_data;
    if (!VECTOR_RESERVE(&engine->recorded, builder->action_count))
        fault_no_memory(engine);
    if (builder->action_count > 0 || records_data)
        builder_emit(builder, (struct op){.run = actions_perform, .number = records_data});
}

/* `object` is the aggregation, `left` holds the keys, and `right` the value and the increment. */
static const struct op *run_aggregate(struct engine *engine, const struct op *op)
{
    if (UNLIKELY(engine->is_muted) ||
        LIKELY(aggregation_add(op->object, op->left, (int64_t)op->right[0], (int64_t)op->right[1])))
        return op + 1;
    return op_next_if(fault_no_memory(engine), engine, op);
}

void compile_aggregate(struct builder *builder, const struct d_node *node)
{
    uint32_t key_count = node->aggregation->key_count;
    uint64_t *words = builder_registers(builder, key_count + 2);
    if (!words)
        return;
    words[key_count + 1] = 1;
    for (uint32_t i = 0; i < node->child_count; i++)
        builder_fill(builder, &words[i], compile_key(builder, node->children[i]));
    struct aggregation *aggregation =
        aggregates_get(builder->engine->setup.aggregates, node->aggregation->index);
    builder_emit(builder, (struct op){.run = run_aggregate,
                                      .left = words,
                                      .right = words + key_count,
                                      .object = aggregation});
}
