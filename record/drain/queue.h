/* The reading end of one CPU's ring: its committed records in time order. */
#ifndef RECORD_DRAIN_QUEUE_H
#define RECORD_DRAIN_QUEUE_H

#include "base/vector.h"
#include "format/model.h"
#include "record/rings/ring.h"

/* A list of records. Each is given by the low 32 bits of its position, which cover any ring. */
struct queued_list {
    uint32_t *items;
    size_t first, count, capacity; /* those before `first` have been consumed */
};

struct queue {
    _Alignas(64) const struct rings *rings;
    struct ring *ring;
    uint32_t cpu;
    uint64_t scanned;        /* the position up to which records are in the lists */
    uint64_t complete_until; /* every record up to this time is in the lists */
    size_t mapped;           /* how much of the ring's data has been mapped in advance */
    uint64_t latest;         /* the time of the latest event in the lists */
    struct queued_list events;
    struct queued_list in_turn; /* the events to finish in time order over all CPUs */
    struct queued_list retried; /* those of `events` that may await a patch */
    struct queued_list others;  /* thread records and patches, in ring order */
    bool is_out_of_memory;
};

/* What a scan needs to know of an enabling. */
struct queue_traits {
    bool is_special; /* it is finished in turn, has payloads, or is unknown */
    bool is_unknown; /* no enabling has this number yet */
    bool is_in_turn;
    uint8_t first_payload, payload_end; /* its fields with payloads lie between these */
};

struct queue_scan {
    uint64_t now;                      /* read from the clock before the scan */
    const struct queue_traits *traits; /* by a record's probe */
    uint32_t trait_count;
    bool is_last; /* the programs have stopped, and nothing may be left for later */
};

static inline struct record *queue_record(const struct queue *queue, uint32_t position)
{
    return (struct record *)(queue->ring->data + (position & (queue->rings->size - 1)));
}

/* The first record of the list that has not been consumed, or NULL. */
static inline struct record *queue_first(const struct queue *queue, const struct queued_list *list)
{
    return list->first < list->count ? queue_record(queue, list->items[list->first]) : NULL;
}

/*
 * Takes in what has been committed. It stops at an event of an unknown enabling, which is being
 * attached just now. If that takes long, such events are dropped: the capture will say that their
 * probe was attached after them. The last scan does not wait for a record that stays open: it
 * counts that one as lost, and takes those behind it.
 */
void queue_scan(struct queue *queue, const struct queue_scan *scan);

/* The bytes of ring from the first unconsumed event to the end of what has been scanned. */
uint32_t queue_waiting(const struct queue *queue);

/* Whether three quarters of the ring are in use. */
bool queue_is_pressed(const struct queue *queue);

/* How many unconsumed events are no later than `time`. */
size_t queue_count_until(const struct queue *queue, uint64_t time);

/* Consumes the next `count` events. Returns how many bytes of the ring they spanned. */
uint64_t queue_pass(struct queue *queue, size_t count);

/* The latest time such that the events up to it take about `bytes` of the ring, at most. */
uint64_t queue_time_within(const struct queue *queue, uint64_t bytes);

/*
 * Gives the kernel back the space of the events up to `watermark`, which must have been consumed.
 */
void queue_release(struct queue *queue, uint64_t watermark);

void queue_free(struct queue *queue);

#endif
