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

        uint32_t number = locals->by_id.items[id] - 1;
        struct round_thread *thread = &locals->threads.items[number];
        if (thread->chunk != locals->runs.count)
            locals->any_migrates = thread->migrates = true;
        for (; i < count && ids[i] == id; i++)
            turns[positions[i]] = (struct turn){frame, i, number};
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

/* Without a load, one goes to a spare word. */
static struct exchange exchange_of(struct locals *locals, const struct frame *frame)
{
    const struct transition *transition = &frame->plan->transition;

    if (transition->loads.count > 1 || transition->stores.count != 1 ||
        transition->computations.count > 0)
        return (struct exchange){.is_whole = false};

    const struct transfer *load = transition->loads.items, *store = transition->stores.items;
    return (struct exchange){
        .is_whole = !load || load->place != store->place,
        .loaded_variable = load ? load->variable : 0,
        .stored_variable = store->variable,
        .loaded = load ? frame->places[load->place].words : &locals->spare_word,
        .stored = frame->places[store->place].words,
        .loaded_mask = load ? SIZE_MAX : 0,
        .stored_mask = frame->places[store->place].mask,
    };
}

bool locals_add_chunk(struct worker *worker, const struct capture_chunk *chunk,
                      const struct capture_batches *batches, size_t first_frame)
{
    struct locals *locals = &worker->locals;
    struct frame *frames = worker->frames.items + first_frame;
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
        frames[i].exchange = exchange_of(locals, &frames[i]);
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

/*
 * Takes a run's turns, until one of a migrating thread comes after that which `rival` waits at.
 * False once the run is used up.
 */
static bool take_turns(struct worker *worker, struct turn_run *run, const struct turn_run *rival)
{
    struct locals *locals = &worker->locals;
    const struct turn *turns = locals->turns.items;
    const struct round_thread *threads = locals->threads.items;
    const struct frame *frames = worker->frames.items;
    uint64_t limit = rival->time;
    bool wins_ties = run < rival;
    size_t next = run->next;

    for (size_t end = run->end; next < end; next++) {
        if (!threads[turns[next].thread].migrates)
            continue;
        uint64_t time = frames[turns[next].frame].times[turns[next].event];
        if (time > limit || (time == limit && !wins_ties)) {
            run->time = time;
            break;
        }
    }
    for (size_t i = run->next, count = locals->merged.count; i < next; i++)
        locals->merged.items[count++] = turns[i];
    locals->merged.count += next - run->next;
    run->next = next;
    return next < run->end;
}

static void merge_runs(struct worker *worker)
{
    struct locals *locals = &worker->locals;
    struct turn_run *runs = locals->runs.items;
    uint32_t *heap = locals->heap.items;

    while (locals->heap.count > 1) {
        uint32_t rival = heap[1 + (locals->heap.count > 2 && waits_less(locals, heap[2], heap[1]))];
        if (!take_turns(worker, &runs[heap[0]], &runs[rival]))
            heap[0] = heap[--locals->heap.count];
        sift_down(locals, 0);
    }
    for (size_t i = runs[heap[0]].next; i < runs[heap[0]].end; i++)
        locals->merged.items[locals->merged.count++] = locals->turns.items[i];
}

/* All runs start out waiting at time 0, so in the order of their numbers they are a heap. */
bool locals_order(struct worker *worker)
{
    struct locals *locals = &worker->locals;

    if (!locals->any_migrates)
        return true;
    if (!VECTOR_RESERVE(&locals->merged, locals->turns.count) ||
        !VECTOR_RESERVE(&locals->heap, locals->runs.count))
        return false;
    locals->merged.count = 0;
    for (locals->heap.count = 0; locals->heap.count < locals->runs.count; locals->heap.count++)
        locals->heap.items[locals->heap.count] = (uint32_t)locals->heap.count;
    merge_runs(worker);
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

void locals_advance(struct worker *worker)
{
    const struct locals *locals = &worker->locals;
    const struct turn *turns = locals->any_migrates ? locals->merged.items : locals->turns.items;
    size_t width = worker->plan->program->variable_counts[D_THREAD];
    const struct frame *frames = worker->frames.items;
    uint64_t *words = locals->words.items;

    for (size_t i = 0, count = locals->turns.count; i < count; i++) {
        const struct turn turn = turns[i];
        const struct exchange *exchange = &frames[turn.frame].exchange;
        uint64_t *variables = words + turn.thread * width;

        if (!exchange->is_whole) {
            run_transition(worker, &frames[turn.frame], turn.event, variables);
            continue;
        }
        uint64_t old = variables[exchange->loaded_variable];
        uint64_t *loaded = &exchange->loaded[turn.event & exchange->loaded_mask];
        variables[exchange->stored_variable] = exchange->stored[turn.event & exchange->stored_mask];
        *loaded = old;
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
