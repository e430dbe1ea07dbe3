/*
 * Plays the watcher's changes in step with the events. Events are finished in time order, so the
 * address spaces need no history: they are brought up to each event's time as it comes.
 */
#ifndef RECORD_STACKS_TIMELINE_H
#define RECORD_STACKS_TIMELINE_H

#include "record/stacks/kernel.h"
#include "record/stacks/stacks.h"
#include "record/stacks/watcher.h"

struct timeline {
    const struct machine *machine;
    struct notes notes;
    struct watcher *watcher;
    struct kernel_code *kernel;
    struct spaces spaces;
    struct changes pending; /* by time; those before `played` are over */
    size_t played;
    void (*mapped)(void *context, const struct mapped_code *code); /* may be NULL */
    void *mapped_context;
    bool is_out_of_memory, noted_gap, noted_descriptors;
};

bool timeline_open(struct timeline *timeline, const struct machine *machine,
                   const struct notes *notes, struct error *error);
void timeline_close(struct timeline *timeline);

/* Takes in the changes up to now. */
bool timeline_poll(struct timeline *timeline, struct error *error);
void timeline_advance(struct timeline *timeline, uint64_t time);
/* Frees the processes and files that no event after `finished` can need. */
void timeline_sweep(struct timeline *timeline, uint64_t finished, uint64_t now);

#endif
