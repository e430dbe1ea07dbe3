/*
 * A file's .eh_frame and .debug_frame, as a rule for each address: where the caller's registers
 * are, relative to the canonical frame address (CFA), which is the stack pointer just before the
 * call.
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

struct frame_rule {
    struct expression cfa;
    struct register_rule registers[PROCESSOR_MAX_REGISTERS];
    uint32_t return_register; /* undefined in the outermost frame */
    bool is_signal;           /* the caller was interrupted, and made no call */
};

struct frame_rules;

/* NULL for an unknown processor, or when memory runs out. The file must outlive the rules. */
struct frame_rules *frame_rules_open(const struct elf_file *file);
/* Before any look-up: adds the first .debug_frame that is offered, for what .eh_frame lacks. */
void frame_rules_add_debug_frame(struct frame_rules *rules, const struct elf_file *file);
void frame_rules_close(struct frame_rules *rules);

/* The rule at a link-time address, valid until the next call, or NULL. */
const struct frame_rule *frame_rules_find(struct frame_rules *rules, uint64_t address);

#endif
