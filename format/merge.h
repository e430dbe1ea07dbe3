/*
 * A round's events one by one, ordered by time, then CPU, then position.
 *
 * Loading does the decoding, so one thread may load the next round into a second merge while
 * another steps through this one. A loaded merge takes about as much memory as its round weighs.
 */
#ifndef FORMAT_MERGE_H
#define FORMAT_MERGE_H

#include "format/reader.h"

struct capture_event {
    uint64_t time;
    const struct capture_probe *probe;
    uint32_t cpu;
    uint32_t thread;        /* an id in the round's segment */
    const uint64_t *values; /* one for each field of the probe; those not selected are 0 */
};

struct capture_merge;

struct capture_merge *capture_merge_open(struct error *error);

/* Events always get their time and thread, whatever the selection. Fails as capture_decode(). */
bool capture_merge_load(struct capture_merge *merge, const struct capture_round *round,
                        const struct capture_selection *selection, struct error *error);

/* NULL after the last. The event lasts until the next call. */
const struct capture_event *capture_merge_next(struct capture_merge *merge);

void capture_merge_close(struct capture_merge *merge);

#endif
