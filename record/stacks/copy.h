/* The BPF that takes raw stacks, and the payloads that it leaves. */
#ifndef RECORD_STACKS_COPY_H
#define RECORD_STACKS_COPY_H

#include "record/bpf/probe.h"
#include "record/stacks/runtimes/walk.h"
#include "symbolize/unwind/unwind.h"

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

/* How Go's struct g starts, in every release. */
struct go_g {
    uint64_t low, high; /* of its stack */
    uint64_t unused[4];
    uint64_t thread;                         /* its struct m */
    uint64_t stack_pointer, program_counter; /* where it was last left */
};

/* A thread of Go has two stacks. See goroutine.c. */
struct go_copy {
    struct go_g goroutine; /* its bounds are 0 if there is none */
    struct go_g system;
    uint64_t other_address, other_size; /* the copy of the stack that is not in use ends `bytes` */
};

/* The payload is empty for a thread with no user memory. */
struct user_copy {
    uint64_t registers[PROCESSOR_SAVED_WORDS];
    uint64_t address;                /* of the first of `bytes` */
    uint64_t top;                    /* of the stack, or 0 if unknown */
    uint64_t source, wanted, copied; /* the state of the copying */
    struct go_copy go;
    struct walk_result walk;
    uint8_t bytes[]; /* zeros for pages that were not resident; then, aligned, the walk's items */
};

/* Points a sample at a payload of `size` bytes, which must hold a whole header. */
void user_copy_describe(const struct user_copy *copy, size_t size, struct unwind_sample *sample);

#endif
