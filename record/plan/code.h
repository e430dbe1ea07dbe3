/* Terms as BPF, with exactly the analyzer's arithmetic. */
#ifndef RECORD_PLAN_CODE_H
#define RECORD_PLAN_CODE_H

#include "record/plan/state.h"

struct code {
    struct emitter *e;
    const struct probe_plan *probe_plan;
    uint32_t fields; /* how many of the record's fields are filled in */
    bool has_record;
    uint32_t held; /* values that wait for an operator's other operand */
};

/* A test that the kernel side evaluates just as the analyzer does, and at a small cost. */
bool code_is_exact(const struct term *test);

/* What a filter may test at any probe, and at this one. */
extern const struct slice_limits code_plain_limits;
struct slice_limits code_limits(const struct probe *probe, uint32_t cost);

/* The integer field of the probe that an argument, a fact or errno is; else CAPTURE_NO_FIELD. */
uint32_t code_field_of(const struct probe *probe, const struct term *term);

/* Whether the kernel side has the value that the analyzer will see. */
bool code_can_read(const struct probe *probe, const struct term *term);

/* These may use R0 to R5. Without a record they use R8 and R9 too, and else the scratch area. */
void code_value(struct code *c, const struct term *term); /* into R0 */
void code_jump_if(struct code *c, const struct term *test, bool wanted, struct label target);

/* Puts R0 aside while other terms are computed. Values come back last first. */
void code_hold(struct code *c);
void code_release(struct code *c, int to);

#endif
