/* Moves one CPU's events from its queue to its stream. Different CPUs' feeders may run at once. */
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
    uint8_t first_blob, blob_end; /* the fields between these may still have payloads */
};

/* What all feeders read during one step. */
struct feed_span {
    struct capture_writer *writer;
    const struct threads *threads;
    const struct finisher *finisher;
    const struct numbered *numbered;
    const uint32_t *if_plain; /* `in_capture`, or NOT_PLAIN if hidden or with payloads left */
    uint64_t after, until;
};

struct feeder {
    struct queue queue;
    struct capture_stream *stream;

    /* Of the last step. */
    uint64_t events, bytes;
    uint64_t orphans; /* events whose thread record is unknown, and which were dropped */
};

/* Those of the step's events that are finished in turn must have been. */
void feeder_run(struct feeder *feeder, const struct feed_span *span);

#endif
