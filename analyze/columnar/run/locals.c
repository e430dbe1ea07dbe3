/*
 * Runs the transitions of self-> variables for one round.
 *
 * The variables are partitioned by thread, so only each thread's own events need be in order. Those
 * on one CPU already are. Chunks are merged by time only at the events of threads that ran on more
 * than one CPU in the round, and that is done before the worker's turn comes.
 */
#include "analyze/columnar/run/worker.h"

#include "analyze/aggregate/table.h"
#include "analyze/engine/share.h"

#define NO_FRAME UINT32_MAX

bool locals_begin_round(struct locals *locals, const struct capture_round *round)
{
    VECTOR_EACH(id, &locals->known_ids)
        locals->by_id.items[*id] = 0;
    VECTOR_EACH(thread, &locals->threads)
        map_remove(&locals->by_incarnation, thread->incarnation);
    locals->known_ids.count = locals->threads.count = locals->turns.count = locals->runs.count = 0;
    locals->any_migrates = false;
    while (locals->by_id.count < round->segment->thread_count) {
        if (!VECTOR_PUSH(&locals->by_id, 0))
            return false;
    }
    return true;
}

/* Several ids stand for one thread when it changes its name or its directory. */
static bool meet_thread(struct locals *locals, const struct capture_segment *segment, uint32_t id)
{
    struct round_thread thread = {segment->threads[id].incarnation, (uint32_t)locals->runs.count,
                                  false};
    struct map_entry *entry = map_insert(&locals->by_incarnation, thread.incarnation);

    if (!entry || !VECTOR_PUSH(&locals->known_ids, id))
        return false;
    if (entry->number == 0) {
        if (!VECTOR_PUSH(&locals->threads, thread))
            return false;
        entry->number = locals->threads.count;
    }
    locals->by_id.items[id] = (uint32_t)entry->number;
    return true;
}

static bool place_turns(struct worker *worker, const struct capture_batch *batch, uint32_t frame,
                        struct turn *turns)
{
    struct locals *locals = &worker->locals;
    const uint64_t *ids = batch->threads.values;
    const uint32_t *positions = batch->positions;

    for (uint32_t i = 0, count = batch->count; i < count;) {
        uint64_t id = ids[i];
        if (!locals->by_id.items[id] && !meet_thread(locals, worker->lookups.segment, (uint32_t)id))
            return false;

        struct turn turn = {frame, locals->by_id.items[id] - 1};
        struct round_thread *thread = &locals->threads.items[turn.thread];
        if (thread->chunk != locals->runs.count)
            locals->any_migrates = thread->migrates = true;
        for (; i < count && ids[i] == id; i++)
            turns[positions[i]] = turn;
    }
    return true;
}

static size_t close_holes(struct turn *turns, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        turns[kept] = turns[i];
        kept += turns[i].frame != NO_FRAME;
    }
    return kept;
}

bool locals_add_chunk(struct worker *worker, const struct capture_chunk *chunk,
                      const struct capture_batches *batches, size_t first_frame)
{
    struct locals *locals = &worker->locals;
    const struct frame *frames = worker->frames.items + first_frame;
    size_t start = locals->turns.count, count = 0;

    for (size_t i = 0; i < batches->count; i++)
        count += probe_plan_has_transition(frames[i].plan) ? frames[i].count : 0;
    if (count == 0)
        return true;
    if (!VECTOR_RESERVE(&locals->turns, start + chunk->event_count))
        return false;

    struct turn *turns = locals->turns.items + start;
    if (count < chunk->event_count)
        memset(turns, 0xff, chunk->event_count * sizeof(*turns));
    for (size_t i = 0; i < batches->count; i++) {
        if (probe_plan_has_transition(frames[i].plan) &&
            !place_turns(worker, &batches->items[i], (uint32_t)(first_frame + i), turns))
            return false;
    }
    locals->turns.count +=
        count < chunk->event_count ? close_holes(turns, chunk->event_count) : count;
    return VECTOR_PUSH(&locals->runs, (struct turn_run){start, locals->turns.count, 0});
}

/* Runs are numbered by rising CPU, which settles equal times. */
static bool waits_less(const struct locals *locals, uint32_t left, uint32_t right)
{
    uint64_t a = locals->runs.items[left].time, b = locals->runs.items[right].time;

    return a != b ? a < b : left < right;
}

static void sift_down(struct locals *locals, size_t at)
{
    uint32_t *heap = locals->heap.items;

    for (size_t child; (child = 2 * at + 1) < locals->heap.count; at = child) {
        child += child + 1 < locals->heap.count && waits_less(locals, heap[child + 1], heap[child]);
        if (!waits_less(locals, heap[child], heap[at]))
            break;
        uint32_t run = heap[at];
        heap[at] = heap[child];
        heap[child] = run;
    }
}

/* Takes a run's turns up to the next one of a migrating thread. False if it has no such turn. */
static bool take_turns(struct worker *worker, struct turn_run *run, bool takes_first)
{
    struct locals *locals = &worker->locals;

    for (; run->next < run->end; run->next++, takes_first = false) {
        struct turn turn = locals->turns.items[run->next];
        struct frame *frame = &worker->frames.items[turn.frame];
        if (!takes_first && locals->threads.items[turn.thread].migrates) {
            run->time = frame->times[frame->cursor];
            return true;
        }
        frame->cursor++;
        locals->merged.items[locals->merged.count++] = turn;
    }
    return false;
}

bool locals_order(struct worker *worker)
{
    struct locals *locals = &worker->locals;

    if (!locals->any_migrates)
        return true;
    if (!VECTOR_RESERVE(&locals->merged, locals->turns.count) ||
        !VECTOR_RESERVE(&locals->heap, locals->runs.count))
        return false;
    locals->merged.count = locals->heap.count = 0;
    for (uint32_t run = 0; run < locals->runs.count; run++) {
        if (take_turns(worker, &locals->runs.items[run], false))
            locals->heap.items[locals->heap.count++] = run;
    }
    for (size_t at = locals->heap.count / 2; at-- > 0;)
        sift_down(locals, at);
    while (locals->heap.count > 0) {
        if (!take_turns(worker, &locals->runs.items[locals->heap.items[0]], true))
            locals->heap.items[0] = locals->heap.items[--locals->heap.count];
        sift_down(locals, 0);
    }
    VECTOR_EACH(frame, &worker->frames)
        frame->cursor = 0;
    return true;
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

void locals_advance(struct worker *worker)
{
    const struct locals *locals = &worker->locals;
    const struct turn *turns = locals->any_migrates ? locals->merged.items : locals->turns.items;
    size_t width = worker->plan->program->variable_counts[D_THREAD];
    struct frame *frames = worker->frames.items;
    uint64_t *words = locals->words.items;

    for (size_t turn = 0, count = locals->turns.count; turn < count; turn++) {
        struct frame *frame = &frames[turns[turn].frame];
        const struct transition *transition = &frame->plan->transition;
        const struct place *places = frame->places;
        uint64_t *variables = words + turns[turn].thread * width;
        size_t event = frame->cursor++;

        for (size_t i = 0; i < transition->loads.count; i++) {
            struct transfer load = transition->loads.items[i];
            places[load.place].words[event] = variables[load.variable];
        }
        for (size_t i = 0; i < transition->computations.count; i++)
            compute(worker, frame, &transition->computations.items[i], event);
        for (size_t i = 0; i < transition->stores.count; i++) {
            struct transfer store = transition->stores.items[i];
            variables[store.variable] = places[store.place].words[event & places[store.place].mask];
        }
    }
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
    struct locals *locals = &worker->locals;
    size_t width = program->variable_counts[D_THREAD];

    if (!VECTOR_RESERVE(&locals->words, locals->threads.count * width))
        return false;
    *is_fit = true;
    for (size_t i = 0; i < locals->threads.count && *is_fit; i++) {
        uint64_t *variables = locals->words.items + i * width;
        *is_fit =
            engine_load_thread(setup->engine, locals->threads.items[i].incarnation, variables);
        if (*is_fit && !translate(program, variables, worker->lookups.names, setup->names))
            return false;
    }
    return true;
}

bool locals_store(struct worker *worker, const struct columnar_setup *setup, uint64_t time)
{
    const struct d_program *program = worker->plan->program;
    const struct locals *locals = &worker->locals;

    for (size_t i = 0; i < locals->threads.count; i++) {
        uint64_t *variables = locals->words.items + i * program->variable_counts[D_THREAD];
        if (!translate(program, variables, setup->names, worker->lookups.names) ||
            !engine_store_thread(setup->engine, locals->threads.items[i].incarnation, variables,
                                 time))
            return false;
    }
    engine_collect(setup->engine);
    return true;
}

void locals_free(struct locals *locals)
{
    VECTOR_FREE(&locals->threads);
    map_free(&locals->by_incarnation);
    VECTOR_FREE(&locals->by_id);
    VECTOR_FREE(&locals->known_ids);
    VECTOR_FREE(&locals->words);
    VECTOR_FREE(&locals->turns);
    VECTOR_FREE(&locals->merged);
    VECTOR_FREE(&locals->runs);
    VECTOR_FREE(&locals->heap);
}
