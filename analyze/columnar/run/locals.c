/* Runs the transitions of self-> variables for one round, on a copy of the engine's. */
#include "analyze/columnar/run/worker.h"

#include "analyze/aggregate/table.h"
#include "analyze/engine/share.h"
#include "analyze/engine/storage/exits.h"

static bool is_always(const struct place *place, uint64_t word)
{
    return place->is_constant && place->single == word;
}

bool locals_bind(struct worker *worker, struct frame *frame)
{
    const struct transition *transition = &frame->plan->transition;
    const struct place *places = frame->places;

    frame->exchanges = frame->exchanges_end =
        arena_array(&worker->arena, transition->exchanges.count + 1, sizeof(*frame->exchanges));
    if (!frame->exchanges)
        return false;
    VECTOR_EACH(exchange, &transition->exchanges) {
        bool is_loaded = exchange->loaded != NO_PLACE;
        if (is_loaded || !is_always(&places[exchange->kept], UINT64_MAX) ||
            !is_always(&places[exchange->added], 0))
            *frame->exchanges_end++ = (struct bound_exchange){
                exchange->variable,
                is_loaded ? places[exchange->loaded].words : &worker->spare_word,
                is_loaded ? SIZE_MAX : 0, place_operand(&places[exchange->kept]),
                place_operand(&places[exchange->added])};
    }
    return true;
}

static void compute(struct worker *worker, const struct frame *frame,
                    const struct computation *computation, size_t event)
{
    const struct step *step = &frame->plan->steps[computation->step];
    uint64_t *out = &frame->places[computation->place].single;
    struct kernel_operand operands[STEP_OPERANDS];

    for (size_t i = 0; i < STEP_OPERANDS; i++) {
        const struct place *place = &frame->places[computation->operands[i]];
        operands[i] = (struct kernel_operand){place->words + (event & place->mask), 0};
    }
    if (step->kind < STEP_FIRST_LOOKUP)
        kernels_portable.run[step->kind](out, operands, 1);
    else
        lookups_run(&worker->lookups, step, out, operands, 1);
}

static void run_transition(struct worker *worker, const struct frame *frame, size_t event,
                           uint64_t *variables)
{
    const struct bound_exchange *exchange;

    for (exchange = frame->exchanges; exchange < frame->exchanges_end; exchange++)
        exchange->loaded[event & exchange->loaded_mask] = variables[exchange->variable];
    VECTOR_EACH(computation, &frame->plan->transition.computations)
        compute(worker, frame, computation, event);
    for (exchange = frame->exchanges; exchange < frame->exchanges_end; exchange++)
        variables[exchange->variable] =
            (variables[exchange->variable] & operand_at(exchange->kept, event)) +
            operand_at(exchange->added, event);
}

/* A frame with no exchange to lead with gets one that changes nothing. */
static struct turn_plan plan_turn(struct worker *worker, const struct frame *frame)
{
    static const uint64_t nothing = 0;
    const struct bound_exchange *first = frame->exchanges, *end = frame->exchanges_end;
    bool is_loose = frame->plan->transition.has_loose_exchanges;

    if (first == end || !is_loose || first->kept.mask != 0)
        return (struct turn_plan){.loaded = &worker->spare_word,
                                  .added = &nothing,
                                  .kept = UINT64_MAX,
                                  .has_rest = first != end,
                                  .is_loose = is_loose,
                                  .rest = first,
                                  .end = end,
                                  .frame = frame};
    return (struct turn_plan){.loaded = first->loaded,
                              .added = first->added.words,
                              .kept = first->kept.words[0],
                              .variable = (uint32_t)first->variable,
                              .loaded_mask = (uint32_t)first->loaded_mask,
                              .added_mask = (uint32_t)first->added.mask,
                              .has_rest = first + 1 != end,
                              .is_loose = true,
                              .rest = first + 1,
                              .end = end,
                              .frame = frame};
}

/*
 * Gives whether each turn only replaces one variable, as where a program times calls. Events that
 * take no turn may do as they like, since they go to the spare row.
 */
static bool plan_turns(struct worker *worker)
{
    struct turn_plan *plan = worker->turn_plans.items;
    bool only_replaces = true;

    VECTOR_EACH(frame, &worker->frames) {
        *plan = plan_turn(worker, frame);
        only_replaces &= !frame->exchanges || (plan->kept == 0 && !plan->has_rest);
        plan++;
    }
    return only_replaces;
}

static ALWAYS_INLINE void finish_turn(struct worker *worker, const struct turn_plan *plan,
                                      size_t event, uint64_t *variables)
{
    const struct bound_exchange *exchange = plan->rest, *end = plan->end;

    if (UNLIKELY(!plan->is_loose))
        return run_transition(worker, plan->frame, event, variables);
    do {
        uint64_t *variable = variables + exchange->variable, old = *variable;
        uint64_t *loaded = exchange->loaded + (event & exchange->loaded_mask);
        *variable = (old & operand_at(exchange->kept, event)) + operand_at(exchange->added, event);
        *loaded = old;
    } while (++exchange < end);
}

/* With `only_replaces` no old value is kept, so a thread's turns do not wait for one another. */
static ALWAYS_INLINE void take_stride(struct worker *worker, const struct turn_plan *plans,
                                      uint64_t *locals, size_t width,
                                      const struct capture_position *positions,
                                      const uint32_t *threads, size_t count, bool only_replaces)
{
    uint64_t *variables[STRIDE], *loaded[STRIDE], added[STRIDE];
    const struct turn_plan *plan[STRIDE];

    EACH_OF_STRIDE(i, count) {
        plan[i] = &plans[positions[i].batch];
        variables[i] = locals + threads[i] * width + plan[i]->variable;
        loaded[i] = plan[i]->loaded + (positions[i].event & plan[i]->loaded_mask);
        added[i] = plan[i]->added[positions[i].event & plan[i]->added_mask];
    }
    EACH_OF_STRIDE(i, count) {
        uint64_t old = *variables[i];
        *variables[i] = (only_replaces ? 0 : old & plan[i]->kept) + added[i];
        *loaded[i] = old;
        if (!only_replaces && plan[i]->has_rest)
            finish_turn(worker, plan[i], positions[i].event, variables[i] - plan[i]->variable);
    }
}

static ALWAYS_INLINE void advance(struct worker *worker, bool only_replaces)
{
    const struct turn_plan *plans = worker->turn_plans.items;
    uint64_t *locals = worker->locals.items;
    size_t width = worker->plan->program->variable_counts[D_THREAD];

    VECTOR_EACH(run, &worker->turns.runs) {
        struct chunk_turns *chunk = &worker->turns.chunks.items[run->chunk];
        const struct capture_position *positions = chunk->positions;
        const uint32_t *threads = chunk->threads;
        size_t i = chunk->next, end = chunk->next += run->count;
        for (; i + STRIDE <= end; i += STRIDE)
            take_stride(worker, plans, locals, width, positions + i, threads + i, STRIDE,
                        only_replaces);
        for (; i < end; i++)
            take_stride(worker, plans, locals, width, positions + i, threads + i, 1, only_replaces);
    }
}

void locals_advance(struct worker *worker)
{
    turns_rewind(&worker->turns);
    if (plan_turns(worker))
        advance(worker, true);
    else
        advance(worker, false);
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

    if (!VECTOR_RESERVE(&worker->locals, (worker->turns.threads.count + 1) * width) ||
        !VECTOR_RESERVE(&worker->turn_plans, worker->frames.count))
        return false;
    memset(worker->locals.items, 0, width * sizeof(uint64_t));
    *is_fit = true;
    for (size_t i = 0; i < worker->turns.threads.count && *is_fit; i++) {
        uint64_t *variables = worker->locals.items + (i + 1) * width;
        *is_fit = engine_load_thread(setup->engine, worker->turns.threads.items[i].incarnation,
                                     variables);
        if (*is_fit && !translate(program, variables, worker->lookups.names, setup->names))
            return false;
    }
    return true;
}

static void forget_exited(const struct worker *worker, struct engine *engine)
{
    const struct capture_segment *segment = worker->lookups.segment;

    VECTOR_EACH(frame, &worker->frames) {
        if (!columnar_probe_takes_turns(frame->plan) || !thread_exits_at(engine, frame->probe))
            continue;
        for (uint32_t i = 0; i < frame->roster.count; i++)
            thread_exits_forget(engine, segment->threads[frame->roster.ids[i]].incarnation);
    }
}

bool locals_store(struct worker *worker, const struct columnar_setup *setup,
                  const struct capture_round *round)
{
    const struct d_program *program = worker->plan->program;

    for (size_t i = 0; i < worker->turns.threads.count; i++) {
        uint64_t *variables = worker->locals.items + (i + 1) * program->variable_counts[D_THREAD];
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
