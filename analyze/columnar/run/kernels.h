/* The arithmetic steps, each over a run of words. */
#ifndef ANALYZE_COLUMNAR_RUN_KERNELS_H
#define ANALYZE_COLUMNAR_RUN_KERNELS_H

#include "analyze/columnar/plan/graph.h"

enum {
    LANES = 4 /* words that a kernel may take at once */
};

/* Word i is words[i & mask]. With a mask of 0, a kernel that runs over several needs LANES copies.
 */
struct kernel_operand {
    const uint64_t *words;
    size_t mask;
};

static inline uint64_t operand_at(struct kernel_operand operand, size_t index)
{
    return operand.words[index & operand.mask];
}

struct kernels {
    const char *name;
    /* By step kind. Each takes STEP_OPERANDS operands. */
    void (*run[STEP_FIRST_LOOKUP])(uint64_t *out, const struct kernel_operand *operands,
                                   size_t count);
    /* Lists the places whose word is 1 rather than 0, and counts them. It may write `count` + 8. */
    size_t (*select)(uint32_t *places, const uint64_t *truths, size_t count);
};

extern const struct kernels kernels_portable;

/* The fastest that this processor can run. */
const struct kernels *kernels_best(void);

#endif
