/*
 * A critical path as a tree. A step is what one thread did for a part of its parent's time, summed
 * over all the times that it did the same. The steps below a wait add up to that wait exactly.
 * Texts and stacks are words of one table of names, and 0 where they are not known.
 */
#ifndef ANALYZE_WHY_STEPS_H
#define ANALYZE_WHY_STEPS_H

#include "base/map.h"
#include "base/vector.h"

enum why_step_kind {
    STEP_RUNNING,
    STEP_QUEUED,
    STEP_THROTTLED,
    STEP_BLOCKED, /* the only kind with steps below it */
    STEP_UNKNOWN, /* events are missing */
    STEP_UNBORN,  /* the thread did not exist yet, and its creator is not recorded */

    /* The rest end a path below a blocked thread, and have no thread of their own. */
    STEP_DISK,
    STEP_TIMER,
    STEP_NETWORK,
    STEP_INTERRUPT,
    STEP_OUTSIDE,
    STEP_UNFINISHED,
    STEP_TOO_DEEP,
};

struct why_who {
    uint32_t pid, tid;
    uint64_t name, command;
};

struct why_call {
    uint64_t name, file;
    uint64_t kernel_stack, user_stack;
};

/*
 * Going backward, a wait is met before the entry of the call that it is in. Until that entry the
 * call is open: all its waits share this, and are told apart from others by its address.
 */
struct why_shared_call {
    struct why_call call;
    size_t references;
    bool is_open;
};

struct why_steps {
    VECTOR(struct why_step) list;
    size_t merged_count; /* what the last merge left */
};

struct why_step {
    enum why_step_kind kind;
    uint64_t nanoseconds, count;
    uint64_t first_time;
    struct why_who who;

    struct why_shared_call *shared; /* of a blocked thread */
    /* The waker of a blocked thread, if always the same; the CPU's holder; the process outside. */
    struct why_who other;
    uint64_t place;     /* what the wake-up came through, if always the same; the disk; the peer */
    struct map samples; /* of a running thread: how often each stack was sampled */
    struct why_steps below;
};

void why_shared_call_release(struct why_shared_call *shared);

/* These take over what they are given, also when memory runs out and they return false. */
bool why_steps_add(struct why_steps *steps, struct why_step step);
bool why_steps_move(struct why_steps *to, struct why_steps *from);

/* Merges all that is equal, at every level, and puts the longest first. */
bool why_steps_finish(struct why_steps *steps);

void why_steps_free(struct why_steps *steps);

#endif
