/*
 * Puts in order those events of a round whose order matters.
 *
 * self-> variables are partitioned by thread, so for their sake only each thread's own events need
 * be in order. Those on one CPU already are. So unless the program prints, or a thread has
 * events on more than one CPU in the round, the chunks simply take their turns one after another.
 */
#include "analyze/columnar/run/worker.h"
#include "format/probes.h"

static bool begin_round(struct turns *turns, const struct capture_round *round)
{
    VECTOR_EACH(id, &turns->known_ids)
        turns->by_id.items[*id] = 0;
    VECTOR_EACH(thread, &turns->threads)
        map_remove(&turns->by_incarnation, thread->incarnation);
    turns->known_ids.count = turns->threads.count = turns->runs.count = 0;
    turns->has_migrant = false;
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
        turns->has_migrant |= thread->cpu != frame->cpu;
        thread->has_exited |= ends_thread;
        if (time >= thread->time) {
            thread->time = time;
            thread->id = id;
        }
    }
    return true;
}

static struct turn_run make_run(struct worker *worker, struct capture_sequence sequence)
{
    struct turns *turns = &worker->turns;
    const struct frame *frames = worker->frames.items;
    const uint32_t *by_id = turns->by_id.items;
    uint32_t *threads = turns->by_turn.items + turns->by_turn.count;

    for (size_t i = 0; i < sequence.count; i++)
        threads[i] =
            by_id[operand_at(frames[sequence.items[i].batch].threads, sequence.items[i].event)];
    turns->by_turn.count += sequence.count;
    return (struct turn_run){sequence.items, threads, sequence.count};
}

bool turns_order(struct worker *worker, const struct capture_round *round,
                 const struct capture_round_batches *decoded)
{
    struct turns *turns = &worker->turns;
    size_t count = 0;

    if (!begin_round(turns, round))
        return false;
    VECTOR_EACH(frame, &worker->frames)
        if (columnar_probe_takes_turns(frame->plan) && !meet_threads(turns, round->segment, frame))
            return false;
    if (turns->threads.count == 0)
        return true;
    for (size_t i = 0; i < round->chunk_count; i++)
        count += decoded->sequences[i].count;
    if (!VECTOR_RENEW(&turns->by_turn, count))
        return false;
    for (size_t i = 0; i < round->chunk_count; i++)
        if (decoded->sequences[i].count > 0 &&
            !VECTOR_PUSH(&turns->runs, make_run(worker, decoded->sequences[i])))
            return false;
    return turns->runs.count < 2 || !(turns->has_migrant || worker->plan->summary.prints) ||
           turns_interleave(worker);
}

void turns_free(struct turns *turns)
{
    VECTOR_FREE(&turns->threads);
    map_free(&turns->by_incarnation);
    VECTOR_FREE(&turns->by_id);
    VECTOR_FREE(&turns->known_ids);
    VECTOR_FREE(&turns->by_turn);
    VECTOR_FREE(&turns->runs);
    interleaving_free(turns->interleaving);
    turns->interleaving = NULL;
}
