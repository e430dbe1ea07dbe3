/* Runs a D program over a capture in a file, inside the test's own process. */
#ifndef TESTS_SUPPORT_RUNNING_H
#define TESTS_SUPPORT_RUNNING_H

#include "analyze/replay/replay.h"

struct run_request {
    int fd;
    const char *program;
    const char *from, *to; /* may be NULL */
    struct analyze_tuning tuning;
};

struct run_outcome {
    bool ok;
    struct error error;
    struct buffer out, notes;
    struct analyze_result result;
};

void run_over_capture(const struct run_request *request, struct run_outcome *outcome);
void run_outcome_free(struct run_outcome *outcome);

#endif
