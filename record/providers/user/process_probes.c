/*
 * One enabling of a USDT probe may serve all processes (see state.h). D still expects a probe for
 * each process, so these are made on demand, as copies that differ only in the probe's name and id.
 */
#include "record/providers/user/state.h"

struct process_probe {
    struct enabling enabling;
    struct probe probe;
};

static uint64_t key_of(const struct enabling *shared, uint32_t pid)
{
    return (uint64_t)shared->probe->id << 32 | pid;
}

static bool remember(struct user_state *state, const struct enabling *shared,
                     struct enabling *process_probe)
{
    struct map_entry *entry =
        map_insert(&state->process_probes, key_of(shared, (uint32_t)process_probe->probe->key));
    if (entry)
        entry->pointer = process_probe;
    return entry != NULL;
}

static void imitate(struct enabling *process_probe, const struct enabling *shared,
                    const struct probe *probe, bool is_late)
{
    *process_probe = *shared;
    process_probe->probe = probe;
    process_probe->find_process_probe = NULL;
    process_probe->is_late = is_late;
}

/* The caller holds the lock. */
static const struct enabling *find_or_create(const struct enabling *shared, uint32_t pid,
                                             bool is_late)
{
    struct user_state *state = shared->process_probes;
    const struct map_entry *entry = map_find(&state->process_probes, key_of(shared, pid));
    if (!entry && !user_has_room(state))
        entry = map_find(&state->process_probes, key_of(shared, pid = 0));
    if (entry)
        return entry->pointer;
    struct arena *arena = &state->process_probes_arena;
    struct process_probe *process_probe = ARENA_NEW(arena, struct process_probe);
    if (!process_probe ||
        !user_name_probe(state, shared->probe->data, pid, arena, &process_probe->probe))
        return NULL;
    process_probe->probe.owner = shared->probe->owner;
    process_probe->probe.id += USER_FIRST_ID;
    imitate(&process_probe->enabling, shared, &process_probe->probe, is_late);
    return remember(state, shared, &process_probe->enabling) ? &process_probe->enabling : NULL;
}

static const struct enabling *find_process_probe(const struct enabling *shared, uint32_t pid)
{
    struct user_state *state = shared->process_probes;
    pthread_mutex_lock(&state->process_probes_lock);
    const struct enabling *process_probe = find_or_create(shared, pid, false);
    pthread_mutex_unlock(&state->process_probes_lock);
    return process_probe;
}

bool process_probes_share(struct user_state *state, struct enabling *enabling)
{
    /*
     * The cast is safe: this provider owns the spot, and only the probe's pointer to it is const.
     */
    struct spot *spot = (struct spot *)enabling->probe->data;
    if (!spot->shared)
        spot->shared = enabling;
    if (spot->shared == enabling) {
        enabling->find_process_probe = find_process_probe;
        enabling->process_probes = state;
    } else {
        imitate(enabling, spot->shared, enabling->probe, true);
    }
    pthread_mutex_lock(&state->process_probes_lock);
    bool ok = remember(state, spot->shared, enabling);
    pthread_mutex_unlock(&state->process_probes_lock);
    return ok;
}

bool process_probes_announce(struct user_state *state, const struct enabling *shared, uint32_t pid)
{
    pthread_mutex_lock(&state->process_probes_lock);
    size_t known = state->process_probes.count;
    const struct enabling *process_probe = find_or_create(shared, pid, true);
    bool is_new = state->process_probes.count > known;
    pthread_mutex_unlock(&state->process_probes_lock);
    return process_probe && (!is_new || VECTOR_PUSH(&state->news.process_probes, process_probe));
}
