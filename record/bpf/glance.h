/*
 * The comparison of changes.h follows pointers into some twenty cache lines, which are mostly cold
 * at a context switch. So the scheduler's sites only glance: they hash a few words in and beside
 * the task, with the kernel's tick. While that hash stays the same, the comparison is skipped.
 *
 * Within one tick the kernel does not reuse the address of credentials, a cgroup set or a
 * directory, so here pointers are safe to watch. A glance cannot see that a directory was renamed:
 * the next tick, or the thread's next event of another kind, finds that.
 */
#ifndef RECORD_BPF_GLANCE_H
#define RECORD_BPF_GLANCE_H

#include "record/bpf/emit.h"

bool glance_suffices(const struct emitter *e);

/* Jumps if the thread's `state` is up to date. Otherwise emit_thread_check() must follow. */
void emit_glance(struct emitter *e, struct label unchanged);

#endif
