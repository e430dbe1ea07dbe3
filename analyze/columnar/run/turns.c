/*
 * Puts in order those events of a round whose order matters.
 *
 * self-> variables are partitioned by thread, so for their sake only each thread's own events need
 * be in order. Those on one CPU already are. So unless the program prints, chunks are merged by
 * time only at the events of threads that ran on more than one CPU in the round.
 */
#include "analyze/columnar/run/worker.h"
#include "base/heap.h"
#include "format/probes.h"

static bool begin_round(struct turns *turns, const struct capture_round *round)
{
    VECTOR_EACH(id, &turns->known_ids)
        turns->by_id.items[*id] = 0;
    VECTOR_EACH(thread, &turns->threads)
        map_remove(&turns->by_incarnation, thread->incarnation);
    turns->known_ids.count = turns->threads.count = turns->runs.count = 0;
    while (turns->by_id.count < round->segment->thread_count) {
        if (!VECTOR_PUSH(&turns->by_id, 0))
            return false;
    }
    return true;
}

/* Several ids stand for one thread when it changes its name or its directory. */
static bool meet_thread(struct turns *turns, const struct capture_segment *segment, uint32_t id,
                        uint32_t cpu)
{
    struct round_thread thread = {segment->threads[id].incarnation, id, .cpu = cpu};
    struct map_entry *entry = map_insert(&turns->by_incarnation, thread.incarnation);

    if (!entry || !VECTOR_PUSH(&turns->known_ids, id))
        return false;
    if (entry->number == 0) {
        if (!VECTOR_PUSH(&turns->threads, thread))
            return false;
        entry->number = turns->threads.count;
    }
    turns->by_id.items[id] = (uint32_t)entry->number;
    return true;
}

static bool meet_threads(struct turns *turns, const struct capture_segment *segment,
                         const struct frame *frame)
{
    bool ends_thread = capture_probe_ends_thread(frame->probe);

    for (uint32_t i = frame->roster.count; i-- > 0;) {
        uint32_t id = (uint32_t)frame->roster.ids[i];
        if (!turns->by_id.items[id] && !meet_thread(turns, segment, id, frame->cpu))
            return false;

        struct round_thread *thread = &turns->threads.items[turns->by_id.items[id] - 1];
        uint64_t time = frame->times[frame->roster.last_events[i]];
        thread->is_merged |= thread->cpu != frame->cpu;
        thread->has_exited |= ends_thread;
        if (time >= thread->time) {
            thread->time = time;
            thread->id = id;
        }
    }
    return true;
}

static bool add_runs(struct worker *worker, const struct capture_round *round,
                     const struct capture_round_batches *decoded)
{
    struct turns *turns = &worker->turns;

    VECTOR_EACH(frame, &worker->frames)
        if (frame->threads && !meet_threads(turns, round->segment, frame))
            return false;
    for (size_t i = 0; i < round->chunk_count && turns->threads.count > 0; i++) {
        struct capture_sequence sequence = decoded->sequences[i];
        if (sequence.count > 0 &&
            !VECTOR_PUSH(&turns->runs,
                         (struct turn_run){sequence.items, sequence.items + sequence.count, 0}))
            return false;
    }
    return true;
}

/* Runs lie in the order of their CPUs, which settles equal times. */
static bool waits_less(struct turn_run *const *a, struct turn_run *const *b)
{
    return (*a)->time != (*b)->time ? (*a)->time < (*b)->time : *a < *b;
}

HEAP_DEFINE(runs, struct turn_run *, waits_less)

/*
 * Takes a run's turns, until one of a merged thread comes after that which `rival` waits at.
 * False once the run is used up.
 */
static bool take_turns(struct worker *worker, struct turn_run *run, const struct turn_run *rival)
{
    struct turns *turns = &worker->turns;
    const struct round_thread *threads = turns->threads.items;
    const struct frame *frames = worker->frames.items;
    uint64_t limit = rival->time;
    bool wins_ties = run < rival;
    const struct capture_position *next = run->next;
    struct capture_position *out = turns->merged.items + turns->merged.count;

    for (const struct capture_position *end = run->end; next < end; next++) {
        const struct frame *frame = &frames[next->batch];
        if (!frame->threads)
            continue;
        uint64_t time = frame->times[next->event];
        if ((time > limit || (time == limit && !wins_ties)) &&
            threads[turns_thread(turns, frame, next->event)].is_merged) {
            run->time = time;
            break;
        }
        *out++ = *next;
    }
    turns->merged.count = (size_t)(out - turns->merged.items);
    run->next = next;
    return next < run->end;
}

/* Leaves two runs: what was merged, and the rest of the one that lasted longest. */
static void merge_runs(struct worker *worker)
{
    struct turns *turns = &worker->turns;
    struct turn_run *runs = turns->runs.items;
    struct turn_run **heap = turns->heap.items;

    while (turns->heap.count > 1) {
        if (take_turns(worker, heap[0], heap[runs_first_child(heap, turns->heap.count, 0)]))
            runs_sift_down(heap, turns->heap.count, 0);
        else
            runs_pop(heap, &turns->heap.count);
    }
    runs[1] = *heap[0];
    runs[0] = (struct turn_run){turns->merged.items, turns->merged.items + turns->merged.count, 0};
    turns->runs.count = 2;
}

static bool needs_merge(const struct worker *worker)
{
    bool is_any_merged = false;

    VECTOR_EACH(thread, &worker->turns.threads) {
        thread->is_merged |= worker->plan->summary.prints;
        is_any_merged |= thread->is_merged;
    }
    return is_any_merged && worker->turns.runs.count > 1;
}

/* All runs start out waiting at time 0, so in their own order they are a heap already. */
bool turns_order(struct worker *worker, const struct capture_round *round,
                 const struct capture_round_batches *decoded)
{
    struct turns *turns = &worker->turns;
    size_t count = 0;

    if (!begin_round(turns, round) || !add_runs(worker, round, decoded))
        return false;
    if (!needs_merge(worker))
        return true;
    VECTOR_EACH(run, &turns->runs)
        count += (size_t)(run->end - run->next);
    if (!VECTOR_RENEW(&turns->merged, count) || !VECTOR_RESERVE(&turns->heap, turns->runs.count))
        return false;
    for (turns->heap.count = 0; turns->heap.count < turns->runs.count; turns->heap.count++)
        turns->heap.items[turns->heap.count] = &turns->runs.items[turns->heap.count];
    merge_runs(worker);
    return true;
}

void turns_free(struct turns *turns)
{
    VECTOR_FREE(&turns->threads);
    map_free(&turns->by_incarnation);
    VECTOR_FREE(&turns->by_id);
    VECTOR_FREE(&turns->known_ids);
    VECTOR_FREE(&turns->merged);
    VECTOR_FREE(&turns->runs);
    VECTOR_FREE(&turns->heap);
}
