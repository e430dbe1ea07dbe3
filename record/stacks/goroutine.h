/* The BPF that finds both stacks of a Go thread. See copy.h for what it leaves. */
#ifndef RECORD_STACKS_GOROUTINE_H
#define RECORD_STACKS_GOROUTINE_H

#include "record/bpf/probe.h"

/*
 * The user_copy at REG_PAYLOAD has its registers and `top`. This fills in its `go`. For a thread of
 * Go it also corrects `top` to that of the stack in use. `limit` is the most that is copied.
 */
void goroutine_emit_search(struct emitter *e, int32_t limit);

#endif
