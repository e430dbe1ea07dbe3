/*
 * Notices when a filter's test of execname names a process, and misses a thread of it that has
 * another name. The first such event of each segment is kept, so the analyzer can say so too.
 */
#ifndef RECORD_PLAN_THREAD_NAMES_H
#define RECORD_PLAN_THREAD_NAMES_H

#include "record/plan/code.h"

/* Goes before the probe's filter, and jumps to `kept` for such an event. */
void thread_names_emit_check(struct code *c, struct label kept);

/* Makes the map that those checks write to, if any filter will have one. */
bool thread_names_prepare(struct plan *plan, struct error *error);
/* Whether the probes with this filter get the check. */
bool thread_names_choose(struct plan *plan, const struct term *keep);

void thread_names_close(struct plan *plan);

#endif
