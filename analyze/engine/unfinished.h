/*
 * census:::unfinished fires at the end in each thread that still has a self-> variable set. By then
 * the segment that described the thread may be gone, so a program with such a clause keeps, beside
 * each thread's variables, who the thread was at its last event.
 */
#ifndef ANALYZE_ENGINE_UNFINISHED_H
#define ANALYZE_ENGINE_UNFINISHED_H

#include "analyze/engine/state.h"

/* Each event of such a program's probes passes through here. Reports faults as fault.h says. */
bool unfinished_note_event(struct engine *engine, struct thread_locals *locals,
                           const struct capture_segment *segment, uint32_t id, bool ends_thread);

#endif
