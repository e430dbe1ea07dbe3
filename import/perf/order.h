/* Puts the records of a perf.data, which come one CPU's buffer at a time, in order of time. */
#ifndef IMPORT_PERF_ORDER_H
#define IMPORT_PERF_ORDER_H

#include "import/perf/input.h"

/* `record` is NULL in place of one that is damaged. */
typedef bool perf_visitor(void *context, const struct perf_record *record, struct error *error);

bool perf_each_record(struct perf_input *input, perf_visitor *visit, void *context,
                      struct error *error);

#endif
