/* Decodes a round into frames: a batch of events, with a place for each leaf of its plan. */
#include "analyze/columnar/run/worker.h"

static const struct probe_plan *plan_of(const struct worker *worker,
                                        const struct capture_probe *probe)
{
    return probe->index < worker->plan->selection.probe_count ? worker->plan->probes[probe->index]
                                                              : NULL;
}

/* How a batch is to be bound. */
struct binding {
    const struct capture_round *round;
    const struct capture_batch *batch;
    bool copies; /* since the decoder will be used again before the frame is */
};

static void set_single(struct place *place, uint64_t word, bool is_constant)
{
    *place = (struct place){.words = &place->single, .is_constant = is_constant, .single = word};
}

static void set_decoded(struct worker *worker, const struct binding *binding, struct place *place,
                        struct capture_column column)
{
    size_t count = binding->batch->count;

    if (column.is_constant)
        set_single(place, column.values[0], true);
    else if (binding->copies)
        *place = (struct place){.words = memcpy(worker_take_column(worker, count), column.values,
                                                count * sizeof(uint64_t)),
                                .mask = SIZE_MAX};
    else /* Only the places of loads and computations are ever written to. */
        *place = (struct place){.words = (uint64_t *)(uintptr_t)column.values, .mask = SIZE_MAX};
}

static void bind_place(struct worker *worker, const struct binding *binding,
                       const struct step *step, struct place *place)
{
    const struct capture_batch *batch = binding->batch;

    switch (step->kind) {
    case STEP_CONSTANT:
        return set_single(place, step->immediate, true);
    case STEP_CPU:
        return set_single(place, batch->cpu, true);
    case STEP_WALL_OFFSET:
        return set_single(place, (uint64_t)binding->round->wall_offset, true);
    case STEP_GLOBAL:
        return set_single(place, worker->globals[step->immediate], true);
    case STEP_TIME:
        return set_decoded(worker, binding, place, (struct capture_column){.values = batch->times});
    case STEP_THREAD:
        return set_decoded(worker, binding, place, batch->threads);
    case STEP_FIELD:
        return set_decoded(worker, binding, place, batch->fields[step->immediate]);
    default:
        if (step->reads_locals && step->kind != STEP_LOCAL)
            return set_single(place, 0, false);
        *place =
            (struct place){.words = worker_take_column(worker, batch->count), .mask = SIZE_MAX};
    }
}

/* The times that order a frame's turns among those of other CPUs. */
static const uint64_t *keep_times(struct worker *worker, const struct binding *binding,
                                  const struct frame *frame)
{
    struct place place;

    for (size_t i = 0; i < frame->plan->places.count; i++) {
        if (frame->plan->steps[frame->plan->places.items[i]].kind == STEP_TIME)
            return frame->places[i].words;
    }
    set_decoded(worker, binding, &place, (struct capture_column){.values = binding->batch->times});
    return place.words;
}

static struct frame bind_frame(struct worker *worker, const struct binding *binding,
                               const struct probe_plan *plan)
{
    struct frame frame = {.plan = plan,
                          .places = worker->places.items + worker->places.count,
                          .probe = binding->batch->probe,
                          .cpu = binding->batch->cpu,
                          .count = binding->batch->count};

    frame.shown = frame.places + plan->places.count;
    worker->places.count += plan->places.count + plan->shown.count;
    for (size_t i = 0; i < plan->places.count; i++)
        bind_place(worker, binding, &plan->steps[plan->places.items[i]], &frame.places[i]);
    if (probe_plan_takes_turns(plan))
        frame.times = keep_times(worker, binding, &frame);
    VECTOR_EACH(step, &plan->transition.prepared)
        evaluate_column(worker, &frame, *step, frame.places[plan->place_of[*step]].words);
    return frame;
}

static bool has_work(const struct worker *worker, const struct capture_chunk *chunk)
{
    for (uint32_t i = 0; i < chunk->group_count; i++) {
        if (plan_of(worker, chunk->groups[i].probe))
            return true;
    }
    return false;
}

/* How many of a batch's events come before the time. */
static uint32_t count_before(const struct capture_batch *batch, uint64_t time)
{
    uint32_t low = 0, high = batch->count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (batch->times[middle] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void cut_frame(struct frame *frame, const struct capture_batch *batch,
                      struct columnar_window window)
{
    uint32_t first = count_before(batch, window.from), end = count_before(batch, window.until);

    frame->count = end > first ? end - first : 0;
    for (size_t i = 0; i < frame->plan->places.count; i++)
        frame->places[i].words += first & frame->places[i].mask;
}

static bool run_chunk(struct worker *worker, const struct capture_round *round,
                      const struct capture_chunk *chunk, struct columnar_window window,
                      struct error *error)
{
    const struct columnar_plan *plan = worker->plan;
    bool is_cut = chunk->first_time < window.from || chunk->last_time >= window.until;
    struct capture_batches batches;

    if (!capture_decode(worker->decoder, round, chunk,
                        is_cut ? &plan->timed_selection : &plan->selection, &batches, error))
        return false;
    for (size_t i = 0; i < batches.count; i++) {
        struct binding binding = {round, &batches.items[i], false};
        worker->places.count = 0;
        struct frame frame = bind_frame(worker, &binding, plan_of(worker, binding.batch->probe));
        if (is_cut)
            cut_frame(&frame, binding.batch, window);
        if (!evaluate_effects(worker, &frame))
            return error_no_memory(error);
    }
    return true;
}

bool worker_run_unstaged(struct worker *worker, const struct capture_round *round,
                         struct columnar_window window, struct error *error)
{
    if (!lookups_enter(&worker->lookups, round->segment) ||
        !VECTOR_RESERVE(&worker->places, worker->plan->most_steps))
        return error_no_memory(error);
    for (size_t i = 0; i < round->chunk_count; i++) {
        const struct capture_chunk *chunk = &round->chunks[i];
        if (chunk->last_time >= window.from && chunk->first_time < window.until &&
            has_work(worker, chunk) && !run_chunk(worker, round, chunk, window, error))
            return false;
    }
    return true;
}

/* The most that a round can take. */
struct room {
    size_t frames, places, words, computed_words;
};

static struct room measure(const struct worker *worker, const struct capture_round *round)
{
    struct room room = {.places = 1, .words = 1};

    for (size_t i = 0; i < round->chunk_count; i++) {
        for (uint32_t j = 0; j < round->chunks[i].group_count; j++) {
            const struct capture_group *group = &round->chunks[i].groups[j];
            const struct probe_plan *plan = plan_of(worker, group->probe);
            if (!plan)
                continue;
            room.frames++;
            room.places += plan->places.count + plan->shown.count;
            room.words += (size_t)(plan->decoded_count + plan->computed_count) * group->count;
            room.computed_words += (size_t)plan->computed_count * group->count;
        }
    }
    return room;
}

/* Decoded columns are bounded by the weight of a round; only computed ones grow with the program.
 */
bool worker_can_stage(const struct worker *worker, const struct capture_round *round)
{
    enum {
        MOST_COMPUTED_SIZE = 16 << 20
    };

    return measure(worker, round).computed_words <= MOST_COMPUTED_SIZE / sizeof(uint64_t);
}

static bool make_room(struct worker *worker, const struct capture_round *round)
{
    struct room room = measure(worker, round);

    worker->frames.count = worker->places.count = worker->columns.count = 0;
    return VECTOR_RESERVE(&worker->frames, room.frames) &&
           VECTOR_RESERVE(&worker->places, room.places) &&
           VECTOR_RESERVE(&worker->columns, room.words);
}

static bool stage_chunk(struct worker *worker, const struct capture_round *round,
                        const struct capture_chunk *chunk, struct error *error)
{
    size_t first_frame = worker->frames.count;
    bool is_last = chunk + 1 == round->chunks + round->chunk_count;
    struct capture_batches batches;

    if (!capture_decode(worker->decoder, round, chunk, &worker->plan->selection, &batches, error))
        return false;
    for (size_t i = 0; i < batches.count; i++) {
        struct binding binding = {round, &batches.items[i], !is_last};
        worker->frames.items[worker->frames.count++] =
            bind_frame(worker, &binding, plan_of(worker, binding.batch->probe));
    }
    return turns_add_chunk(worker, chunk, &batches, first_frame) || error_no_memory(error);
}

bool worker_stage(struct worker *worker, const struct capture_round *round, struct error *error)
{
    if (!lookups_enter(&worker->lookups, round->segment) || !make_room(worker, round) ||
        !turns_begin_round(&worker->turns, round))
        return error_no_memory(error);
    for (size_t i = 0; i < round->chunk_count; i++) {
        if (has_work(worker, &round->chunks[i]) &&
            !stage_chunk(worker, round, &round->chunks[i], error))
            return false;
    }
    return (turns_order(worker) && !worker->lookups.is_out_of_memory) || error_no_memory(error);
}

bool worker_finds_trouble(struct worker *worker, bool reads_locals)
{
    VECTOR_EACH(frame, &worker->frames) {
        uint32_t trouble = frame->plan->trouble;
        if (trouble != STEP_ZERO && frame->plan->steps[trouble].reads_locals == reads_locals &&
            evaluate_any(worker, frame, trouble))
            return true;
    }
    return false;
}

bool worker_aggregate(struct worker *worker, struct error *error)
{
    VECTOR_EACH(frame, &worker->frames) {
        if (!evaluate_effects(worker, frame))
            return error_no_memory(error);
    }
    return true;
}
