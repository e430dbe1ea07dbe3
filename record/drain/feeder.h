/*
 * Moves one CPU's events from its queue to its stream in the writer. The feeders of different CPUs
 * may run at once.
 */
#ifndef RECORD_DRAIN_FEEDER_H
#define RECORD_DRAIN_FEEDER_H

#include "record/drain/finisher.h"
#include "record/drain/queue.h"
#include "record/drain/threads.h"

#define NOT_PLAIN UINT32_MAX

/* An enabling, by the number that its records carry. */
struct numbered {
    const struct enabling *enabling;
    uint32_t in_capture;
    bool is_hidden;
    uint8_t first_blob, blob_end; /* the range of fields whose payloads are not yet blobs */
};

/* The span of time that one step of the drain feeds, and what every CPU's feeder reads for it. */
struct feed_span {
    struct capture_writer *writer;
    const struct thread_table *threads;
    const struct finisher *finisher;
    const struct numbered *numbered;
    /*
     * By number: the enabling's `in_capture`, or NOT_PLAIN if it is hidden or has blobs to define.
     */
    const uint32_t *if_plain;
    uint64_t after, until;
};

struct feeder {
    struct queue queue;
    struct capture_stream *stream;

    /* Counts for the last call of feeder_run(). */
    uint64_t events, bytes;
    uint64_t orphans; /* events whose thread record is unknown, and which were dropped */
};

/* Feeds the span's events. Those that need finisher_run() must have been through it already. */
void feeder_run(struct feeder *feeder, const struct feed_span *span);

#endif
