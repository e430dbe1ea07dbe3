/* vtimestamp: the time that a thread has spent on a CPU. */
#ifndef RECORD_PLAN_RUN_TIME_H
#define RECORD_PLAN_RUN_TIME_H

#include "record/bpf/machine.h"
#include "record/bpf/probe.h"

/* Starts to follow context switches. It must come before any probe is attached. */
bool run_time_prepare(struct machine *machine, int *storage_fd, struct error *error);

/* `*storage_fd` is read only when the fact is emitted, so it may be set after this call. */
struct fact run_time_fact(const int *storage_fd);

#endif
