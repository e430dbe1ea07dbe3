/*
 * Context switches and wake-ups as ftrace prints them. Perfetto fills its tracks of CPUs and of
 * thread states only from such text, which the JSON carries in one string after all its events.
 */
#ifndef ANALYZE_FORMATS_SWITCHES_H
#define ANALYZE_FORMATS_SWITCHES_H

#include "analyze/print/style.h"
#include "base/interner.h"
#include "base/map.h"

struct switch_line {
    uint64_t time;
    uint32_t cpu, pid, tid, name; /* the name is a number of `names` */
    uint32_t woken;               /* a tid */
    char kind;                    /* see switches.c */
};

/* A zeroed one is empty. */
struct switches {
    VECTOR(struct switch_line) lines;
    struct map threads; /* by tid: the number of its latest line, from 1 */
    struct interner names;
    bool has_arrival, has_departure, has_no_memory;
};

/* Gives the tid that a sched:::wakeup makes runnable, and whether the event's thread did that. */
uint32_t switches_woken(const struct print_event *event, bool *is_by_thread);

/* Takes any event that has a thread. Only those of the scheduler count. */
void switches_take(struct switches *switches, const struct print_event *event);

/* Appends ,"systemTraceEvents":"..." if threads were seen both to get a CPU and to leave one. */
void switches_write(struct switches *switches, struct print_context *context);

void switches_free(struct switches *switches);

#endif
