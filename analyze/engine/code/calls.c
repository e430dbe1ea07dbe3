#include "analyze/engine/code/compile.h"
#include "analyze/engine/subroutines/subroutines.h"

/* `data` is the node, and `left` holds the operands. */
static const struct op *run_call(struct engine *engine, const struct op *op)
{
    const struct d_node *node = op->data;
    struct call call = {.engine = engine, .op = op, .node = node, .operands = op->left};
    for (uint32_t i = 0; i < node->child_count; i++)
        if (node->children[i]->type->kind == D_TYPE_STRING && call.operands[i] != 0)
            call.texts[i] = engine_span(engine, call.operands[i]);
    if (!subroutines[node->subroutine].run(&call))
        return fault_abandon(engine, op);
    *op->result = call.result;
    return op + 1;
}

static struct operand compile_operand(struct builder *builder, const struct d_node *node,
                                      uint32_t index)
{
    const struct d_node *operand = node->children[index];
    struct operand value = compile_value(builder, operand);
    bool may_be_null =
        index == 0 && operand->kind == D_NODE_INTEGER && subroutines[node->subroutine].takes_null;
    if (operand->type->kind == D_TYPE_STRING && !may_be_null)
        return compile_not_null(builder, value);
    return value;
}

/* Counts a search of execname for `left` that fails only because the thread has its own name. */
static const struct op *run_check_name_search(struct engine *engine, const struct op *op)
{
    const uint64_t *facts = engine->now.thread->facts;
    if (facts[THREAD_EXECNAME] == facts[THREAD_PROCNAME] || !facts[THREAD_PROCNAME] || !*op->left)
        return op + 1;
    const char *wanted = engine_span(engine, *op->left).bytes;
    if (strstr(engine_span(engine, facts[THREAD_PROCNAME]).bytes, wanted) &&
        !strstr(engine_span(engine, facts[THREAD_EXECNAME]).bytes, wanted))
        fault_count_doubt(engine, op, DOUBT_OTHER_THREAD);
    return op + 1;
}

struct operand compile_call(struct builder *builder, const struct d_node *node)
{
    if (node->type->kind == D_TYPE_STACK || node->type->kind == D_TYPE_USER_STACK)
        return compile_stack(builder, node);
    if (d_type_is_handle(node->type))
        return compile_symbol(builder, node);

    const struct subroutine *subroutine = &subroutines[node->subroutine];
    builder->allocates |= subroutine->allocates;
    if (subroutine->reads_pointer)
        builder_need_memory(builder, FIELD_KERNEL_MEMORY);
    if (d_subroutines[node->subroutine].needs & D_NEEDS_USER_MEMORY)
        builder_need_memory(builder, FIELD_USER_MEMORY);

    uint64_t *operands = builder_registers(builder, CALL_MAX_OPERANDS);
    for (uint32_t i = 0; operands && i < node->child_count; i++)
        builder_fill(builder, &operands[i], compile_operand(builder, node, i));
    if (operands && thread_name_is_searched(builder->engine->program, node))
        builder_emit(builder, (struct op){.run = run_check_name_search, .left = &operands[1]});
    return builder_compute(builder, (struct op){.run = run_call, .left = operands, .data = node});
}
