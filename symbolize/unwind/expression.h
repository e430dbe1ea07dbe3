/* The DWARF expressions of unwind tables, run over a frame's registers and a copy of its stack. */
#ifndef SYMBOLIZE_UNWIND_EXPRESSION_H
#define SYMBOLIZE_UNWIND_EXPRESSION_H

#include "symbolize/unwind/processor.h"

struct stack_copy {
    uint64_t address; /* of the first byte */
    const uint8_t *bytes;
    size_t size;
};

static inline bool stack_copy_holds(const struct stack_copy *stack, uint64_t address)
{
    return address - stack->address < stack->size;
}

struct frame_state {
    const struct processor *processor;
    const struct stack_copy *stack, *other_stack; /* the second may be NULL */
    uint64_t registers[PROCESSOR_MAX_REGISTERS];
    uint64_t known; /* a bit for each register */
};

/* Reads one of the processor's words. False outside the copies. */
bool frame_read_word(const struct frame_state *frame, uint64_t address, uint64_t *word);

struct operation {
    uint64_t code; /* DW_OP_... */
    uint64_t first, second;
};

struct expression {
    const struct operation *operations;
    size_t count;
};

/* False if it is malformed, branches, or needs a register or memory that is not known. */
bool expression_evaluate(const struct expression *expression, const struct frame_state *frame,
                         uint64_t cfa, uint64_t *value);

#endif
