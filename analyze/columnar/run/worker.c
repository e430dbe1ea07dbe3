#include "analyze/columnar/run/worker.h"

#include "analyze/aggregate/table.h"
#include "analyze/engine/share.h"

enum {
    SPARE_REGISTERS = 2,          /* for a value and an increment, at the least */
    HEAVY_STATE_SIZE = 4 << 20,   /* bytes of rows that a worker may hold beside the engine's */
    HEAVY_STATES_SIZE = 16 << 20, /* and all of them together */
};

static bool copy_literals(struct worker *worker)
{
    for (uint64_t word = NAMES_EMPTY_STACK + 1; word <= worker->plan->last_literal; word++) {
        if (names_copy(worker->lookups.names, worker->plan->literals, word) != word)
            return false;
    }
    return true;
}

static bool open_evaluation(struct worker *worker, struct evaluation *evaluation)
{
    const struct columnar_plan *plan = worker->plan;
    size_t register_count = (size_t)plan->most_steps + plan->most_keys + SPARE_REGISTERS;

    evaluation->worker = worker;
    evaluation->vectors = calloc(plan->most_steps + 1, sizeof(*evaluation->vectors));
    evaluation->stamps = calloc(plan->most_steps + 1, sizeof(*evaluation->stamps));
    evaluation->registers = aligned_alloc(64, register_count * VECTOR_SIZE * sizeof(uint64_t));
    return evaluation->vectors && evaluation->stamps && evaluation->registers;
}

static void close_evaluation(struct evaluation *evaluation)
{
    free(evaluation->vectors);
    free(evaluation->stamps);
    free(evaluation->registers);
}

static bool allocate(struct worker *worker)
{
    const struct columnar_plan *plan = worker->plan;

    worker->globals = calloc(plan->program->variable_counts[D_GLOBAL] + 1, sizeof(uint64_t));
    worker->key_columns = calloc(plan->most_keys + 1, sizeof(*worker->key_columns));
    worker->key = calloc(plan->most_keys + 1, sizeof(*worker->key));
    worker->values = calloc(plan->most_operands + 1, sizeof(*worker->values));
    return worker->values && worker->globals && worker->key_columns && worker->key &&
           open_evaluation(worker, &worker->of_events) &&
           open_evaluation(worker, &worker->of_roster);
}

static bool open_subroutines(struct worker *worker, struct error *error)
{
    struct engine_setup setup = {.program = worker->plan->program,
                                 .names = worker->lookups.names,
                                 .aggregates = worker->aggregates};

    worker->lookups.calls = worker->plan->calls.items;
    return worker->plan->calls.count == 0 || (worker->lookups.engine = engine_open(&setup, error));
}

struct worker *worker_open(const struct columnar_setup *setup, const struct kernels *kernels,
                           struct print_sink sink, struct error *error)
{
    const struct columnar_plan *plan = setup->plan;
    struct worker *worker = calloc(1, sizeof(*worker));

    if (!worker) {
        error_begin_no_memory(error);
        return NULL;
    }
    worker->plan = plan;
    worker->kernels = kernels;
    worker->heavy_size = MIN_OF(HEAVY_STATES_SIZE / setup->thread_count, (size_t)HEAVY_STATE_SIZE);
    worker->lookups.string_size = (size_t)plan->program->options.values[D_OPTION_STRSIZE];
    if ((worker->lookups.names = names_open(error)))
        names_use_budget(worker->lookups.names, names_budget(setup->names));
    if (worker->lookups.names &&
        (worker->aggregates = aggregates_open(plan->program, worker->lookups.names, error)) &&
        (worker->printer = printer_fork(setup->printer, worker->lookups.names, sink, error)) &&
        (worker->decoder = capture_decoder_open(error)) &&
        ((copy_literals(worker) && allocate(worker)) || error_no_memory(error)) &&
        open_subroutines(worker, error)) {
        names_work_for(worker->lookups.names, setup->names);
        return worker;
    }
    worker_close(worker);
    return NULL;
}

void worker_retire(struct worker *worker)
{
    capture_decoder_close(worker->decoder);
    worker->decoder = NULL;
    VECTOR_FREE(&worker->frames);
    VECTOR_FREE(&worker->places);
    VECTOR_FREE(&worker->columns);
    VECTOR_FREE(&worker->locals);
    VECTOR_FREE(&worker->turn_plans);
    VECTOR_FREE(&worker->tallies);
    VECTOR_FREE(&worker->sightings);
    arena_free(&worker->arena);
    turns_free(&worker->turns);
}

void worker_close(struct worker *worker)
{
    if (!worker)
        return;
    worker_retire(worker);
    engine_close(worker->lookups.engine);
    printer_close(worker->printer);
    aggregates_close(worker->aggregates);
    names_close(worker->lookups.names);
    free(worker->lookups.memos);
    free(worker->values);
    free(worker->globals);
    close_evaluation(&worker->of_events);
    close_evaluation(&worker->of_roster);
    free(worker->key_columns);
    free(worker->key);
    free(worker);
}

bool worker_read_globals(struct worker *worker, const struct columnar_setup *setup)
{
    const struct d_program *program = worker->plan->program;

    for (uint32_t i = 0; i < program->variable_counts[D_GLOBAL]; i++) {
        const struct d_variable *variable = program->variables[D_GLOBAL][i];
        if (!worker->plan->reads_global[i])
            continue;
        uint64_t word = engine_global(setup->engine, variable);
        if (word != 0 && aggregate_key_is_name(variable->type) &&
            (word = names_copy(worker->lookups.names, setup->names, word)) == NAMES_FAILED)
            return false;
        worker->globals[i] = word;
    }
    return true;
}

bool worker_hand_in(struct worker *worker, const struct columnar_setup *setup, struct error *error)
{
    return aggregates_merge(setup->aggregates, worker->aggregates, error);
}

bool worker_is_heavy(const struct worker *worker)
{
    return aggregates_size(worker->aggregates) > worker->heavy_size;
}

void worker_collect(struct worker *worker)
{
    struct names *names = worker->lookups.names;

    if (!names_collection_is_due(names))
        return;
    for (uint64_t word = 1; word <= worker->plan->last_literal; word++)
        names_mark(names, word);
    aggregates_mark(worker->aggregates);
    names_sweep(names);
}
