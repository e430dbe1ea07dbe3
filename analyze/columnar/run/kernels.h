/* The arithmetic steps, each over a run of words. */
#ifndef ANALYZE_COLUMNAR_RUN_KERNELS_H
#define ANALYZE_COLUMNAR_RUN_KERNELS_H

#include "analyze/columnar/plan/graph.h"

struct kernels {
    const char *name;
    /* By step kind. An operand that the step does not use is not read. */
    void (*run[STEP_FIRST_LOOKUP])(uint64_t *out, const uint64_t *a, const uint64_t *b,
                                   const uint64_t *c, size_t count);
    /* Lists the places whose word is 1 rather than 0, and counts them. It may write `count` + 8. */
    size_t (*select)(uint32_t *places, const uint64_t *truths, size_t count);
};

extern const struct kernels kernels_portable;

/* The fastest that this processor can run. */
const struct kernels *kernels_best(void);

static inline size_t kernel_operand_count(enum step_kind kind)
{
    return kind == STEP_EXTEND || kind == STEP_CHOOSE ? 3 : 2;
}

#endif
