/*
 * The code of a probe: an array of ops, each of which does its work and gives the next to run.
 *
 * An operand is a pointer to a register. Constants, global and this-> variables, `timestamp` and
 * `cpu` are registers already, so reading them takes no op. Jumps only go forward.
 */
#ifndef ANALYZE_ENGINE_CODE_OP_H
#define ANALYZE_ENGINE_CODE_OP_H

#include "dlang/diagnostic.h"
#include "format/model.h"

struct engine;
struct op;

/* NULL ends the firing. An op that meets a fault leaves its result as it was. */
typedef const struct op *op_function(struct engine *engine, const struct op *op);

/* The statement or predicate that an op belongs to. */
struct op_origin {
    const struct capture_probe *probe;
    struct d_location where;
    uint32_t clause;
    uint32_t action;      /* from 1; 0 in the predicate */
    uint32_t derivations; /* a bit for each enum derivation that its probe reads */
};

struct op {
    op_function *run;
    uint64_t *result;
    const uint64_t *left, *right;
    union {
        uint64_t number;
        const void *data;
        void *object;
    };
    const struct op_origin *site;
    uint32_t jump, to_clause_end; /* distances in ops */
};

static inline const struct capture_probe *op_probe(const struct op *op)
{
    return op->site->probe;
}

static inline void op_run_all(struct engine *engine, const struct op *op)
{
    while (op)
        op = op->run(engine, op);
}

#endif
