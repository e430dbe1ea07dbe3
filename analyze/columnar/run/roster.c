/*
 * Counts a batch's events by thread. Each thread has a counter for every place in a stride, so that
 * a run of one thread does not wait for a single word of memory. All are 0 between batches.
 */
#include "analyze/columnar/run/worker.h"

/* Notes the event at which a counter leaves 0. Gives where the next such note goes. */
static ALWAYS_INLINE uint32_t *count_stride(uint32_t *tallies, const uint64_t *threads, size_t end,
                                            size_t count, uint32_t *sighting)
{
    uint64_t ids[STRIDE];

    EACH_OF_STRIDE(i, count)
        ids[i] = threads[end - 1 - i];
    EACH_OF_STRIDE(i, count)
        if (UNLIKELY(tallies[ids[i] * STRIDE + i]++ == 0))
            *sighting++ = (uint32_t)(end - 1 - i);
    return sighting;
}

/* It goes backward, so that a thread is first sighted at its last event. */
static bool count_events(struct worker *worker, const struct capture_batch *batch)
{
    size_t counter_count = (size_t)worker->lookups.segment->thread_count * STRIDE,
           end = batch->count;

    while (worker->tallies.count < counter_count)
        if (!VECTOR_PUSH(&worker->tallies, 0))
            return false;
    if (!VECTOR_RESERVE(&worker->sightings, MIN_OF(counter_count, end)))
        return false;

    uint32_t *tallies = worker->tallies.items, *sighting = worker->sightings.items;
    const uint64_t *threads = batch->threads.values;
    for (; end >= STRIDE; end -= STRIDE)
        sighting = count_stride(tallies, threads, end, STRIDE, sighting);
    for (; end > 0; end--)
        sighting = count_stride(tallies, threads, end, 1, sighting);
    worker->sightings.count = (size_t)(sighting - worker->sightings.items);
    return true;
}

/* Takes a thread's counters back to 0, and gives their sum. */
static uint32_t take_count(struct worker *worker, uint64_t id)
{
    uint32_t *tallies = &worker->tallies.items[id * STRIDE], count = 0;

    for (size_t i = 0; i < STRIDE; i++) {
        count += tallies[i];
        tallies[i] = 0;
    }
    return count;
}

bool roster_make(struct worker *worker, const struct capture_batch *batch, struct roster *roster)
{
    const uint64_t *threads = batch->threads.values;

    if (batch->repeats) {
        *roster = (struct roster){threads, batch->repeats, .count = batch->count};
        return true;
    }
    bool is_one = !threads || batch->threads.is_constant;
    if (!is_one && !count_events(worker, batch))
        return false;

    size_t most = is_one ? 1 : worker->sightings.count;
    uint64_t *ids = arena_array(&worker->arena, most, sizeof(*ids));
    uint32_t *counts = arena_array(&worker->arena, 2 * most, sizeof(*counts));
    if (!ids || !counts) {
        worker->tallies.count = 0;
        return false;
    }
    uint32_t *lasts = counts + most, found = 0;
    for (size_t i = 0; i < most; i++) {
        lasts[found] = is_one ? batch->count - 1 : worker->sightings.items[i];
        ids[found] = threads ? threads[is_one ? 0 : lasts[found]] : 0;
        counts[found] = is_one ? batch->count : take_count(worker, ids[found]);
        found += counts[found] > 0;
    }
    *roster = (struct roster){ids, counts, lasts, found};
    return true;
}
