/* Makes the results of two captures fit to be compared. */
#ifndef ANALYZE_FORMATS_COMPARE_H
#define ANALYZE_FORMATS_COMPARE_H

#include "analyze/formats/results.h"
#include "analyze/replay/catalog.h"

struct compared {
    const char *name;
    const struct catalog *catalog;
    const struct d_program *program;
    struct results *results;
};

/*
 * Notes where the recordings differ in their filters, probes or scope. If `scales`, sets the scales
 * of the first to allow for duration and sample rate. Fails if no aggregation is in both.
 * `*is_unlike` tells whether a difference was noted.
 */
bool compare_prepare(const struct compared *before, const struct compared *after, bool scales,
                     const struct notes *notes, bool *is_unlike, struct error *error);

#endif
