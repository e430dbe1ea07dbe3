/*
 * Stops the recording at Ctrl-C, after -d, over the CPU budget and below the free-disk floor.
 * It is a thread of its own, so the probes stop even while the recorder is stuck on a write.
 */
#ifndef TOOLS_DTREC_GUARD_H
#define TOOLS_DTREC_GUARD_H

#include "record/recorder.h"
#include "tools/cli/options.h"

/* Zeroed, they are the defaults. */
struct guard_settings {
    double cpu_budget; /* in percent of one CPU; 0 for none */
    double overhead;   /* in percent of all CPUs; the recorder keeps to it */
    uint64_t disk_floor;
    bool has_disk_floor;
};

struct cli_group guard_settings_group(struct guard_settings *settings);

struct guard;

/* Before any thread starts, so that all of them leave the signals to the guard. */
void guard_block_signals(void);

/*
 * Fails if the disk that `path` is on, if any, is below the floor already. From now until
 * guard_start(), a signal ends the process if the start takes more than another half second.
 */
struct guard *guard_open(const struct guard_settings *settings, const char *path,
                         struct error *error);

/* Call once the recorder has started. A `duration` of 0 is no limit. */
void guard_start(struct guard *guard, struct recorder *recorder, uint64_t duration,
                 const struct notes *notes);

/* Before the recorder is closed. The reason that it gave the recorder dies with it. Takes NULL. */
void guard_close(struct guard *guard);

#endif
