/*
 * Loops whose body is a BPF function. The verifier checks such a body once for each use, where it
 * would follow a plain loop through every turn.
 */
#ifndef RECORD_BPF_ROUTINES_H
#define RECORD_BPF_ROUTINES_H

#include "record/bpf/emit.h"

/* The program's own frame and a routine's must fit in 512 bytes together. */
enum {
    ROUTINE_FRAME_SIZE = 32
};

/*
 * Emits one turn, which starts with R2 pointing to the word that the loop was given. It has its own
 * R6 to R9 and its own frame, and ends with emit_routine_return().
 */
typedef void routine(struct emitter *e);

/* Runs the routine at most `turns` times, giving it the value of `reg`. R0 to R5 are destroyed. */
void emit_loop(struct emitter *e, routine *turn, int32_t turns, int reg);
void emit_routine_return(struct emitter *e, bool goes_on);

/* What the kernel must be told of a program's functions. A zeroed one describes none. */
struct routine_table {
    struct btf *btf;
    VECTOR(struct bpf_func_info) functions;
};

/* Appends to finished code the routines that it uses. */
bool routines_link(struct emitter *e, struct routine_table *table);
void routine_table_free(struct routine_table *table);

#endif
