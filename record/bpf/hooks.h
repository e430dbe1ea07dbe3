/*
 * Small programs of the recorder's own, which record nothing. A body starts with the context in R1
 * and at FRAME_CONTEXT, finds `state` as that of its emitter's site, and need not exit.
 */
#ifndef RECORD_BPF_HOOKS_H
#define RECORD_BPF_HOOKS_H

#include "record/bpf/machine.h"

/* It stays on the tracepoint until the machine closes. */
bool hook_add(struct machine *machine, const char *tracepoint, void (*emit_body)(struct emitter *),
              void *state, struct error *error);

/* A program for the entry of a kernel function, to attach with load_tracing_link(); or -1. */
int hook_load_for_function(const struct machine *machine, const char *function,
                           void (*emit_body)(struct emitter *), void *state, struct error *error);

/* It runs now, on each object of an iterator such as "bpf_iter_task". */
bool hook_iterate(struct machine *machine, const char *iterator,
                  void (*emit_body)(struct emitter *), void *state, struct error *error);

#endif
