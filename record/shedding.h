/*
 * Keeps a recording within --overhead. A thread adds up the time in the probes and in the recorder.
 * Over the budget it turns off the costliest group of sites (bpf/meter.h), and later tries them
 * again. Each round of the capture says which probes were off during it, as a loss.
 */
#ifndef RECORD_SHEDDING_H
#define RECORD_SHEDDING_H

#include "record/attachment.h"

struct shedding;

/* `percent` is of the time of all online CPUs. The attachment must have settled. */
struct shedding *shedding_start(struct attachment *attachment, double percent, struct error *error);

/* Confines a loss to the probe of an enabling. False if the capture has no probe for it. */
struct loss_cover_hook {
    bool (*call)(void *context, const struct enabling *enabling, struct capture_loss *loss);
    void *context;
};

/* Adds what was off since the last call, up to `until`. False when memory runs out. */
bool shedding_write_losses(struct shedding *shedding, struct capture_writer *writer, uint64_t until,
                           struct loss_cover_hook cover);

/* Takes NULL. */
void shedding_close(struct shedding *shedding);

#endif
