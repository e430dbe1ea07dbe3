/* The BPF that takes raw stacks, and the payloads that it leaves. */
#ifndef RECORD_STACKS_COPY_H
#define RECORD_STACKS_COPY_H

#include "record/bpf/probe.h"
#include "symbolize/unwind/processor.h"

/* Both take the most frames wanted from the fact's `field.limit`. */
void stacks_emit_kernel_copy(struct emitter *e, const struct fact *fact);
void stacks_emit_user_copy(struct emitter *e, const struct fact *fact);
uint32_t stacks_kernel_room(uint32_t frames);
uint32_t stacks_user_room(uint32_t frames);

struct kernel_copy {
    uint32_t starts_in_tracer; /* the innermost frames are those that called the BPF program */
    uint32_t follows_switch;   /* and those of an interrupt; see struct site_kind */
    uint64_t addresses[];
};

/* The payload is empty for a thread with no user memory. */
struct user_copy {
    uint64_t registers[PROCESSOR_SAVED_WORDS];
    uint64_t address; /* of the first of `bytes` */
    uint64_t top;     /* of the stack, or 0 if unknown */
    uint64_t wanted, copied;
    uint8_t bytes[]; /* zeros for pages that were not resident */
};

#endif
