/* Keeps out of the capture a thread that an interrupt merely happened to land in. */
#ifndef RECORD_BPF_OUT_OF_SCOPE_H
#define RECORD_BPF_OUT_OF_SCOPE_H

#include "record/bpf/emit.h"

/* Unless REG_TASK is recorded, replaces it with an idle thread, whose pid is 0. */
void emit_hide_out_of_scope(struct emitter *e);

#endif
