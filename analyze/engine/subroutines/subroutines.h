/* D's subroutines, as the engine calls them. The other files here hold their pure parts. */
#ifndef ANALYZE_ENGINE_SUBROUTINES_SUBROUTINES_H
#define ANALYZE_ENGINE_SUBROUTINES_SUBROUTINES_H

#include "analyze/engine/fault.h"

enum {
    CALL_MAX_OPERANDS = 4
};

struct call {
    struct engine *engine;
    const struct op *op;
    const struct d_node *node;
    const uint64_t *operands;
    struct span texts[CALL_MAX_OPERANDS]; /* of the operands that are strings; none is NULL */
    uint64_t result;
};

struct subroutine {
    bool (*run)(struct call *call); /* false after a fault */
    bool allocates;                 /* it takes scratch memory */
    bool reads_pointer;             /* which may point into the kernel */
    bool takes_null;                /* the first operand may be written as NULL */
};

/* All but those that yield stacks and symbols. */
extern const struct subroutine subroutines[D_SUB_COUNT];

#endif
