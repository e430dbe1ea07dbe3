/*
 * The kernel's reports of what processes map, and when they fork, exec and exit. They come from a
 * perf event on each CPU that counts nothing, which needs no tracefs. Where perf events are
 * forbidden, they come from sideband_hooks.h.
 */
#ifndef RECORD_STACKS_SIDEBAND_H
#define RECORD_STACKS_SIDEBAND_H

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"
#include "record/stacks/region.h"

enum report_kind {
    REPORT_MAP,
    REPORT_FORK, /* of a process, not of a thread */
    REPORT_EXEC,
    REPORT_EXIT,        /* of a process's first thread, which others may outlive */
    REPORT_BPF_PROGRAM, /* the region's path is its name, or "" when it is unloaded */
    REPORT_GAP,         /* reports after this time may be missing */
};

struct sideband_report {
    enum report_kind kind;
    uint32_t pid, parent;
    uint64_t time;
    struct region region;
};

/* A zeroed batch is empty. */
struct report_batch {
    VECTOR(struct sideband_report) reports;
    struct arena paths;
};

struct machine;
struct sideband;

struct sideband *sideband_open(const struct machine *machine, uint64_t now, struct error *error);
void sideband_close(struct sideband *sideband);

/* Readable when there are reports. */
int sideband_fd(const struct sideband *sideband);

/* Replaces the batch with all that has been reported, by time. False when memory runs out. */
bool sideband_read(struct sideband *sideband, uint64_t now, struct report_batch *batch);
void report_batch_free(struct report_batch *batch);

#endif
