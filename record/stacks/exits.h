/*
 * Decides when a process's address space may be freed. The kernel reports the exit of a process's
 * first thread, but other threads may live on, and that thread itself still runs in the kernel for
 * a while. So a space is kept until its process no longer exists, and all events up to the time
 * when that was noticed have been finished.
 */
#ifndef RECORD_STACKS_EXITS_H
#define RECORD_STACKS_EXITS_H

#include "symbolize/spaces.h"

/* The processes that may have exited. A zeroed table is empty. */
struct exits {
    struct map gone_at; /* by pid: when it was first found missing, or 0 */
};

/* These two return false when memory runs out. */
bool exits_add(struct exits *exits, uint32_t pid);
/* Adds every known process, for when reports of exits may have been lost. */
bool exits_add_all(struct exits *exits, const struct spaces *spaces);

/* Call this when a new process has been given the pid. */
void exits_forget(struct exits *exits, uint32_t pid);

/* Removes from `spaces` the processes that were gone by the time `finished`. */
void exits_sweep(struct exits *exits, struct spaces *spaces, uint64_t finished, uint64_t now);
void exits_free(struct exits *exits);

#endif
