/*
 * Keeps the address spaces and the kernel's code up to date with the event being finished. The
 * watcher runs ahead of the events, so its changes wait here until an event's time has reached
 * theirs. Events are finished in time order, so the address spaces need no history.
 */
#ifndef RECORD_STACKS_UPDATES_H
#define RECORD_STACKS_UPDATES_H

#include "record/stacks/exits.h"
#include "record/stacks/kernel.h"
#include "record/stacks/stacks.h"
#include "record/stacks/watcher.h"

struct updates {
    const struct machine *machine;
    struct patience patience;
    struct watcher *watcher;
    struct kernel_code *kernel;
    struct spaces spaces; /* each mapping's backing is a struct image */
    struct exits exits;
    struct changes pending; /* in time order */
    size_t applied;         /* how many of the pending changes have been applied */
    bool is_out_of_memory, noted_gap, noted_descriptors;
};

bool updates_open(struct updates *updates, struct machine *machine, const struct patience *patience,
                  struct error *error);
/* As watcher_close(). */
bool updates_close(struct updates *updates);

/* Fetches the watcher's changes up to now. */
bool updates_poll(struct updates *updates, struct error *error);
/* Applies the changes up to this time. If memory runs out, the next poll fails. */
void updates_advance(struct updates *updates, uint64_t time);
/* Frees the processes and files that no event after `finished` can need. */
void updates_sweep(struct updates *updates, uint64_t finished, uint64_t now);

#endif
