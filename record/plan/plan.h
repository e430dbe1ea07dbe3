/* From a compiled D program to the probes to enable, each with its facts and its filter. */
#ifndef RECORD_PLAN_PLAN_H
#define RECORD_PLAN_PLAN_H

#include "format/model.h"
#include "record/plan/selection.h"

struct d_program;
struct plan;

struct plan_options {
    struct capture_strings with; /* --with */
    const struct notes *notes;
};

/* Needs no privilege. The program, the registry and the selection must outlive the plan. */
struct plan *plan_open(const struct d_program *program, struct registry *registry,
                       const struct selection *selection, const struct plan_options *options,
                       struct error *error);
void plan_close(struct plan *plan);

/* In order of probe id. plan_add_probe() adds to the end. */
struct enabling *const *plan_enablings(const struct plan *plan, size_t *count);

/* Enables a probe that appeared after planning, if the program matches it. */
bool plan_add_probe(struct plan *plan, const struct probe *probe, struct error *error);

/* Creates any maps that the plan's own BPF uses. It runs before anything is emitted. */
bool plan_prepare(struct plan *plan, struct machine *machine, struct error *error);

/* Fills in the kernel types and variables that the capture must carry. */
bool plan_describe(struct plan *plan, struct capture_info *info, struct error *error);

/* Says once that a test of execname has missed a thread of the process that it names. */
void plan_note_missed_threads(struct plan *plan);

/* Whether plan_prepare() attaches to sched_switch, to keep vtimestamp. */
bool plan_follows_switches(const struct plan *plan);

/* The part of --plan that says what is filtered and copied. */
void plan_print(const struct plan *plan, struct buffer *text);

#endif
