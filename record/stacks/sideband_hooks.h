/*
 * The sideband's reports from BPF programs, for a recorder that may not open perf events. The
 * programs sit on the kernel functions that would have told perf, so they see the same changes.
 * They do not give build IDs, and they need a kernel that allows fentry.
 */
#ifndef RECORD_STACKS_SIDEBAND_HOOKS_H
#define RECORD_STACKS_SIDEBAND_HOOKS_H

#include "record/stacks/sideband.h"

struct sideband_hooks;

struct sideband_hooks *sideband_hooks_open(const struct machine *machine, uint64_t now,
                                           struct error *error);
void sideband_hooks_close(struct sideband_hooks *hooks);

/* Readable when there are reports. */
int sideband_hooks_fd(const struct sideband_hooks *hooks);

/* Appends what has been reported. False when memory runs out. */
bool sideband_hooks_read(struct sideband_hooks *hooks, uint64_t now, struct report_batch *batch);

#endif
