#include "record/drain/feeder.h"

#include "format/intake.h"

enum {
    PREFETCH_DISTANCE = 2048,
    RECENT_THREADS = 32,
};

struct recent_thread {
    uint32_t serial, id;
};

struct feeding {
    const struct feed_span *span;
    struct feeder *feeder;
    size_t skipped;
    struct recent_thread recent[RECENT_THREADS]; /* a cache, by serial % RECENT_THREADS */
    struct blobs blobs;
    struct capture_intake intake;
};

/* The id of the thread's definition, or 0. */
static uint32_t thread_of(struct feeding *feeding, uint32_t serial)
{
    struct recent_thread *recent = &feeding->recent[serial % RECENT_THREADS];
    if (LIKELY(recent->serial == serial))
        return recent->id;
    struct thread_entry *state = threads_find(feeding->span->threads, serial);
    uint32_t id = state ? thread_state_define(state, feeding->span->writer) : 0;
    if (id != 0)
        *recent = (struct recent_thread){serial, id};
    return id;
}

/* Defines the event's thread and asks for its blobs. Returns the thread's id, or 0 to skip it. */
static uint32_t prepare(struct feeding *feeding, struct record *record)
{
    const struct numbered *numbered = &feeding->span->numbered[record->probe];
    uint32_t thread = numbered->is_hidden ? 0 : thread_of(feeding, record->state);
    if (thread == 0) {
        feeding->skipped++;
        feeding->feeder->orphans += !numbered->is_hidden;
    } else if (numbered->blob_end > 0) {
        finisher_ask_blobs(feeding->span->finisher, numbered->enabling, record,
                           numbered->first_blob, numbered->blob_end, &feeding->blobs);
    }
    return thread;
}

struct feed_walk {
    const uint32_t *next, *end;
    struct capture_cursor cursor;
};

/* The fast path: appends events for as long as they have no payload and their thread is cached. */
static NEVER_INLINE void feed_plain(struct feed_walk *walk, const struct feeding *feeding)
{
    const unsigned char *data = feeding->feeder->queue.ring->data;
    uint32_t mask = feeding->feeder->queue.rings->size - 1;
    const uint32_t *if_plain = feeding->span->if_plain;
    const uint32_t *next = walk->next, *end = walk->end;
    struct capture_cursor cursor = walk->cursor;
    for (; next < end; next++) {
        const struct record *record = (const void *)(data + (*next & mask));
        __builtin_prefetch((const char *)record + PREFETCH_DISTANCE);
        struct recent_thread recent = feeding->recent[record->state % RECENT_THREADS];
        if (recent.serial != record->state ||
            !capture_cursor_add(&cursor, if_plain[record->probe], record->time, recent.id,
                                record->fields))
            break;
    }
    walk->next = next;
    walk->cursor = cursor;
}

/*
 * An event can arrive behind the watermark, if its CPU stood still in the middle of a context
 * switch (see emit_share_clock()) or the clock ran backwards. It gets the first time that is still
 * free.
 */
static uint64_t time_of(const struct record *record, const struct feed_span *span, uint64_t last)
{
    if (LIKELY(record->time > span->after))
        return MAX_OF(record->time, last);
    return MIN_OF(MAX_OF(last, span->after) + 1, span->until);
}

static void feed_one(struct feed_walk *walk, struct feeding *feeding)
{
    struct record *record = queue_record(&feeding->feeder->queue, *walk->next++);
    __builtin_prefetch((const char *)record + PREFETCH_DISTANCE + 64);
    __builtin_prefetch((const char *)record + PREFETCH_DISTANCE + 128);
    uint32_t thread = prepare(feeding, record);
    uint32_t probe = feeding->span->numbered[record->probe].in_capture;
    uint64_t time = time_of(record, feeding->span, walk->cursor.time);
    if (thread == 0 || capture_cursor_add(&walk->cursor, probe, time, thread, record->fields))
        return;
    blobs_settle(&feeding->blobs);
    walk->cursor =
        capture_intake_add(&feeding->intake, walk->cursor, probe, time, thread, record->fields);
}

void feeder_run(struct feeder *feeder, const struct feed_span *span)
{
    struct queued_list *list = &feeder->queue.events;
    size_t count = queue_count_until(&feeder->queue, span->until);
    feeder->events = feeder->bytes = feeder->orphans = 0;
    if (count == 0)
        return;
    struct feeding feeding;
    feeding.span = span;
    feeding.feeder = feeder;
    feeding.skipped = 0;
    /*
     * Empties the cache. Entry i gets the serial i + 1, which belongs in another entry, so that no
     * lookup can match it.
     */
    for (uint32_t i = 0; i < RECENT_THREADS; i++)
        feeding.recent[i] = (struct recent_thread){i + 1, 0};
    blobs_begin(&feeding.blobs, span->writer);
    struct feed_walk walk = {list->items + list->first, list->items + list->first + count,
                             capture_intake_begin(&feeding.intake, feeder->stream, count)};
    while (walk.next < walk.end) {
        feed_one(&walk, &feeding);
        feed_plain(&walk, &feeding);
    }
    blobs_settle(&feeding.blobs);
    capture_intake_end(&feeding.intake, walk.cursor);
    feeder->events = count - feeding.skipped;
    feeder->bytes = queue_pass(&feeder->queue, count);
}
