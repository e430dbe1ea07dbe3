/*
 * A Go frame is its return address, the caller's frame pointer and then its own data, and no other
 * register survives a call. Only some assembly in the runtime differs, and that is known by name.
 */
#include "symbolize/go/rules.h"

#include <dwarf.h>
#include <string.h>

enum {
    FRAME_POINTER = 6,
    STACK_POINTER = 7,
    RETURN_ADDRESS = 16,
    WORD = 8,
};

static const struct special {
    const char *name;
    enum stack_switch stack_switch;
    bool is_injected; /* a signal handler made it look as if the interrupted code had called it */
    bool is_signal_return;
} specials[] = {
    {"runtime.systemstack", .stack_switch = SWITCH_TO_SYSTEM},
    {"runtime.asmcgocall", .stack_switch = SWITCH_TO_SYSTEM},
    {"runtime.morestack", .stack_switch = SWITCH_TO_GROW},
    {"runtime.mcall", .stack_switch = SWITCH_TO_SCHEDULER},
    {"runtime.cgocallback", .stack_switch = SWITCH_TO_GOROUTINE},
    {"runtime.systemstack_switch", .stack_switch = SWITCH_PLACEHOLDER},
    {"runtime.clone", .stack_switch = SWITCH_OTHER},
    {"runtime.asyncPreempt", .is_injected = true},
    {"runtime.sigpanic0", .is_injected = true},
    {"runtime.sigreturn", .is_signal_return = true},
    {"runtime.sigreturn__sigaction", .is_signal_return = true},
    {.name = "runtime.sigtramp"}, /* Go calls it outermost, but it has an ordinary frame */
};

static const struct operation stack_pointer[] = {{DW_OP_bregx, STACK_POINTER, 0}};
static const struct operation frame_pointer[] = {{DW_OP_bregx, FRAME_POINTER, 0}};

static const struct special *find_special(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        if (strcmp(specials[i].name, name) == 0)
            return &specials[i];
    return NULL;
}

static struct register_rule saved_at(int32_t offset)
{
    return (struct register_rule){.source = REGISTER_NEAR_CFA, .offset = offset};
}

/* The stack pointer is at the kernel's struct ucontext. */
static void restore_context(struct frame_rule *rule)
{
    static const uint8_t saved_word[] = {18, 17, 19, 16, 14, 13, 15, 20, 5,
                                         6,  7,  8,  9,  10, 11, 12, 21};
    rule->is_signal = true;
    for (size_t i = 0; i < COUNT_OF(saved_word); i++)
        rule->registers[i] = saved_at(saved_word[i] * WORD);
}

void go_rule_of(const struct go_frame *frame, struct frame_rule *rule)
{
    const struct special *special = find_special(frame->function);
    bool is_by_frame_pointer = !special && frame->sets_stack_pointer && frame->size > 0;
    rule->return_register = RETURN_ADDRESS;
    rule->cfa = (struct expression){is_by_frame_pointer ? frame_pointer : stack_pointer, 1};
    if (special && special->is_signal_return) {
        restore_context(rule);
        return;
    }
    if (!special && frame->is_outermost)
        return;
    rule->cfa_offset = (is_by_frame_pointer ? WORD : frame->size) + WORD;
    rule->registers[RETURN_ADDRESS] = saved_at(-WORD);
    rule->registers[FRAME_POINTER] = frame->size > 0
                                         ? saved_at(-2 * WORD)
                                         : (struct register_rule){.source = REGISTER_UNCHANGED};
    rule->is_signal = special && special->is_injected;
    rule->stack_switch = special ? special->stack_switch : SWITCH_NONE;
}
