/* Hands programs to the kernel. Nothing is pinned: closing a descriptor undoes all. */
#ifndef RECORD_BPF_LOAD_H
#define RECORD_BPF_LOAD_H

#include "record/bpf/routines.h"
#include "record/kernel/maps.h"

struct program_target {
    enum bpf_prog_type type;
    enum bpf_attach_type attach_type;
    uint32_t btf_id;
    int btf_fd;
    bool may_sleep;
};

/* These return a descriptor, or -1 with the error set. */

/* Finishes and frees the emitter; errors go to its `error`. */
int load_program(struct emitter *e, const struct program_target *target);

/* The same only to see whether the kernel takes it. */
bool load_is_accepted(struct emitter *e, const struct program_target *target);

/* In two steps, of which several threads may run the second at once. That one sets no error. */
struct prepared_program {
    struct emitter e;
    struct routine_table routines;
};
void load_prepare(struct prepared_program *program, const struct emitter *e);
int load_prepared_quietly(struct prepared_program *program, const struct program_target *target);

/* Attaches a BPF_PROG_TYPE_TRACING program to what it was loaded for. */
int load_tracing_link(int program_fd, struct error *error);

/*
 * Runs a BPF_TRACE_ITER program to its end and closes it. Given -1, the result of a failed load, it
 * returns false and leaves the error as it is.
 */
bool load_run_iterator(int program_fd, struct error *error);

/* The id of a tracepoint, for a program of attach type BPF_TRACE_RAW_TP; 0 if there is none. */
uint32_t load_find_tracepoint(struct kernel_types *kernel, const char *name, struct error *error);

#endif
