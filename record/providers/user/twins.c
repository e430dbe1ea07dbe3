/* A shared enabling's twins: the same in all but the process that their probe is named for. */
#include "record/providers/user/state.h"

struct twin {
    struct enabling enabling;
    struct probe probe;
};

static uint64_t key_of(const struct enabling *shared, uint32_t pid)
{
    return (uint64_t)shared->probe->id << 32 | pid;
}

static bool remember(struct user_state *state, const struct enabling *shared, struct enabling *twin)
{
    struct map_entry *entry = map_insert(&state->twins, key_of(shared, (uint32_t)twin->probe->key));
    if (entry)
        entry->pointer = twin;
    return entry != NULL;
}

static void imitate(struct enabling *twin, const struct enabling *shared, const struct probe *probe)
{
    *twin = *shared;
    twin->probe = probe;
    twin->find_twin = NULL;
}

static const struct enabling *find_twin(const struct enabling *shared, uint32_t pid)
{
    struct user_state *state = shared->twins;
    const struct map_entry *entry = map_find(&state->twins, key_of(shared, pid));
    if (!entry && !user_has_room(state))
        entry = map_find(&state->twins, key_of(shared, pid = 0));
    if (entry)
        return entry->pointer;
    struct twin *twin = ARENA_NEW(state->context->arena, struct twin);
    if (!twin || !user_name_probe(state, shared->probe->data, pid, &twin->probe))
        return NULL;
    twin->probe.owner = shared->probe->owner;
    twin->probe.id += USER_FIRST_ID;
    imitate(&twin->enabling, shared, &twin->probe);
    return remember(state, shared, &twin->enabling) ? &twin->enabling : NULL;
}

bool twins_share(struct user_state *state, struct enabling *enabling)
{
    /* The spots are the provider's own; only the probe's view of them is constant. */
    struct spot *spot = (struct spot *)enabling->probe->data;
    if (!spot->shared)
        spot->shared = enabling;
    if (spot->shared == enabling) {
        enabling->find_twin = find_twin;
        enabling->twins = state;
    } else {
        imitate(enabling, spot->shared, enabling->probe);
    }
    return remember(state, spot->shared, enabling);
}

bool twins_announce(struct user_state *state, const struct enabling *shared, uint32_t pid)
{
    size_t known = state->twins.count;
    const struct enabling *twin = find_twin(shared, pid);
    return twin && (state->twins.count == known || VECTOR_PUSH(&state->news.twins, twin));
}
