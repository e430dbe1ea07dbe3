/*
 * The critical path of a thread is that thread while it runs or waits for a CPU and, while it is
 * blocked, the critical path of its waker over the same time.
 */
#ifndef ANALYZE_WHY_PATH_H
#define ANALYZE_WHY_PATH_H

#include "analyze/why/events.h"
#include "analyze/why/steps.h"
#include "base/units.h"

/* The stacks of a wait come in an event that follows it, so this much more is read. */
#define WHY_LOOKAHEAD (100 * NS_PER_MS)

struct why_question {
    struct why_who who;
    uint64_t from, until;

    /* Where to take up the trail: a time not before `until`, and what the thread did up to it. */
    uint64_t trail_end;
    enum why_step_kind last_state; /* STEP_RUNNING, STEP_QUEUED or STEP_BLOCKED */
    uint32_t last_cpu;
};

/* After the forward scan. The steps add up to the question's time. Free them either way. */
bool why_follow_path(struct why_events *events, const struct why_question *question,
                     struct why_steps *steps, struct error *error);

struct why_who why_identify(struct why_events *events, const struct capture_thread *thread);

#endif
