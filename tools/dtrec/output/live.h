/*
 * Runs the program over the recording as it is made, on a thread of its own: to print its output,
 * or only to learn when it calls exit() and snapshot(). Draining never waits for it.
 */
#ifndef TOOLS_DTREC_OUTPUT_LIVE_H
#define TOOLS_DTREC_OUTPUT_LIVE_H

#include "analyze/analyze.h"
#include "tools/dtrec/output/store.h"

struct live_setup {
    const struct d_program *program;
    const struct output_settings *settings;
    struct notes notes;
    struct analyze_hooks hooks; /* from cli_console_permit() */
    struct store store;         /* for its snapshot() */
};

struct live;

/* Whether recording this program needs it to be run. */
bool live_is_needed(const struct live_setup *setup);

struct live *live_open(const struct live_setup *setup, struct error *error);

/* These are for the writer's thread. */
bool live_write(struct live *live, const void *bytes, size_t size, struct error *error);
void live_end_round(struct live *live, struct capture_writer *writer);

/* The program has seen everything up to this time. */
uint64_t live_progress(const struct live *live);

/* Why there is no use in recording more, or NULL. */
const char *live_stop_reason(const struct live *live);

/* Waits for the rest of the output. Leaves `*status` alone unless the program called exit(). */
bool live_close(struct live *live, int *status, struct error *error);

#endif
