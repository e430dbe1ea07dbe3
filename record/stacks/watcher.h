/*
 * Follows what recorded processes map, on a thread of its own: a file has to be opened while its
 * process lives, which may be for less time than it takes to write one round of events.
 * The thread that drains the rings takes no lock that this one holds while it reads a file or
 * /proc.
 */
#ifndef RECORD_STACKS_WATCHER_H
#define RECORD_STACKS_WATCHER_H

#include "record/bpf/machine.h"
#include "record/stacks/images.h"
#include "record/stacks/sideband.h"
#include "symbolize/spaces.h"

/* A report from the kernel, with the file that it maps, if any, already opened. */
struct change {
    enum report_kind kind;
    uint32_t pid, parent;
    uint64_t time;
    uint64_t sequence;      /* orders changes of equal time */
    struct mapping mapping; /* its backing is a struct image, or NULL if nothing was mapped */
    char *name;             /* of a BPF program; whoever holds the change frees it */
};

struct changes {
    VECTOR(struct change) list;
};

struct watcher;

/* The first changes, at time 0, describe the processes that are running already. */
struct watcher *watcher_open(struct machine *machine, const struct patience *patience,
                             struct error *error);
/* False if its thread is stuck. Then nothing is freed, and the machine must stay open too. */
bool watcher_close(struct watcher *watcher);

/* Appends every change up to now, unless that takes more than the patience allows. */
bool watcher_take(struct watcher *watcher, struct changes *changes, struct error *error);

/* Closes the images that are neither marked, nor in a change that has yet to be taken. While the
 * watcher is busy it does nothing, and the marks stay. */
void watcher_sweep(struct watcher *watcher);

/* When the latest perishable image was first mapped, or 0 if none was while recording. */
uint64_t watcher_perishable_since(const struct watcher *watcher);
/* Readable from each change of that time until the next watcher_take(). */
int watcher_perishable_fd(const struct watcher *watcher);

/* Whether files went unopened for lack of descriptors. */
bool watcher_ran_out(struct watcher *watcher);

/* Keeps the images that these changes map from being closed by the next sweep. */
void changes_mark_images(const struct changes *changes);
void changes_free(struct changes *changes);

#endif
