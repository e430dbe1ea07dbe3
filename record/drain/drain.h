/* Moves events from the rings into the capture, and decides where its rounds end. */
#ifndef RECORD_DRAIN_DRAIN_H
#define RECORD_DRAIN_DRAIN_H

#include "record/bpf/machine.h"
#include "record/bpf/probe.h"

struct drain;

struct drain_totals {
    uint64_t events, lost;
};

/* One that runs after each round is written may start a segment. */
struct round_hook {
    bool (*call)(void *context, struct capture_writer *writer, uint64_t watermark,
                 struct error *error); /* or NULL */
    void *context;
};

/* The machine and the writer must outlive it. Events start after `start_time`. */
struct drain *drain_open(struct machine *machine, struct capture_writer *writer,
                         uint64_t start_time, struct round_hook after_round, struct error *error);
void drain_close(struct drain *drain);

/* The hook may add losses to each round, just before it is written. */
void drain_before_round(struct drain *drain, struct round_hook hook);

/* Needed before any event with a fact that `needs_stacks`. */
void drain_use_stacks(struct drain *drain, struct stacks *stacks);

/*
 * `call` gives the number of an enabling that `find_process_probe` returned. If the enabling is
 * new, it first adds it with drain_add_enabling().
 */
struct process_probe_hook {
    bool (*call)(void *context, const struct enabling *process_probe, uint32_t *number,
                 struct error *error);
    void *context;
};

/* Needed before any event of an enabling that has per-process probes. */
void drain_use_process_probes(struct drain *drain, struct process_probe_hook hook);

/*
 * `number` is what its records carry. The capture numbers its probes in the order added, and skips
 * hidden enablings.
 */
bool drain_add_enabling(struct drain *drain, const struct enabling *enabling, uint32_t number,
                        struct error *error);

/* Empties the rings as far as order allows. A round ends whenever it is large or old enough. */
bool drain_run(struct drain *drain, struct error *error);

/* Whether a ring is so full that events will soon be lost. */
bool drain_is_pressed(const struct drain *drain);

/* When drain_run() should be called again, even if the doorbell has not rung. */
uint64_t drain_deadline(const struct drain *drain);

/* Once the programs have stopped: takes all that is left and ends the round. */
bool drain_flush(struct drain *drain, struct error *error);

/* Widens a loss to the probe of an enabling that was added. False if the capture has none for it.
 */
bool drain_cover(const struct drain *drain, uint32_t number, struct capture_loss *loss);
void drain_add_loss(struct drain *drain, const struct capture_loss *loss);
struct drain_totals drain_totals(const struct drain *drain);

#endif
