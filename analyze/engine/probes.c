#include "analyze/engine/probes.h"

#include "analyze/engine/code/compile.h"
#include "analyze/engine/fault.h"
#include "base/interner.h"

static const struct capture_argument error_arguments[ERROR_ARGUMENT_COUNT] = {
    {"uint64_t", 0}, {"uint32_t", 1}, {"uint32_t", 2},
    {"uint32_t", 3}, {"uint32_t", 4}, {"uint64_t", 5},
};

bool engine_is_sample_probe(const struct capture_probe *probe)
{
    return capture_probe_is(probe, PROBE_IS_MEMORY_SAMPLE);
}

struct slice_probe engine_slice_probe(const struct capture_probe *probe)
{
    return (struct slice_probe){
        probe->id,   probe->provider,         probe->module,        probe->function,
        probe->name, .filter = probe->filter, .marks = probe->marks};
}

bool engine_clause_matches(const struct d_clause *clause, const struct capture_probe *probe)
{
    struct slice_probe names = engine_slice_probe(probe);
    return slice_clause_matches(clause, &names);
}

static struct capture_probe own_probe(const char *provider, const char *name, uint32_t id)
{
    return (struct capture_probe){
        .index = UINT32_MAX,
        .id = id,
        .provider = provider,
        .module = "",
        .function = "",
        .name = name,
        .filter = "",
        .marks = "",
        .flags = capture_probe_flags(provider, name) | PROBE_IS_ANALYZERS,
    };
}

static bool add_own(struct engine *engine, struct capture_probe probe, uint64_t period)
{
    struct own_probe *own = ARENA_NEW(&engine->arena, struct own_probe);
    if (!own)
        return false;
    *own = (struct own_probe){probe, {.probe = &own->probe}, period};
    return VECTOR_PUSH(&engine->own_probes, own);
}

static bool add_tick_if_new(struct engine *engine, const struct d_description *description,
                            struct interner *seen)
{
    const char *name = description->name;
    uint32_t first_id = MAX_OF(engine->setup.first_tick_id, OWN_ERROR + 2);
    struct capture_probe probe =
        own_probe("profile", name, first_id + (uint32_t)seen->entries.count);
    uint64_t period = slice_tick_period(description);
    if (period == 0 || interner_find(seen, name, strlen(name)) != INTERNER_NONE)
        return true;
    return interner_add(seen, name, strlen(name)) != INTERNER_NONE &&
           add_own(engine, probe, period);
}

static bool add_ticks(struct engine *engine)
{
    struct interner seen = {0};
    bool ok = true;
    for (uint32_t i = 0; i < engine->program->clause_count; i++) {
        const struct d_clause *clause = &engine->program->clauses[i];
        for (uint32_t j = 0; ok && j < clause->description_count; j++)
            ok = add_tick_if_new(engine, &clause->descriptions[j], &seen);
    }
    interner_free(&seen);
    return ok;
}

bool engine_probes_open(struct engine *engine)
{
    struct capture_probe error = own_probe("dtrace", "ERROR", OWN_ERROR + 1);
    const struct slice_probe *unfinished = &slice_unfinished_probe;
    engine->has_unfinished = slice_has_unfinished(engine->program);
    error.arguments = error_arguments;
    error.argument_count = ERROR_ARGUMENT_COUNT;
    return add_own(engine, own_probe("dtrace", "BEGIN", OWN_BEGIN + 1), 0) &&
           add_own(engine, own_probe("dtrace", "END", OWN_END + 1), 0) &&
           add_own(engine, error, 0) &&
           add_own(engine, own_probe(unfinished->provider, unfinished->name, unfinished->id), 0) &&
           add_ticks(engine);
}

void engine_probes_close(struct engine *engine)
{
    VECTOR_FREE(&engine->own_probes);
    VECTOR_FREE(&engine->compiled_probes);
}

const struct compiled_probe *engine_compiled_probe(struct engine *engine,
                                                   const struct capture_probe *probe)
{
    while (engine->compiled_probes.count <= probe->index) {
        if (!VECTOR_PUSH(&engine->compiled_probes, NULL)) {
            fault_no_memory(engine);
            return NULL;
        }
    }
    if (engine->compiled_probes.items[probe->index])
        return engine->compiled_probes.items[probe->index];

    struct compiled_probe *compiled = ARENA_NEW(&engine->arena, struct compiled_probe);
    if (!compiled) {
        fault_no_memory(engine);
        return NULL;
    }
    compiled->probe = probe;
    if (!compile_probe(engine, compiled))
        return NULL;
    /* Where no clause reads the thread, the events do not say which one it was. */
    compiled->ends_thread = compiled->need.thread && thread_exits_at(engine, probe);
    return engine->compiled_probes.items[probe->index] = compiled;
}

void engine_run_own_probe(struct engine *engine, size_t index)
{
    struct compiled_probe *compiled = &engine->own_probes.items[index]->compiled;
    if (compiled->code || compile_probe(engine, compiled))
        op_run_all(engine, compiled->code);
}
