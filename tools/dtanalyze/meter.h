/* The progress bar of a replay. It gives way to results that go to the same terminal. */
#ifndef TOOLS_DTANALYZE_METER_H
#define TOOLS_DTANALYZE_METER_H

#include <pthread.h>

#include "analyze/analyze.h"
#include "tools/cli/progress.h"

/* Zeroed, it does nothing. */
struct progress_meter {
    const struct capture_status *status;
    struct print_sink sink;
    pthread_mutex_t lock; /* results may be written by another thread than the one that reads */
    struct cli_progress progress;
    bool is_line_open;
};

/* Takes the output's progress hook, and stands before its sink. The meter must not move. `status`
 * may be NULL. */
void meter_attach(struct progress_meter *meter, const struct capture_status *status,
                  struct analyze_output *output);
void meter_close(struct progress_meter *meter);

#endif
