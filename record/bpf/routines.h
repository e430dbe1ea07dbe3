/*
 * BPF functions, which keep the verifier's work down: that is most of what starting takes.
 *
 * A routine is the body of a loop. The verifier checks it once for each use, where it would follow
 * a plain loop through every turn. A global function is checked once for the whole program, however
 * many places call it, and knowing no more of its arguments than its parameters say.
 */
#ifndef RECORD_BPF_ROUTINES_H
#define RECORD_BPF_ROUTINES_H

#include "record/bpf/emit.h"

/*
 * The frames of a chain of calls must fit in 512 bytes together. The longest is the program, a
 * function, a function with a routine's frame, and a routine.
 */
enum {
    ROUTINE_FRAME_SIZE = 32,
    FUNCTION_FRAME_SIZE = 64, /* all of frame.h that is above the slots */
    MOST_PARAMETERS = 5,
};

/*
 * Emits one turn, which starts with R2 pointing to the word that the loop was given. It has its own
 * R6 to R9 and its own frame, and ends with emit_routine_return().
 */
typedef void routine(struct emitter *e);

/* Runs the routine at most `turns` times, giving it the value of `reg`. R0 to R5 are destroyed. */
void emit_loop(struct emitter *e, routine *turn, int32_t turns, int reg);
void emit_routine_return(struct emitter *e, bool goes_on);

struct global_function {
    const char *name;
    /*
     * It starts with its arguments from R1 on, has its own R6 to R9, and leaves a number in R0.
     * All sites share it, so `e->site` is a blank one, and no pointer has a type.
     */
    void (*emit_body)(struct emitter *e);
    bool has_routine_frame;
    uint32_t parameter_count;
    /* The size of the map memory that each parameter points to, or 0 if it is a number. */
    uint32_t sizes[MOST_PARAMETERS];
    uint32_t (*first_size)(const struct machine *machine); /* optional: overrides sizes[0] */
};

/* The function is a static object. R1 to R5 are destroyed. */
void emit_function_call(struct emitter *e, const struct global_function *function);

/* What the kernel must be told of a program's functions. A zeroed one describes none. */
struct routine_table {
    struct btf *btf;
    VECTOR(struct bpf_func_info) functions;
};

/* Appends to finished code the routines and functions that it uses. */
bool routines_link(struct emitter *e, struct routine_table *table);
void routine_table_free(struct routine_table *table);

#endif
