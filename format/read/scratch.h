/*
 * Memory that is filled and dropped over and over. Only as much is touched as was asked for, and
 * it is never copied or cleared. A zeroed scratch is empty.
 */
#ifndef FORMAT_READ_SCRATCH_H
#define FORMAT_READ_SCRATCH_H

#include <stddef.h>

struct scratch {
    struct scratch_block *blocks;
    size_t taken; /* since the last reset */
    size_t expected;
};

/* Aligned for words, and lasts until the next reset. NULL when memory runs out. */
void *scratch_take(struct scratch *scratch, size_t size);

void scratch_reset(struct scratch *scratch);
void scratch_free(struct scratch *scratch);

#endif
