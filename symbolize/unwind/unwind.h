/* Turns a thread's registers and a copy of its stack into the addresses of its frames. */
#ifndef SYMBOLIZE_UNWIND_UNWIND_H
#define SYMBOLIZE_UNWIND_UNWIND_H

#include "format/model.h"
#include "symbolize/binary.h"
#include "symbolize/unwind/expression.h"

struct code_place {
    struct binary *binary; /* NULL for generated code, or if the file could not be read */
    uint64_t offset;       /* in that file */
};

enum generated_step {
    GENERATED_DECLINED,
    GENERATED_STEPPED,
    GENERATED_FAILED,
};

/* The sampled process's memory. locate() is false for an address that is not executable. */
struct code_map {
    bool (*locate)(void *context, uint64_t address, struct code_place *place);
    void *context;
    /*
     * Optional, for code without rules whose runtime knows its frames. It turns `frame` into its
     * caller's. The `depth` frames inside it have been stored.
     */
    enum generated_step (*step)(void *context, struct frame_state *frame, bool is_interrupted,
                                uint32_t depth);
};

/* A thread of Go has a goroutine's stack and a system stack. For any other thread this is zero. */
struct go_stacks {
    struct stack_copy other_stack;           /* the one that is not in use */
    uint64_t low, high;                      /* of the goroutine's; 0 if there is none */
    uint64_t program_counter, stack_pointer; /* where the goroutine's was last left */
    uint64_t system_stack_pointer;           /* and where the system stack was */
};

struct unwind_sample {
    const uint64_t *saved_registers; /* PROCESSOR_SAVED_WORDS of them */
    struct stack_copy stack;
    uint64_t stack_top; /* the stack pointer when the thread started, or a bound on it, or 0 */
    const struct processor *processor; /* NULL if the sample is from this machine */
    struct go_stacks go;
};

struct unwound_frame {
    uint64_t address, stack_pointer;
};

/*
 * Stores up to `limit` frames, innermost first. The first's address is the program counter. Each of
 * the others lies just past the instruction that its frame is executing: it is a return address, or
 * one more than the address at which a signal arrived or will return.
 */
enum capture_stack_end unwind(const struct unwind_sample *sample, const struct code_map *code,
                              struct unwound_frame *frames, uint32_t limit, uint32_t *depth);

#endif
