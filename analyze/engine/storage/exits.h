/*
 * Frees the self-> variables of a thread that has called exit. Kernel probes still fire while a
 * thread dies, so this is done only if the program uses self-> at none of those. What is freed goes
 * on counting against dynvarsize, as in DTrace, so that no output depends on whether it was.
 */
#ifndef ANALYZE_ENGINE_STORAGE_EXITS_H
#define ANALYZE_ENGINE_STORAGE_EXITS_H

#include "base/map.h"
#include "dlang/program.h"
#include "format/model.h"

struct engine;

struct thread_exits {
    bool are_final;     /* nothing reads a thread's variables after its exit */
    struct map pending; /* exited threads, as keys of self-> arrays, that those may still hold */
};

void thread_exits_init(struct thread_exits *exits, const struct d_program *program);
void thread_exits_free(struct thread_exits *exits);

/* Whether thread_exits_forget() may follow each firing of the probe. */
bool thread_exits_at(const struct engine *engine, const struct capture_probe *probe);

/* If memory runs out, it only frees less. */
void thread_exits_forget(struct engine *engine, uint64_t incarnation);

#endif
