/*
 * Actions, in DTrace's two steps: a clause records their operands as it runs, and they take effect
 * once it has ended well. So a fault loses all of its output, and printa() shows an aggregation as
 * the whole clause left it.
 */
#ifndef ANALYZE_ENGINE_ACTIONS_H
#define ANALYZE_ENGINE_ACTIONS_H

#include "analyze/engine/fault.h"

struct action {
    const struct d_node *node;
    const struct op_origin *site;
    /* One for each operand, from compile_word(). One more names the bytes behind a pointer. */
    uint64_t *words;
    struct print_value *values;        /* room for the operands, where they are printed */
    struct aggregation **aggregations; /* the operands that are aggregations */
};

/* Whether print() of this type shows what the pointer points to. */
static inline bool actions_print_follows(const struct d_type *type)
{
    return type->kind == D_TYPE_POINTER && type->target->is_complete && type->target->size > 0;
}

/* The op at the end of a clause: performs `engine->recorded`. */
const struct op *actions_perform(struct engine *engine, const struct op *op);

#endif
