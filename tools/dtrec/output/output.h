/* Where a recording goes: to a store of files or memory, to the running program, or to both. */
#ifndef TOOLS_DTREC_OUTPUT_OUTPUT_H
#define TOOLS_DTREC_OUTPUT_OUTPUT_H

#include "base/notes.h"
#include "dlang/program.h"
#include "format/writer.h"
#include "tools/dtrec/output/settings.h"

struct census_walker;
struct output;

/* Fails before anything is attached if the capture cannot be written. The program must outlive it.
 */
struct output *output_open(const struct output_settings *settings, const struct d_program *program,
                           struct notes notes, struct error *error);

/* These are for the writer's thread. Their context is the output. */
/* Lets the output ask for a census with each file or window. */
void output_use_census(struct output *output, struct census_walker *census);

struct capture_sink output_sink(struct output *output);
bool output_end_round(void *context, struct capture_writer *writer, uint64_t watermark,
                      struct error *error);
bool output_finish(void *context, struct capture_writer *writer, const char *reason,
                   struct error *error);

/* Why the recording should stop, or NULL. */
const char *output_stop_reason(const struct output *output);

/* The bytes of capture so far, including those that a window or a cap has dropped. */
uint64_t output_size(const struct output *output);

/* For SIGUSR1: writes the window, or starts the next file. */
void output_signal(struct output *output);

/* Waits for the program's last output. Sets `*status` if it called exit(). Takes NULL. */
bool output_close(struct output *output, int *status, struct error *error);

#endif
