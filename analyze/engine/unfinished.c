#include "analyze/engine/unfinished.h"

#include "analyze/engine/fault.h"
#include "analyze/engine/probes.h"

bool unfinished_note_event(struct engine *engine, struct thread_locals *locals,
                           const struct capture_segment *segment, uint32_t id, bool ends_thread)
{
    locals->has_exited |= ends_thread;
    if (locals->last && locals->last->id == id && locals->last_serial == segment->serial)
        return true;
    if (!locals->last && !(locals->last = thread_state_for_locals(&engine->threads, locals)))
        return fault_no_memory(engine);
    locals->last->id = id;
    locals->last_serial = segment->serial;
    return thread_state_describe(engine, locals->last, &segment->threads[id]);
}

static int compare_threads(const void *left, const void *right)
{
    const struct thread_state *const *a = left, *const *b = right;
    static const enum thread_fact order[] = {THREAD_PID, THREAD_TID, THREAD_START_TIME};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if ((*a)->facts[order[i]] != (*b)->facts[order[i]])
            return COMPARE((*a)->facts[order[i]], (*b)->facts[order[i]]);
    return COMPARE((*a)->locals->incarnation, (*b)->locals->incarnation);
}

/* As END does, it fires after exit() too. */
void engine_fire_unfinished(struct engine *engine, uint64_t time)
{
    struct threads *threads = &engine->threads;
    VECTOR(struct thread_state *) left = {0};
    for (const struct map_entry *entry = NULL; (entry = map_next(&threads->locals, entry));) {
        const struct thread_locals *locals = entry->pointer;
        if (locals->last && !locals->has_exited && !thread_locals_are_empty(threads, locals) &&
            !VECTOR_PUSH(&left, locals->last))
            fault_no_memory(engine);
    }
    VECTOR_SORT(&left, compare_threads);
    bool was_stopped = engine->is_stopped;
    for (size_t i = 0; i < left.count && !engine->has_failed; i++) {
        engine->is_stopped = false;
        engine->now = (struct firing){.time = time, .thread = left.items[i]};
        engine_run_own_probe(engine, OWN_UNFINISHED);
        was_stopped |= engine->is_stopped;
    }
    engine->is_stopped = was_stopped;
    VECTOR_FREE(&left);
}
