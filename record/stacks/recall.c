#include "record/stacks/recall.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/vector.h"

struct kept_trace {
    uint32_t pid, tid;
    uint64_t gone_at; /* when the thread was first found missing, or 0 */
    uint32_t depth;
    enum capture_stack_end end;
    struct trace_frame frames[];
};

static void forget(struct recall *recall, uint64_t incarnation)
{
    const struct map_entry *entry = map_find(&recall->by_incarnation, incarnation);
    if (!entry)
        return;
    free(entry->pointer);
    map_remove(&recall->by_incarnation, incarnation);
}

void recall_store(struct recall *recall, const struct capture_thread *thread,
                  const struct trace *trace)
{
    forget(recall, thread->incarnation);
    size_t size = trace->depth * sizeof *trace->frames;
    struct kept_trace *kept = malloc(sizeof *kept + size);
    struct map_entry *entry =
        kept ? map_insert(&recall->by_incarnation, thread->incarnation) : NULL;
    if (!entry) {
        free(kept);
        return;
    }
    *kept = (struct kept_trace){thread->pid, thread->tid, 0, trace->depth, trace->end};
    memcpy(kept->frames, trace->frames, size);
    entry->pointer = kept;
}

bool recall_take(struct recall *recall, const struct capture_thread *thread, struct trace *trace)
{
    const struct map_entry *entry = map_find(&recall->by_incarnation, thread->incarnation);
    if (!entry)
        return false;
    const struct kept_trace *kept = entry->pointer;
    trace->depth = kept->depth;
    trace->end = kept->end;
    memcpy(trace->frames, kept->frames, kept->depth * sizeof *trace->frames);
    forget(recall, thread->incarnation);
    return true;
}

void recall_sweep(struct recall *recall, uint64_t finished, uint64_t now)
{
    VECTOR(uint64_t) dead = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&recall->by_incarnation, entry));) {
        struct kept_trace *kept = entry->pointer;
        if (kept->gone_at == 0 && tgkill((pid_t)kept->pid, (pid_t)kept->tid, 0) != 0 &&
            errno == ESRCH)
            kept->gone_at = now;
        if (kept->gone_at != 0 && kept->gone_at <= finished && !VECTOR_PUSH(&dead, entry->key))
            break;
    }
    VECTOR_EACH(incarnation, &dead)
        forget(recall, *incarnation);
    VECTOR_FREE(&dead);
}

void recall_free(struct recall *recall)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&recall->by_incarnation, entry));)
        free(entry->pointer);
    map_free(&recall->by_incarnation);
}
