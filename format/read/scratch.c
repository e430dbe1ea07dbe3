#include "format/read/scratch.h"

#include <stdint.h>
#include <stdlib.h>

#include "base/macros.h"

enum {
    SMALLEST_BLOCK = 64 << 10
};

struct scratch_block {
    struct scratch_block *next;
    size_t used, capacity;
    uint64_t words[];
};

void *scratch_take(struct scratch *scratch, size_t size)
{
    struct scratch_block *block = scratch->blocks;
    size = ROUND_UP(size, sizeof(uint64_t));
    if (!block || block->capacity - block->used < size) {
        size_t capacity = MAX_OF(size, block ? (size_t)SMALLEST_BLOCK : scratch->expected);
        if (!(block = malloc(sizeof *block + capacity)))
            return NULL;
        *block = (struct scratch_block){scratch->blocks, 0, capacity};
        scratch->blocks = block;
    }
    scratch->taken += size;
    block->used += size;
    return (char *)block->words + block->used - size;
}

/* Several blocks give way to one that would have held everything, with some room to spare. */
void scratch_reset(struct scratch *scratch)
{
    size_t taken = scratch->taken;
    scratch->taken = 0;
    if (scratch->blocks && scratch->blocks->next) {
        scratch_free(scratch);
        scratch->expected = taken + taken / 8;
    } else if (scratch->blocks) {
        scratch->blocks->used = 0;
    }
}

void scratch_free(struct scratch *scratch)
{
    for (struct scratch_block *block = scratch->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *scratch = (struct scratch){0};
}
