/* From the program's descriptions to this machine's probes. */
#ifndef RECORD_PLAN_SELECTION_H
#define RECORD_PLAN_SELECTION_H

#include "dlang/slice/slice.h"
#include "record/providers/registry.h"

struct selected_own {
    struct slice_probe names;
    uint64_t period; /* 0 unless it is a tick */
};

struct selection {
    struct probe_list probes;                 /* in order of id, each once */
    VECTOR(struct selected_own) own_probes;   /* those of BEGIN, END, ERROR and tick-N in use */
    VECTOR(struct slice_probe) future_probes; /* descriptions that may match more later */
    size_t *match_counts;                     /* for each source of the program */
};

/* A description that matches nothing is an error, unless -Z allows it. Close it either way. */
bool selection_open(struct selection *selection, const struct d_program *program,
                    struct registry *registry, struct error *error);
void selection_close(struct selection *selection);

#endif
