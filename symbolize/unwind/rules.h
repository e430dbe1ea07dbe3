/*
 * A file's .eh_frame, .gopclntab and .debug_frame, as a rule for each address: where the caller's
 * registers are, relative to the canonical frame address (CFA), which is the stack pointer just
 * before the call.
 */
#ifndef SYMBOLIZE_UNWIND_RULES_H
#define SYMBOLIZE_UNWIND_RULES_H

#include "symbolize/elf/file.h"
#include "symbolize/unwind/expression.h"

enum register_source {
    REGISTER_UNDEFINED,
    REGISTER_UNCHANGED,
    REGISTER_NEAR_CFA, /* saved at the CFA plus `offset` */
    REGISTER_COMPUTED,
};

struct register_rule {
    enum register_source source;
    int32_t offset;
    struct expression value;
};

/* What a function of Go's runtime does with its thread's two stacks. */
enum stack_switch {
    SWITCH_NONE,
    SWITCH_TO_SYSTEM,    /* it calls on the system stack, which it may be on already */
    SWITCH_TO_GROW,      /* it does so to grow the goroutine's, and may then run another */
    SWITCH_TO_SCHEDULER, /* it leaves the goroutine for good */
    SWITCH_TO_GOROUTINE, /* C called it, and it calls on the goroutine's stack */
    SWITCH_OTHER,        /* it may be on a new thread's stack, which has no caller */
    SWITCH_PLACEHOLDER,  /* it never runs, but stands where a goroutine was left */
};

struct frame_rule {
    struct expression cfa;
    uint32_t cfa_offset; /* added to that */
    enum stack_switch stack_switch;
    struct register_rule registers[PROCESSOR_MAX_REGISTERS];
    uint32_t return_register; /* undefined in the outermost frame */
    bool is_signal;           /* the caller was interrupted, and made no call */
};

struct frame_rules;
struct go_table;

/* NULL for an unknown processor, or when memory runs out. The file must outlive the rules, as must
 * `go`, which may be NULL. */
struct frame_rules *frame_rules_open(const struct elf_file *file, const struct go_table *go);
/* Before any look-up: adds the first .debug_frame that is offered, for what .eh_frame lacks. */
void frame_rules_add_debug_frame(struct frame_rules *rules, const struct elf_file *file);
void frame_rules_close(struct frame_rules *rules);

/* The rule at a link-time address, valid until the next call, or NULL. */
const struct frame_rule *frame_rules_find(struct frame_rules *rules, uint64_t address);

#endif
