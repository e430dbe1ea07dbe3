/* What the amounts of an aggregation measure. D has no units, so this follows where they come from.
 */
#ifndef ANALYZE_FORMATS_MEASURES_H
#define ANALYZE_FORMATS_MEASURES_H

#include "analyze/replay/catalog.h"

/* "nanoseconds", "microseconds", "milliseconds", "seconds", "bytes", or else "count". NULL when
 * memory runs out. */
const char *measure_unit(const struct d_program *program, const struct catalog *catalog,
                         const struct d_aggregation *aggregation);

/* Samples a second on each CPU, or 0 unless nothing but profile probes feed the aggregation. */
double measure_sample_rate(const struct d_program *program, const struct catalog *catalog,
                           const struct d_aggregation *aggregation);

/* Whether the program's normalize() divides what the aggregation shows. */
bool measure_is_normalized(const struct d_program *program,
                           const struct d_aggregation *aggregation);

#endif
