/*
 * Work that may take long or never end, such as reading a file on a hung mount, runs on a thread of
 * its own. Whoever needs the result waits only while that does no harm, and else goes on without.
 *
 * A clock cannot tell a hung thread from one on a crowded machine, so the waiter watches the
 * thread's CPU time instead. It gives up when the thread has not run for a second, when events are
 * about to be lost, or when a guard has stopped the recording and half a second of work is spent.
 */
#ifndef RECORD_STACKS_BACKGROUND_H
#define RECORD_STACKS_BACKGROUND_H

#include <stdatomic.h>

#include "base/error.h"
#include "base/notes.h"

/* What all waits of a recording share. Any thread may use it. Zeroed, it is in no hurry. */
struct haste {
    atomic_bool is_hurried;
    _Atomic uint64_t spent; /* nanoseconds of work that were waited for since */
    atomic_bool has_noted;
};

struct patience {
    struct haste *haste;
    const struct notes *notes;
    bool (*is_pressed)(void *context); /* whether events will soon be lost; may be NULL */
    void *context;
    bool is_brief; /* after a guard, wait half a second by the clock, however crowded the machine */
};

struct background;

/* Sets `*background` before `run` starts, or to NULL on failure. */
bool background_start(struct background **background, void (*run)(void *context), void *context,
                      struct error *error);

/*
 * Waits until `run` has returned, or has answered every request. False if patience ran out first;
 * it is cheap to try again. One thread at a time may wait.
 */
bool background_await(struct background *background, const struct patience *patience);
/* The same for work that names frames. A recording's first failure gets a note about `file`. */
bool background_await_file(struct background *background, const struct patience *patience,
                           const char *file);
bool background_is_done(struct background *background);

/*
 * For a thread that serves requests in a loop. It takes the number of the latest request, does its
 * work, and answers with that number. Waking it is up to the caller.
 */
void background_request(struct background *background);
uint64_t background_latest_request(struct background *background);
void background_answer(struct background *background, uint64_t request);

/*
 * Both free the handle, and take NULL. The first waits for `run` to return, however long that
 * takes. The second does not wait: `discard`, unless NULL, gets the context once `run` has
 * returned, on either thread.
 */
void background_join(struct background *background);
void background_abandon(struct background *background, void (*discard)(void *context));

/* Gives a thread that was told to end a moment for it. If it has not ended, it is abandoned. */
bool background_end(struct background *background);

#endif
