/* Turns the payloads of an event into definitions, and writes their ids over the record's words. */
#ifndef RECORD_DRAIN_FINISHER_H
#define RECORD_DRAIN_FINISHER_H

#include "base/interner.h"
#include "base/map.h"
#include "record/drain/blobs.h"
#include "record/rings/ring.h"

struct finisher {
    struct capture_writer *writer;
    struct stacks *stacks;
    struct map patches; /* by the time and address that they are for */
    struct buffer scratch;

    /* What the repeatable facts of events have come to in this segment, by their payloads. */
    struct interner seen;
    VECTOR(size_t) starts; /* in `results`, for each of those */
    VECTOR(uint64_t) results;
    uint64_t segment;
    struct buffer key;
};

/* Whether events of this enabling must go through finisher_run(), in time order over all CPUs. */
bool finisher_is_needed(const struct enabling *enabling);

/* Keeps a copy of a patch record. False when memory runs out. */
bool finisher_add_patch(struct finisher *finisher, const struct record *record);

/* Whether the event lacks a path that a patch has yet to bring. */
bool finisher_awaits_patch(const struct finisher *finisher, const struct enabling *enabling,
                           const struct record *record);

void finisher_run(struct finisher *finisher, const struct enabling *enabling,
                  const struct capture_thread *thread, struct record *record);

/*
 * For an event that does not need finisher_run(), since its payloads are plain blobs. Any thread
 * may call it. The fields from `first` to `end` hold their blobs' ids after the next
 * blobs_settle().
 */
void finisher_ask_blobs(const struct finisher *finisher, const struct enabling *enabling,
                        struct record *record, uint32_t first, uint32_t end, struct blobs *blobs);

/* Drops the patches for events up to this time. */
void finisher_retire(struct finisher *finisher, uint64_t time);

void finisher_free(struct finisher *finisher);

#endif
