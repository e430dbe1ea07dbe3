/*
 * Puts in order those events of a round whose order matters.
 *
 * self-> variables are partitioned by thread, so for their sake only each thread's own events need
 * be in order. Those on one CPU already are. So unless the program prints, chunks are merged by
 * time only at the events of threads that ran on more than one CPU in the round.
 */
#include "analyze/columnar/run/worker.h"

#define NO_FRAME UINT32_MAX

bool turns_begin_round(struct turns *turns, const struct capture_round *round)
{
    VECTOR_EACH(id, &turns->known_ids)
        turns->by_id.items[*id] = 0;
    VECTOR_EACH(thread, &turns->threads)
        map_remove(&turns->by_incarnation, thread->incarnation);
    turns->known_ids.count = turns->threads.count = turns->by_chunk.count = turns->runs.count = 0;
    turns->needs_merge = false;
    while (turns->by_id.count < round->segment->thread_count) {
        if (!VECTOR_PUSH(&turns->by_id, 0))
            return false;
    }
    return true;
}

/* Several ids stand for one thread when it changes its name or its directory. */
static bool meet_thread(struct turns *turns, const struct capture_segment *segment, uint32_t id)
{
    struct round_thread thread = {segment->threads[id].incarnation, id, (uint32_t)turns->runs.count,
                                  false};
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

static bool place_turns(struct worker *worker, const struct capture_batch *batch, uint32_t frame,
                        struct turn *list)
{
    struct turns *turns = &worker->turns;
    const uint64_t *ids = batch->threads.values;
    const uint32_t *positions = batch->positions;

    for (uint32_t i = 0, count = batch->count; i < count;) {
        uint64_t id = ids[i];
        if (!turns->by_id.items[id] && !meet_thread(turns, worker->lookups.segment, (uint32_t)id))
            return false;

        uint32_t number = turns->by_id.items[id] - 1;
        struct round_thread *thread = &turns->threads.items[number];
        if (thread->chunk != turns->runs.count)
            turns->needs_merge = thread->is_merged = true;
        for (; i < count && ids[i] == id; i++)
            list[positions[i]] = (struct turn){frame, i, number};
    }
    return true;
}

static size_t close_holes(struct turn *list, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        list[kept] = list[i];
        kept += list[i].frame != NO_FRAME;
    }
    return kept;
}

bool turns_add_chunk(struct worker *worker, const struct capture_chunk *chunk,
                     const struct capture_batches *batches, size_t first_frame)
{
    struct turns *turns = &worker->turns;
    const struct frame *frames = worker->frames.items + first_frame;
    size_t start = turns->by_chunk.count, count = 0;

    for (size_t i = 0; i < batches->count; i++)
        count += probe_plan_takes_turns(frames[i].plan) ? frames[i].count : 0;
    if (count == 0)
        return true;
    if (!VECTOR_RESERVE(&turns->by_chunk, start + chunk->event_count))
        return false;

    struct turn *list = turns->by_chunk.items + start;
    if (count < chunk->event_count)
        memset(list, 0xff, chunk->event_count * sizeof(*list));
    for (size_t i = 0; i < batches->count; i++) {
        if (probe_plan_takes_turns(frames[i].plan) &&
            !place_turns(worker, &batches->items[i], (uint32_t)(first_frame + i), list))
            return false;
    }
    turns->by_chunk.count +=
        count < chunk->event_count ? close_holes(list, chunk->event_count) : count;
    return VECTOR_PUSH(&turns->runs, (struct turn_run){start, turns->by_chunk.count, 0});
}

/* Runs are numbered by rising CPU, which settles equal times. */
static bool waits_less(const struct turns *turns, uint32_t left, uint32_t right)
{
    uint64_t a = turns->runs.items[left].time, b = turns->runs.items[right].time;

    return a != b ? a < b : left < right;
}

static void sift_down(struct turns *turns, size_t at)
{
    uint32_t *heap = turns->heap.items;

    for (size_t child; (child = 2 * at + 1) < turns->heap.count; at = child) {
        child += child + 1 < turns->heap.count && waits_less(turns, heap[child + 1], heap[child]);
        if (!waits_less(turns, heap[child], heap[at]))
            break;
        uint32_t run = heap[at];
        heap[at] = heap[child];
        heap[child] = run;
    }
}

/*
 * Takes a run's turns, until one of a merged thread comes after that which `rival` waits at.
 * False once the run is used up.
 */
static bool take_turns(struct worker *worker, struct turn_run *run, const struct turn_run *rival)
{
    struct turns *turns = &worker->turns;
    const struct turn *list = turns->by_chunk.items;
    const struct round_thread *threads = turns->threads.items;
    const struct frame *frames = worker->frames.items;
    uint64_t limit = rival->time;
    bool wins_ties = run < rival;
    size_t next = run->next;

    for (size_t end = run->end; next < end; next++) {
        if (!threads[list[next].thread].is_merged)
            continue;
        uint64_t time = frames[list[next].frame].times[list[next].event];
        if (time > limit || (time == limit && !wins_ties)) {
            run->time = time;
            break;
        }
    }
    for (size_t i = run->next, count = turns->merged.count; i < next; i++)
        turns->merged.items[count++] = list[i];
    turns->merged.count += next - run->next;
    run->next = next;
    return next < run->end;
}

static void merge_runs(struct worker *worker)
{
    struct turns *turns = &worker->turns;
    struct turn_run *runs = turns->runs.items;
    uint32_t *heap = turns->heap.items;

    while (turns->heap.count > 1) {
        uint32_t rival = heap[1 + (turns->heap.count > 2 && waits_less(turns, heap[2], heap[1]))];
        if (!take_turns(worker, &runs[heap[0]], &runs[rival]))
            heap[0] = heap[--turns->heap.count];
        sift_down(turns, 0);
    }
    for (size_t i = runs[heap[0]].next; i < runs[heap[0]].end; i++)
        turns->merged.items[turns->merged.count++] = turns->by_chunk.items[i];
}

/* All runs start out waiting at time 0, so in the order of their numbers they are a heap. */
bool turns_order(struct worker *worker)
{
    struct turns *turns = &worker->turns;

    if (worker->plan->summary.prints && turns->runs.count > 1) {
        turns->needs_merge = true;
        VECTOR_EACH(thread, &turns->threads)
            thread->is_merged = true;
    }
    if (!turns->needs_merge)
        return true;
    if (!VECTOR_RESERVE(&turns->merged, turns->by_chunk.count) ||
        !VECTOR_RESERVE(&turns->heap, turns->runs.count))
        return false;
    turns->merged.count = 0;
    for (turns->heap.count = 0; turns->heap.count < turns->runs.count; turns->heap.count++)
        turns->heap.items[turns->heap.count] = (uint32_t)turns->heap.count;
    merge_runs(worker);
    return true;
}

void turns_free(struct turns *turns)
{
    VECTOR_FREE(&turns->threads);
    map_free(&turns->by_incarnation);
    VECTOR_FREE(&turns->by_id);
    VECTOR_FREE(&turns->known_ids);
    VECTOR_FREE(&turns->by_chunk);
    VECTOR_FREE(&turns->merged);
    VECTOR_FREE(&turns->runs);
    VECTOR_FREE(&turns->heap);
}
