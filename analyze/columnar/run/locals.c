/* Runs the transitions of self-> variables for one round, on a copy of the engine's. */
#include "analyze/columnar/run/worker.h"

#include "analyze/aggregate/table.h"
#include "analyze/engine/share.h"
#include "analyze/engine/storage/exits.h"

/* Without a load, one goes to a spare word. */
static struct exchange exchange_of(struct worker *worker, const struct frame *frame)
{
    const struct transition *transition = &frame->plan->transition;
    size_t loads = transition->loads.count, stores = transition->stores.count;

    if (stores == 0 || loads + stores > 2 || transition->computations.count > 0)
        return (struct exchange){.is_whole = false};

    const struct variable_move *load = loads ? transition->loads.items : NULL;
    const struct variable_move *store = transition->stores.items;
    return (struct exchange){
        .is_whole = !load || load->place != store->place,
        .loaded_variable = load ? load->variable : 0,
        .stored_variable = store->variable,
        .loaded = load ? frame->places[load->place].words : &worker->spare_word,
        .stored = frame->places[store->place].words,
        .loaded_mask = load ? SIZE_MAX : 0,
        .stored_mask = frame->places[store->place].mask,
        .also_stored = stores > 1 ? &frame->places[store[1].place] : NULL,
        .also_variable = store[stores - 1].variable,
    };
}

static void compute(struct worker *worker, const struct frame *frame,
                    const struct computation *computation, size_t event)
{
    const struct step *step = &frame->plan->steps[computation->step];
    uint64_t *out = &frame->places[computation->place].single;
    const uint64_t *operands[STEP_OPERANDS];

    for (size_t i = 0; i < STEP_OPERANDS; i++) {
        const struct place *place = &frame->places[computation->operands[i]];
        operands[i] = place->words + (event & place->mask);
    }
    if (step->kind < STEP_FIRST_LOOKUP)
        kernels_portable.run[step->kind](out, operands[0], operands[1], operands[2], 1);
    else
        lookups_run(&worker->lookups, step, out, operands, 1);
}

static void run_transition(struct worker *worker, const struct frame *frame, size_t event,
                           uint64_t *variables)
{
    const struct transition *transition = &frame->plan->transition;
    const struct place *places = frame->places;

    VECTOR_EACH(load, &transition->loads)
        places[load->place].words[event] = variables[load->variable];
    VECTOR_EACH(computation, &transition->computations)
        compute(worker, frame, computation, event);
    VECTOR_EACH(store, &transition->stores)
        variables[store->variable] = places[store->place].words[event & places[store->place].mask];
}

static inline uint64_t *variables_of(const struct worker *worker, const struct frame *frame,
                                     uint32_t event)
{
    size_t width = worker->plan->program->variable_counts[D_THREAD];

    return worker->locals.items + turns_thread(&worker->turns, frame, event) * width;
}

static inline void advance(struct worker *worker, struct frame *frame)
{
    const struct exchange *exchange = &frame->exchange;
    uint32_t event = frame->next;
    uint64_t *variables =
        frame->thread_mask ? variables_of(worker, frame, event) : frame->variables;

    if (UNLIKELY(!exchange->is_whole)) {
        run_transition(worker, frame, event, variables);
    } else {
        uint64_t old = variables[exchange->loaded_variable];
        uint64_t *loaded = &exchange->loaded[event & exchange->loaded_mask];
        variables[exchange->stored_variable] = exchange->stored[event & exchange->stored_mask];
        *loaded = old;
        if (exchange->also_stored)
            variables[exchange->also_variable] =
                exchange->also_stored->words[event & exchange->also_stored->mask];
    }
    frame->next = event + 1;
}

/*
 * Each frame is found a turn early. A processor that may not let a load pass a store whose address
 * is unknown, as is common in a cloud, would otherwise start no turn before the last has ended.
 */
static void advance_run(struct worker *worker, struct turn_run run)
{
    struct frame *frames = worker->frames.items, *frame = NULL;

    for (; run.next < run.end; run.next++) {
        struct frame *following = &frames[*run.next];
        if (frame)
            advance(worker, frame);
        frame = following;
    }
    if (frame)
        advance(worker, frame);
}

void locals_advance(struct worker *worker)
{
    VECTOR_EACH(frame, &worker->frames) {
        frame->exchange = exchange_of(worker, frame);
        frame->variables = frame->threads ? variables_of(worker, frame, 0) : NULL;
    }
    turns_rewind(worker);
    VECTOR_EACH(run, &worker->turns.runs)
        advance_run(worker, *run);
}

/* Carries one thread's variables from one table of names to another. */
static bool translate(const struct d_program *program, uint64_t *variables, struct names *to,
                      const struct names *from)
{
    for (uint32_t i = 0; i < program->variable_counts[D_THREAD]; i++) {
        if (variables[i] == 0 || !aggregate_key_is_name(program->variables[D_THREAD][i]->type))
            continue;
        variables[i] = names_copy(to, from, variables[i]);
        if (variables[i] == NAMES_FAILED)
            return false;
    }
    return true;
}

bool locals_load(struct worker *worker, const struct columnar_setup *setup, bool *is_fit)
{
    const struct d_program *program = worker->plan->program;
    size_t width = program->variable_counts[D_THREAD];

    if (!VECTOR_RESERVE(&worker->locals, worker->turns.threads.count * width))
        return false;
    *is_fit = true;
    for (size_t i = 0; i < worker->turns.threads.count && *is_fit; i++) {
        uint64_t *variables = worker->locals.items + i * width;
        *is_fit = engine_load_thread(setup->engine, worker->turns.threads.items[i].incarnation,
                                     variables);
        if (*is_fit && !translate(program, variables, worker->lookups.names, setup->names))
            return false;
    }
    return true;
}

static void forget_exited(const struct worker *worker, struct engine *engine)
{
    const struct turns *turns = &worker->turns;

    VECTOR_EACH(frame, &worker->frames) {
        if (!frame->threads || !thread_exits_at(engine, frame->probe))
            continue;
        for (uint32_t i = 0; i < frame->count; i++)
            thread_exits_forget(engine,
                                turns->threads.items[turns_thread(turns, frame, i)].incarnation);
    }
}

bool locals_store(struct worker *worker, const struct columnar_setup *setup,
                  const struct capture_round *round)
{
    const struct d_program *program = worker->plan->program;

    for (size_t i = 0; i < worker->turns.threads.count; i++) {
        uint64_t *variables = worker->locals.items + i * program->variable_counts[D_THREAD];
        const struct round_thread *thread = &worker->turns.threads.items[i];
        struct engine_thread last = {round->segment, thread->id, thread->has_exited};
        if (!translate(program, variables, setup->names, worker->lookups.names) ||
            !engine_store_thread(setup->engine, last, variables, round->watermark))
            return false;
    }
    forget_exited(worker, setup->engine);
    engine_collect(setup->engine);
    return true;
}
