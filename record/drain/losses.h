/* Turns the rings' counts of lost events into the capture's records of loss, once for each round.
 */
#ifndef RECORD_DRAIN_LOSSES_H
#define RECORD_DRAIN_LOSSES_H

#include "record/drain/feeder.h"

struct loss_tally {
    struct capture_writer *writer;
    const struct numbered *numbered;
    size_t numbered_count;
    uint64_t since;       /* when the counts were last taken */
    size_t record_count;  /* of this round */
    uint64_t event_count; /* likewise */
};

/* Widens the loss to the probe of an enabling. False if the capture has no probe for it. */
bool loss_cover(struct capture_loss *loss, const struct numbered *numbered);

/* Writes what one CPU has lost since the last call. */
void losses_take(struct loss_tally *tally, struct queue *queue);

#endif
