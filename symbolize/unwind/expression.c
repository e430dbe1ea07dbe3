#include "symbolize/unwind/expression.h"

#include <dwarf.h>
#include <string.h>

enum {
    MAX_OPERANDS = 16
};

struct evaluation {
    const struct frame_state *frame;
    uint64_t cfa;
    uint64_t operands[MAX_OPERANDS];
    size_t count;
};

bool frame_read_word(const struct frame_state *frame, uint64_t address, uint64_t *word)
{
    const struct stack_copy *stack = frame->stack;
    if (!stack_copy_holds(stack, address) && frame->other_stack)
        stack = frame->other_stack;
    uint64_t at = address - stack->address;
    if (at >= stack->size || stack->size - at < frame->processor->word_size)
        return false;
    if (frame->processor->word_size == sizeof *word) {
        memcpy(word, stack->bytes + at, sizeof *word);
        return true;
    }
    uint32_t narrow;
    memcpy(&narrow, stack->bytes + at, sizeof narrow);
    *word = narrow;
    return true;
}

static bool push(struct evaluation *state, uint64_t value)
{
    if (state->count == MAX_OPERANDS)
        return false;
    state->operands[state->count++] = value;
    return true;
}

static bool pop(struct evaluation *state, uint64_t *value)
{
    if (state->count == 0)
        return false;
    *value = state->operands[--state->count];
    return true;
}

static bool push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
    return number < PROCESSOR_MAX_REGISTERS && (state->frame->known >> number & 1) &&
           push(state, state->frame->registers[number] + offset);
}

static bool push_earlier(struct evaluation *state, uint64_t depth)
{
    return depth < state->count && push(state, state->operands[state->count - 1 - depth]);
}

static bool push_comparison(struct evaluation *state, uint64_t code, int64_t left, int64_t right)
{
    switch (code) {
    case DW_OP_eq:
        return push(state, left == right);
    case DW_OP_ne:
        return push(state, left != right);
    case DW_OP_lt:
        return push(state, left < right);
    case DW_OP_le:
        return push(state, left <= right);
    case DW_OP_gt:
        return push(state, left > right);
    case DW_OP_ge:
        return push(state, left >= right);
    default:
        return false;
    }
}

static bool apply_binary(struct evaluation *state, uint64_t code, uint64_t left, uint64_t right)
{
    switch (code) {
    case DW_OP_plus:
        return push(state, left + right);
    case DW_OP_minus:
        return push(state, left - right);
    case DW_OP_mul:
        return push(state, left * right);
    case DW_OP_and:
        return push(state, left & right);
    case DW_OP_or:
        return push(state, left | right);
    case DW_OP_xor:
        return push(state, left ^ right);
    case DW_OP_shl:
        return push(state, right < 64 ? left << right : 0);
    case DW_OP_shr:
        return push(state, right < 64 ? left >> right : 0);
    case DW_OP_swap:
        return push(state, right) && push(state, left);
    default:
        return push_comparison(state, code, (int64_t)left, (int64_t)right);
    }
}

static bool apply_to_top(struct evaluation *state, const struct operation *operation, uint64_t top)
{
    uint64_t other;
    switch (operation->code) {
    case DW_OP_drop:
        return true;
    case DW_OP_deref:
        return frame_read_word(state->frame, top, &other) && push(state, other);
    case DW_OP_plus_uconst:
        return push(state, top + operation->first);
    case DW_OP_neg:
        return push(state, -top);
    case DW_OP_not:
        return push(state, ~top);
    default:
        return pop(state, &other) && apply_binary(state, operation->code, other, top);
    }
}

static bool apply(struct evaluation *state, const struct operation *operation)
{
    uint64_t top;
    switch (operation->code) {
    case DW_OP_bregx:
        return push_register(state, operation->first, operation->second);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(state, operation->code - DW_OP_breg0, operation->first);
    case DW_OP_call_frame_cfa:
        return push(state, state->cfa);
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(state, operation->code - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(state, operation->first);
    case DW_OP_dup:
        return push_earlier(state, 0);
    case DW_OP_over:
        return push_earlier(state, 1);
    case DW_OP_pick:
        return push_earlier(state, operation->first);
    case DW_OP_nop:
        return true;
    default:
        return pop(state, &top) && apply_to_top(state, operation, top);
    }
}

bool expression_evaluate(const struct expression *expression, const struct frame_state *frame,
                         uint64_t cfa, uint64_t *value)
{
    struct evaluation state;
    state.frame = frame;
    state.cfa = cfa;
    state.count = 0;
    for (size_t i = 0; i < expression->count; i++)
        if (!apply(&state, &expression->operations[i]))
            return false;
    return pop(&state, value);
}
