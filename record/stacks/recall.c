#include "record/stacks/recall.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/vector.h"

struct kept_trace {
    uint32_t pid, tid;
    uint64_t gone_at; /* when the thread was first found missing, or 0 */
    uint32_t depth, interpreted_count;
    enum capture_stack_end end, interpreted_end;
    size_t text_size;
    struct trace_frame frames[]; /* then the interpreted frames, and then their text */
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
    size_t interpreted_size = trace->interpreted_count * sizeof *trace->interpreted;
    struct kept_trace *kept = malloc(sizeof *kept + size + interpreted_size + trace->text.size);
    struct map_entry *entry =
        kept ? map_insert(&recall->by_incarnation, thread->incarnation) : NULL;
    if (!entry) {
        free(kept);
        return;
    }
    *kept = (struct kept_trace){thread->pid,
                                thread->tid,
                                0,
                                trace->depth,
                                trace->interpreted_count,
                                trace->end,
                                trace->interpreted_end,
                                trace->text.size};
    char *text =
        mempcpy(mempcpy(kept->frames, trace->frames, size), trace->interpreted, interpreted_size);
    if (trace->text.size > 0)
        memcpy(text, trace->text.data, trace->text.size);
    entry->pointer = kept;
}

bool recall_take(struct recall *recall, const struct capture_thread *thread, struct trace *trace)
{
    const struct map_entry *entry = map_find(&recall->by_incarnation, thread->incarnation);
    if (!entry)
        return false;
    const struct kept_trace *kept = entry->pointer;
    const struct trace_interpreted_frame *interpreted = (const void *)(kept->frames + kept->depth);
    trace_clear(trace);
    trace->depth = kept->depth;
    trace->end = kept->end;
    memcpy(trace->frames, kept->frames, kept->depth * sizeof *trace->frames);
    trace->interpreted_count = kept->interpreted_count;
    trace->interpreted_end = kept->interpreted_end;
    memcpy(trace->interpreted, interpreted, kept->interpreted_count * sizeof *interpreted);
    buffer_add(&trace->text, interpreted + kept->interpreted_count, kept->text_size);
    forget(recall, thread->incarnation);
    return !trace->text.failed;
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
