#include "analyze/engine/engine.h"

#include "analyze/engine/fault.h"
#include "analyze/engine/origins.h"
#include "analyze/engine/probes.h"

/* Most probes of a capture never fire, so past this much code each waits for its first event. */
enum {
    EAGER_OPS = 100000
};

static bool prepare(struct engine *engine)
{
    const struct d_program *program = engine->program;
    speculations_init(&engine->speculations, &program->options);
    thread_exits_init(&engine->exits, program);
    memory_init(&engine->memory, &program->options, &engine->account);
    engine->clauses =
        arena_array(&engine->arena, program->clause_count + 1, sizeof(*engine->clauses));
    if (!engine->clauses || !engine_probes_open(engine))
        return fault_no_memory(engine);
    return variables_open(engine) && thread_states_open(engine);
}

struct engine *engine_open(const struct engine_setup *setup, struct error *error)
{
    struct engine *engine = calloc(1, sizeof(*engine));
    if (!engine) {
        error_begin_no_memory(error);
        return NULL;
    }
    engine->setup = *setup;
    engine->program = setup->program;
    engine->names = setup->names;
    engine->account.budget = names_budget(setup->names);
    engine->string_size = (size_t)setup->program->options.values[D_OPTION_STRSIZE];
    engine->wall_offset = setup->info ? setup->info->wall_offset : 0;
    if (!prepare(engine)) {
        *error = engine->error;
        engine_close(engine);
        return NULL;
    }
    return engine;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    engine_origins_close(engine);
    engine_probes_close(engine);
    thread_states_close(&engine->threads);
    thread_exits_free(&engine->exits);
    variables_close(&engine->variables);
    memory_free(&engine->memory);
    speculations_free(&engine->speculations);
    map_free(&engine->literals);
    map_free(&engine->kept);
    map_free(&engine->callers);
    buffer_free(&engine->text);
    VECTOR_FREE(&engine->recorded);
    arena_free(&engine->sample.bytes);
    arena_free(&engine->arena);
    account_close(&engine->account);
    free(engine);
}

bool engine_check(const struct engine *engine, struct error *error)
{
    if (engine->has_failed)
        *error = engine->error;
    return !engine->has_failed;
}

bool engine_wants(const struct d_program *program, const struct capture_probe *probe)
{
    for (uint32_t i = 0; i < program->clause_count; i++)
        if (engine_clause_matches(&program->clauses[i], probe))
            return true;
    return engine_is_sample_probe(probe);
}

bool engine_bind(struct engine *engine, const struct capture_probe *probe,
                 struct capture_need *need, struct error *error)
{
    if (engine->op_count > EAGER_OPS) {
        if (need)
            *need =
                engine_wants(engine->program, probe) ? capture_need_all : (struct capture_need){0};
        return engine_check(engine, error);
    }
    const struct compiled_probe *compiled = engine_compiled_probe(engine, probe);
    if (compiled && need)
        *need = compiled->need;
    return engine_check(engine, error);
}

size_t engine_tick_count(const struct engine *engine)
{
    return engine->own_probes.count - OWN_FIRST_TICK;
}

uint64_t engine_tick_period(const struct engine *engine, size_t tick)
{
    return engine->own_probes.items[OWN_FIRST_TICK + tick]->period;
}

const struct capture_probe *engine_own_probe(const struct engine *engine, size_t index)
{
    return index < engine->own_probes.count ? &engine->own_probes.items[index]->probe : NULL;
}

bool engine_enter_round(struct engine *engine, const struct capture_round *round,
                        struct error *error)
{
    engine->segment = round ? round->segment : NULL;
    if (round)
        engine->wall_offset = round->wall_offset;
    if (!engine->segment)
        return true;
    if (engine->segment->serial != engine->threads.serial)
        map_free(&engine->callers);
    if (!thread_states_enter_segment(&engine->threads, engine->segment))
        fault_no_memory(engine);
    return engine_check(engine, error);
}

void engine_set_wall_offset(struct engine *engine, int64_t wall_offset)
{
    engine->wall_offset = wall_offset;
}

void engine_mute(struct engine *engine, bool muted)
{
    engine->is_muted = muted;
}

void engine_note_loss(struct engine *engine, const struct capture_loss *loss)
{
    engine->gap_end = MAX_OF(engine->gap_end, loss->until);
}

/* Between firings, registers hold nothing that will be read again but literals and variables. */
void engine_collect(struct engine *engine)
{
    engine->made_names = false;
    if (!names_collection_is_due(engine->names))
        return;
    for (const struct map_entry *literal = NULL; (literal = map_next(&engine->literals, literal));)
        names_mark(engine->names, literal->key);
    for (const struct map_entry *kept = NULL; (kept = map_next(&engine->kept, kept));)
        names_mark(engine->names, kept->key);
    names_mark(engine->names, engine->tokens.word);
    variables_mark(&engine->variables, engine->names);
    thread_states_mark(&engine->threads, engine->names);
    engine_origins_mark(engine);
    aggregates_mark(engine->setup.aggregates);
    names_sweep(engine->names);
}

static bool end_firing(struct engine *engine)
{
    if (UNLIKELY(engine->made_names))
        engine_collect(engine);
    return !engine->is_stopped;
}

static const struct compiled_probe *find_compiled(struct engine *engine,
                                                  const struct capture_probe *probe)
{
    if (LIKELY(probe->index < engine->compiled_probes.count &&
               engine->compiled_probes.items[probe->index]))
        return engine->compiled_probes.items[probe->index];
    return engine_compiled_probe(engine, probe);
}

bool engine_fire(struct engine *engine, const struct capture_event *event)
{
    if (UNLIKELY(engine->is_stopped))
        return false;
    const struct compiled_probe *compiled = find_compiled(engine, event->probe);
    struct thread_state *thread = engine->threads.by_id.items[event->thread];
    if (UNLIKELY(!thread))
        thread = thread_states_meet(engine, event->thread);
    if (UNLIKELY(!compiled || !thread))
        return false;
    engine->now = (struct firing){event->time, event->cpu, event->values, thread};
    op_run_all(engine, compiled->code);
    if (UNLIKELY(compiled->ends_thread))
        thread_exits_forget(engine, thread->locals->incarnation);
    return end_firing(engine);
}

static bool fire_own(struct engine *engine, size_t index, uint64_t time)
{
    if (engine->is_stopped)
        return false;
    engine->now = (struct firing){.time = time, .thread = &engine->threads.own};
    engine_run_own_probe(engine, index);
    return end_firing(engine);
}

static bool note_alteration(void *context, const struct d_node *node)
{
    const struct d_builtin *builtin = d_node_builtin(node);
    if (!builtin || !(builtin->traits & D_ALTERS_SYSTEM))
        return true;
    note(context, "%s() does nothing: a recording cannot be altered", builtin->name);
    return false;
}

static void note_first_alteration(const struct engine *engine)
{
    struct notes notes = engine->setup.notes ? *engine->setup.notes : (struct notes){0};
    for (uint32_t i = 0; i < engine->program->clause_count; i++) {
        const struct d_clause *clause = &engine->program->clauses[i];
        if ((clause->traits & D_ALTERS_SYSTEM) &&
            !d_node_walk(clause->body, note_alteration, &notes))
            return;
    }
}

bool engine_begin(struct engine *engine, uint64_t time)
{
    note_first_alteration(engine);
    return fire_own(engine, OWN_BEGIN, time);
}

bool engine_fire_tick(struct engine *engine, size_t tick, uint64_t time)
{
    return fire_own(engine, OWN_FIRST_TICK + tick, time);
}

bool engine_end(struct engine *engine, uint64_t time, struct error *error)
{
    engine->is_muted = false;
    engine->is_ending = true;
    engine->is_stopped = engine->has_failed;
    fire_own(engine, OWN_END, time);
    return engine_stop(engine, error);
}

bool engine_stop(struct engine *engine, struct error *error)
{
    engine->is_stopped = true;
    if (!engine_check(engine, error) || !printer_flush(engine->setup.printer, error))
        return false;
    fault_summarize(engine);
    return true;
}

bool engine_has_exited(const struct engine *engine, int *status)
{
    if (status && engine->has_exited)
        *status = engine->exit_status;
    return engine->has_exited;
}

const struct engine_counts *engine_clause_counts(const struct engine *engine, size_t clause)
{
    return &engine->clauses[clause].counts;
}
