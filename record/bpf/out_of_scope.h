/* Keeps out of the capture a thread that is out of scope, or that an interrupt landed in. */
#ifndef RECORD_BPF_OUT_OF_SCOPE_H
#define RECORD_BPF_OUT_OF_SCOPE_H

#include "record/bpf/emit.h"

struct machine;

/* Finds out how this kernel lets a program reach an idle thread. It needs the machine's storage. */
void out_of_scope_prepare(struct machine *machine);

/* Unless REG_TASK is recorded, replaces it with an idle thread, whose pid is 0. */
void emit_hide_out_of_scope(struct emitter *e);

/*
 * For an event in which the current thread or an interrupt acts on the typed task in slot
 * `subject`. It is kept if either thread is recorded, and R0 is left with its enum cause.
 *
 * An interrupt's event goes to an idle thread. So does that of an outsider, a thread outside the
 * scope, so that no fact can describe it; but its thread record has the outsider's pid and tid.
 * interrupts_open() must have been called.
 */
void emit_choose_actor(struct emitter *e, int subject);

#endif
