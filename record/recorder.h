/*
 * Runs a plan on this machine:
 *
 *     recorder_open (attached, but idle) -> recorder_start -> recorder_step ... -> recorder_finish
 *
 * Between steps, wait until recorder_fd() is readable or recorder_timeout() has passed.
 * All calls but those that stop it belong to one thread, which is also the one that calls the sink.
 */
#ifndef RECORD_RECORDER_H
#define RECORD_RECORDER_H

#include "record/drain/drain.h"
#include "record/plan/plan.h"
#include "record/providers/census/walker.h"
#include "record/rings/early.h"

struct recorder;

struct recorder_options {
    struct plan *plan;
    struct registry *registry;
    const struct scope_options *scope;
    uint64_t ring_size; /* for each CPU; 0 chooses */
    const struct notes *notes;
    struct early_rings *early_rings;
    double overhead; /* in percent of all CPUs; 0 for no limit */
};

struct recorder_output {
    struct capture_sink sink;
    struct round_hook after_round;
    /* Takes the place of capture_writer_finish() unless NULL. It gets after_round's context. */
    bool (*finish)(void *context, struct capture_writer *writer, const char *reason,
                   struct error *error);
};

/* What the options point to must outlive the recorder. */
struct recorder *recorder_open(const struct recorder_options *options, struct error *error);

/* Adds what the machine and the plan know to `info`, writes it, and lets events flow. */
bool recorder_start(struct recorder *recorder, struct capture_info *info,
                    const struct recorder_output *output, struct error *error);

int recorder_fd(const struct recorder *recorder);
int recorder_timeout(const struct recorder *recorder); /* in milliseconds */
bool recorder_step(struct recorder *recorder, struct error *error);

/* What takes the census, or NULL if the program asks for none. */
struct census_walker *recorder_census(const struct recorder *recorder);

/*
 * Stops all probes at once, and fixes the time at which the capture ends. Any thread may call it;
 * the first reason counts, and is not copied.
 */
void recorder_stop(struct recorder *recorder, const char *reason);
/* The same for a guard: recorder_finish() then waits at most half a second for files to load. */
void recorder_stop_soon(struct recorder *recorder, const char *reason);
/* NULL until then. */
const char *recorder_stop_reason(const struct recorder *recorder);

/* After recorder_stop(): writes the last events and the end of the capture. */
bool recorder_finish(struct recorder *recorder, struct error *error);

/*
 * After any failure: stops, and ends the capture with all that can still be saved. It does nothing
 * if the capture has not begun, or has been ended.
 */
void recorder_abort(struct recorder *recorder);

struct drain_totals recorder_totals(const struct recorder *recorder);
uint64_t recorder_elapsed(const struct recorder *recorder);

/*
 * Detaches everything. False if one of its threads is stuck, as on a hung mount. That thread still
 * uses what the options point to, so the process should exit without freeing it.
 */
bool recorder_close(struct recorder *recorder);

#endif
