/* The reading end of one CPU's ring: its committed records in time order. */
#ifndef RECORD_DRAIN_QUEUE_H
#define RECORD_DRAIN_QUEUE_H

#include "base/vector.h"
#include "format/model.h"
#include "record/ring.h"

struct queued {
    uint64_t time;
    uint64_t position;
};

struct queued_list {
    struct queued *items;
    size_t first, count, capacity; /* those before `first` are done with */
};

struct queue {
    _Alignas(64) const struct rings *rings;
    struct ring *ring;
    uint32_t cpu;
    uint64_t scanned;        /* the position up to which records are in the lists */
    uint64_t complete_until; /* every record up to this time is in them */
    struct queued_list events;
    struct queued_list unfinished; /* those of `events` with a payload or a finisher */
    struct queued_list others;     /* thread records and patches, in ring order */
    uint64_t lost;                 /* how many losses have been reported */
    bool is_out_of_memory;
};

static inline struct record *queue_record(const struct queue *queue, uint64_t position)
{
    return (struct record *)(queue->ring->data + (position & (queue->rings->size - 1)));
}

/*
 * Takes in what has been committed. `now` must have been read from the clock before the call.
 * `needs_finishing` is indexed by a record's probe.
 */
void queue_scan(struct queue *queue, uint64_t now, const bool *needs_finishing);

/* The latest time such that the events up to it take about `bytes` of the ring, at most. */
uint64_t queue_time_within(const struct queue *queue, uint64_t bytes);

/* Gives the kernel back the room of the records that are done with. */
void queue_release(struct queue *queue);

/* False if nothing more has been lost. `since` is when the last call was made. */
bool queue_take_loss(struct queue *queue, uint64_t since, struct capture_loss *loss);

void queue_free(struct queue *queue);

#endif
