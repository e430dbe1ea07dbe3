/* The BPF that runs a process's script (script.h) at a probe, and what it leaves in the record. */
#ifndef RECORD_STACKS_RUNTIMES_WALK_H
#define RECORD_STACKS_RUNTIMES_WALK_H

#include "record/bpf/probe.h"
#include "record/stacks/runtimes/script.h"

enum {
    WALK_MAX_SCRIPTS = 32,
    WALK_MAX_STEPS = WALK_MAX_SCRIPTS * SCRIPT_MAX_STEPS,
};

/* The value for a pid in the machine's `interpreters_fd`. */
struct walk_start {
    uint64_t loop, root; /* those of struct interpreter, as addresses in the process */
    uint64_t first_step; /* an index into the machine's `scripts_fd` */
};

struct walk_result {
    uint64_t loop; /* as in struct walk_start; 0 if the process had no script */
    uint64_t end;  /* an enum capture_stack_end */
};

/* Items lie end to end, each padded to 8 bytes. */
struct walk_item {
    uint32_t tag;
    uint32_t size; /* 0 if the copy failed */
    uint64_t value;
    uint8_t bytes[];
};

/* What a walk of so many frames adds to a fact's room. It also uses what the fact leaves over. */
uint32_t walk_room(uint32_t frames);

/*
 * On entry R0 is the size of the fact's payload so far, a multiple of 8, R1 is the thread
 * pointer and R2 the program counter. This appends the items of at most `field.limit` frames, fills
 * the struct walk_result at `result` in the payload, and leaves the new size in R0.
 */
void emit_walk(struct emitter *e, const struct fact *fact, int32_t result);

#endif
