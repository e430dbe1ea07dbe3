/*
 * Attaches the probes that appear while recording, as processes start and load libraries. That
 * means opening files, reading symbols and waiting for the verifier, so it has a thread of its own.
 * From attacher_start() on, the attachment, the plan and the providers belong to that thread.
 *
 * A probe fires as soon as it is attached, a moment before the drain hears of it here. The drain
 * leaves such events in their ring until then: see queue_scan().
 */
#ifndef RECORD_ATTACHER_H
#define RECORD_ATTACHER_H

#include "record/attachment.h"
#include "record/stacks/background.h"

/* Runs between placing and attaching, with the enablings that are about to be attached. */
struct attacher_hook {
    bool (*call)(void *context, const struct numbered_enabling *enablings, size_t count,
                 struct error *error);
    void *context;
};

struct attacher;

/* Attaches, on this thread, all probes that exist by now. The rest must outlive the attacher. */
struct attacher *attacher_open(struct attachment *attachment, struct plan *plan,
                               struct attacher_hook hook, struct error *error);
bool attacher_start(struct attacher *attacher, struct error *error);

/* Readable when attacher_take() has something to give. */
int attacher_fd(const struct attacher *attacher);
/* Appends the enablings that were attached since the last call. False if attaching has failed. */
bool attacher_take(struct attacher *attacher, struct numbered_enablings *taken,
                   struct error *error);

/*
 * Once the machine has stopped: finds the probes that have appeared up to now, and attaches none.
 * False if that took more than the patience allows.
 */
bool attacher_catch_up(struct attacher *attacher, const struct patience *patience);

/* False if its thread is stuck. Then nothing that it was given may be freed. Takes NULL. */
bool attacher_close(struct attacher *attacher);

#endif
