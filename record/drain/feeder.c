#include "record/drain/feeder.h"

enum {
    PREFETCH_EVENTS = 24,
    RECENT_THREADS = 32,
    MOST_REQUESTS = 2 * CAPTURE_MAX_FIELDS,
};

struct batch {
    struct capture_entry entries[CAPTURE_BATCH];
    struct capture_blob_request requests[MOST_REQUESTS];
    size_t request_count;
    struct {
        uint32_t serial, id;
    } recent[RECENT_THREADS];
};

/* The id of the thread's definition, or 0. */
static inline uint32_t thread_of(struct batch *batch, const struct step *step, uint32_t serial)
{
    __typeof__(&batch->recent[0]) recent = &batch->recent[serial % RECENT_THREADS];
    if (LIKELY(recent->serial == serial && recent->id != 0))
        return recent->id;
    struct thread_state *state = threads_find(step->threads, serial);
    recent->serial = serial;
    recent->id = state ? thread_state_define(state, step->writer) : 0;
    return recent->id;
}

static void serve_requests(struct batch *batch, const struct step *step)
{
    if (batch->request_count > 0)
        capture_define_blobs(step->writer, batch->requests, batch->request_count);
    batch->request_count = 0;
}

static void request_blobs(struct batch *batch, const struct step *step,
                          const struct numbered *numbered, struct record *record)
{
    batch->request_count +=
        finisher_request_blobs(step->finisher, numbered->enabling, record, numbered->first_blob,
                               numbered->blob_end, batch->requests + batch->request_count);
    if (batch->request_count > MOST_REQUESTS - CAPTURE_MAX_FIELDS)
        serve_requests(batch, step);
}

/* Fills the batch from the next `count` events, and returns how many entries that made. */
static size_t fill(struct batch *batch, struct feeder *feeder, const struct step *step,
                   size_t count)
{
    const struct queued_list *list = &feeder->queue.events;
    const uint32_t *position = list->items + list->first, *end = position + count;
    const uint32_t *last = list->items + list->count - 1;
    const struct numbered *numbers = step->numbered;
    unsigned char *data = feeder->queue.ring->data;
    uint32_t mask = feeder->queue.rings->size - 1;
    uint64_t earliest = step->after + 1, bytes = 0;
    struct capture_entry *entry = batch->entries;
    for (; position < end; position++) {
        if (LIKELY(last - position >= PREFETCH_EVENTS))
            __builtin_prefetch(data + (position[PREFETCH_EVENTS] & mask) + sizeof(struct record));
        struct record *record = (struct record *)(data + (*position & mask));
        const struct numbered *numbered = &numbers[record->probe];
        if (UNLIKELY(numbered->is_hidden))
            continue;
        uint32_t thread = thread_of(batch, step, record->state);
        if (UNLIKELY(thread == 0)) {
            feeder->orphans++;
            continue;
        }
        if (UNLIKELY(numbered->blob_end > 0))
            request_blobs(batch, step, numbered, record);
        /* Only a clock that ran backwards puts an event behind the watermark. */
        *entry++ = (struct capture_entry){MAX_OF(record->time, earliest), record->fields,
                                          numbered->in_capture, thread};
        bytes += record->size;
    }
    serve_requests(batch, step);
    feeder->bytes += bytes;
    return (size_t)(entry - batch->entries);
}

void feeder_run(struct feeder *feeder, const struct step *step)
{
    struct batch batch;
    batch.request_count = 0;
    memset(batch.recent, 0, sizeof batch.recent);
    feeder->events = feeder->bytes = feeder->orphans = 0;
    for (size_t left = queue_count_until(&feeder->queue, step->until); left > 0;) {
        size_t taken = MIN_OF(left, (size_t)CAPTURE_BATCH);
        size_t count = fill(&batch, feeder, step, taken);
        capture_lane_append_batch(feeder->lane, batch.entries, count);
        feeder->events += count;
        feeder->queue.events.first += taken;
        left -= taken;
    }
}
