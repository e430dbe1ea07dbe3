/* What one run of dtrec works from: its targets, its compiled program and that program's plan. */
#ifndef TOOLS_DTREC_JOB_H
#define TOOLS_DTREC_JOB_H

#include "record/plan/plan.h"
#include "record/rings/early.h"
#include "record/scope/targets.h"
#include "tools/dtrec/settings.h"

struct job {
    const struct dtrec_settings *settings;
    struct notes notes;
    struct notes progress; /* the same, unless the program is quiet */
    struct targets targets;
    struct scope_options scope;
    struct early_rings early_rings;
    struct registry *registry;
    struct d_program *program;       /* NULL for -l with no program */
    struct d_program *first_program; /* the part of it before any --also, which is run */
    struct selection selection;
    struct plan *plan; /* NULL for -l */
    bool is_in_use;    /* by a thread that is stuck, so it must not be freed */
};

/* Does all that the settings ask, and gives the exit status. */
int job_run(const struct dtrec_settings *settings);

/* Needs no privilege and runs no command. Close the job either way. */
bool job_open(struct job *job, const struct dtrec_settings *settings, struct error *error);
void job_close(struct job *job);

void job_note_matches(const struct job *job);

/* The part of a capture's description that the command line gives. */
bool job_describe(const struct job *job, struct capture_info *info, struct arena *arena,
                  struct error *error);

/* -l */
bool job_print_probes(const struct job *job, struct error *error);
/* -e */
bool job_check_sites(const struct job *job, struct error *error);
/* --plan */
bool job_print_plan(const struct job *job, struct error *error);

/*
 * Holds back SIGUSR1, which would kill the process, until job_record() can act on it. Call it
 * before anything else.
 */
void job_hold_signals(void);

/* Records until something stops it. `*status` is what the program should exit with. */
bool job_record(struct job *job, int *status, struct error *error);

#endif
