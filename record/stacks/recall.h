/* Each thread's latest stack, kept while it sleeps. A zeroed table is empty. */
#ifndef RECORD_STACKS_RECALL_H
#define RECORD_STACKS_RECALL_H

#include "base/map.h"
#include "record/stacks/trace.h"

struct recall {
    struct map by_incarnation;
};

/* Replaces the thread's stack. If memory runs out, the thread is left with none. */
void recall_store(struct recall *recall, const struct capture_thread *thread,
                  const struct trace *trace);
/* Gives the stack and forgets it. False if there is none. */
bool recall_take(struct recall *recall, const struct capture_thread *thread, struct trace *trace);

/* Forgets the threads that were gone by `finished`. */
void recall_sweep(struct recall *recall, uint64_t finished, uint64_t now);
void recall_free(struct recall *recall);

#endif
