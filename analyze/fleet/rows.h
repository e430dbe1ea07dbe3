/* The rows of a program's aggregations as bytes, with their strings and stacks spelled out. */
#ifndef ANALYZE_FLEET_ROWS_H
#define ANALYZE_FLEET_ROWS_H

#include "analyze/aggregate/aggregate.h"
#include "format/wire/bytes.h"

/* Running out of memory shows in `out`. */
void fleet_rows_write(const struct aggregates *set, struct buffer *out);

/* Merges untrusted rows into a set of the same shape. After a failure the set is of no use. */
bool fleet_rows_merge(struct aggregates *set, struct cursor rows, struct error *error);

#endif
