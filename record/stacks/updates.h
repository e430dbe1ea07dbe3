/*
 * Plays the watcher's changes in step with the events. Events are finished in time order, so the
 * address spaces need no history: they are brought up to each event's time as it comes.
 */
#ifndef RECORD_STACKS_UPDATES_H
#define RECORD_STACKS_UPDATES_H

#include "record/stacks/kernel.h"
#include "record/stacks/stacks.h"
#include "record/stacks/watcher.h"

struct updates {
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

bool updates_open(struct updates *updates, const struct machine *machine, const struct notes *notes,
                  struct error *error);
void updates_close(struct updates *updates);

/* Takes in the changes up to now. */
bool updates_poll(struct updates *updates, struct error *error);
void updates_advance(struct updates *updates, uint64_t time);
/* Frees the processes and files that no event after `finished` can need. */
void updates_sweep(struct updates *updates, uint64_t finished, uint64_t now);

#endif
