/* A progress bar on stderr. It appears only on a terminal, and only once the work has been long. */
#ifndef TOOLS_CLI_PROGRESS_H
#define TOOLS_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/notes.h"

struct cli_progress {
    uint64_t next_drawing; /* on the monotonic clock */
    bool is_drawn;
};

struct cli_progress cli_progress_start(void);

/* Cheap enough for every round. A `total` of 0 is unknown, and draws nothing. */
void cli_progress_show(struct cli_progress *progress, uint64_t done, uint64_t total);

/* For library code, which then calls cli_progress_show(). */
struct progress cli_progress_hook(struct cli_progress *progress);

/* Wipes the bar. It comes back only after another wait, so that it keeps out of flowing output. */
void cli_progress_end(struct cli_progress *progress);

#endif
