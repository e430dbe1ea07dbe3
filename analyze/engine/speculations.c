#include "analyze/engine/speculations.h"

#include "base/units.h"

/* specsize measures DTrace's binary records, and their text is larger. */
#define LEAST_HELD_LIMIT (16 * MIB)
#define MOST_SPECULATIONS MIB

void speculations_init(struct speculations *speculations, const struct d_options *options)
{
    *speculations = (struct speculations){
        .most = MIN_OF((uint64_t)options->values[D_OPTION_NSPEC], MOST_SPECULATIONS),
        .most_bytes = MAX_OF((uint64_t)options->values[D_OPTION_SPECSIZE], LEAST_HELD_LIMIT),
    };
}

void speculations_free(struct speculations *speculations)
{
    VECTOR_EACH(speculation, &speculations->all)
        buffer_free(&speculation->held);
    VECTOR_FREE(&speculations->all);
}

bool speculations_start(struct speculations *speculations, uint64_t *id)
{
    size_t at = speculations->lowest_free;
    while (at < speculations->all.count && speculations->all.items[at].is_active)
        at++;
    speculations->lowest_free = at;
    if (at == speculations->most) {
        speculations->refused++;
        *id = 0;
        return true;
    }
    if (at == speculations->all.count && !VECTOR_PUSH(&speculations->all, (struct speculation){0}))
        return false;
    speculations->all.items[at].is_active = true;
    *id = at + 1;
    return true;
}

struct buffer *speculations_held(struct speculations *speculations, uint64_t id)
{
    if (id == 0 || id > speculations->all.count || !speculations->all.items[id - 1].is_active)
        return NULL;
    return &speculations->all.items[id - 1].held;
}

void speculations_end(struct speculations *speculations, uint64_t id)
{
    struct speculation *speculation = &speculations->all.items[id - 1];
    speculation->is_active = false;
    buffer_free(&speculation->held);
    speculations->lowest_free = MIN_OF(speculations->lowest_free, id - 1);
}
