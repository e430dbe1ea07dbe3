/* The kernel's side of record/scope/scope.h: the test of a task, and the hooks that update bits. */
#ifndef RECORD_BPF_SCOPE_CHECK_H
#define RECORD_BPF_SCOPE_CHECK_H

#include "record/bpf/machine.h"

/* Attaches the hooks on fork and exec. The machine's scope must be open, with the same options. */
bool scope_check_open(struct machine *machine, const struct scope_options *options,
                      struct error *error);

/* For the typed task in R1. */
void emit_jump_unless_in_scope(struct emitter *e, struct label outside);

/* Ends the program unless REG_TASK is recorded. */
void emit_scope_check(struct emitter *e);

#endif
