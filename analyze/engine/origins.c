/*
 * Compiled code points into the engine, so an origin's state is moved there for a visit. Meanwhile
 * the origin holds what the engine had.
 */
#include "analyze/engine/origins.h"

#include "analyze/engine/fault.h"
#include "analyze/names/table.h"
#include "base/hash.h"

struct engine_origin {
    const struct capture_info *info;
    const struct capture_segment *segment;
    int64_t wall_offset;
    uint64_t clock_shift, gap_end;
    __typeof__(((struct engine *)0)->compiled_probes) compiled_probes;
    struct threads threads;
    struct map callers;
    struct translations translations;
    uint64_t generation; /* of the names, when the translations were put here */
};

#define EXCHANGE(one, other)        \
    do {                            \
        __typeof__(one) held = one; \
        (one) = other;              \
        (other) = held;             \
    } while (0)

static void exchange(struct engine *engine, struct engine_origin *origin)
{
    EXCHANGE(engine->setup.info, origin->info);
    EXCHANGE(engine->segment, origin->segment);
    EXCHANGE(engine->wall_offset, origin->wall_offset);
    EXCHANGE(engine->clock_shift, origin->clock_shift);
    EXCHANGE(engine->gap_end, origin->gap_end);
    EXCHANGE(engine->compiled_probes, origin->compiled_probes);
    EXCHANGE(engine->threads, origin->threads);
    EXCHANGE(engine->callers, origin->callers);
    EXCHANGE(engine->names->translations, origin->translations);
    if (origin->generation != engine->names->generation)
        names_forget_segment(engine->names);
    origin->generation = engine->names->generation;
}

void engine_visit(struct engine *engine, struct engine_origin *origin)
{
    if (engine->visited == origin)
        return;
    if (engine->visited)
        exchange(engine, engine->visited);
    if (origin)
        exchange(engine, origin);
    engine->visited = origin;
}

struct engine_origin *engine_add_origin(struct engine *engine, const struct capture_info *info,
                                        uint64_t clock_shift, struct error *error)
{
    struct engine_origin *origin = ARENA_NEW(&engine->arena, struct engine_origin);
    if (!origin || !VECTOR_PUSH(&engine->origins, origin)) {
        error_begin_no_memory(error);
        return NULL;
    }
    origin->info = info;
    origin->wall_offset = info->wall_offset;
    origin->clock_shift = clock_shift;
    origin->threads.salt = hash_integer(engine->origins.count);
    engine_visit(engine, origin);
    thread_states_open(engine);
    engine_visit(engine, NULL);
    return engine_check(engine, error) ? origin : NULL;
}

void engine_origins_mark(const struct engine *engine)
{
    VECTOR_EACH(origin, &engine->origins)
        thread_states_mark(&(*origin)->threads, engine->names);
}

void engine_origins_close(struct engine *engine)
{
    VECTOR_EACH(origin, &engine->origins) {
        VECTOR_FREE(&(*origin)->compiled_probes);
        thread_states_close(&(*origin)->threads);
        map_free(&(*origin)->callers);
        VECTOR_FREE(&(*origin)->translations.blobs);
        VECTOR_FREE(&(*origin)->translations.stacks);
        free((*origin)->translations.memos);
    }
    VECTOR_FREE(&engine->origins);
}
