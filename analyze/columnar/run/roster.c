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

static bool allocate(struct arena *arena, struct roster *roster, size_t most)
{
    return (roster->ids = arena_array(arena, most, sizeof(*roster->ids))) &&
           (roster->event_counts = arena_array(arena, most, sizeof(*roster->event_counts))) &&
           (roster->last_events = arena_array(arena, most, sizeof(*roster->last_events)));
}

static void add_thread(struct roster *roster, uint64_t id, uint32_t event_count, uint32_t last)
{
    roster->ids[roster->count] = id;
    roster->event_counts[roster->count] = event_count;
    roster->last_events[roster->count++] = last;
}

bool roster_make(struct worker *worker, const struct capture_batch *batch, struct roster *roster)
{
    const uint64_t *threads = batch->threads.values;

    if (!threads || batch->threads.is_constant) {
        if (!allocate(&worker->arena, roster, 1))
            return false;
        add_thread(roster, threads ? threads[0] : 0, batch->count, batch->count - 1);
        return true;
    }
    if (!count_events(worker, batch))
        return false;

    bool ok = allocate(&worker->arena, roster, worker->sightings.count);
    VECTOR_EACH(event, &worker->sightings) {
        uint32_t *tallies = &worker->tallies.items[threads[*event] * STRIDE], count = 0;
        for (size_t i = 0; i < STRIDE; i++) {
            count += tallies[i];
            tallies[i] = 0;
        }
        if (ok && count > 0)
            add_thread(roster, threads[*event], count, *event);
    }
    return ok;
}
