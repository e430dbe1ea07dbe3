/* vtimestamp: the time that a thread has spent on a CPU. */
#ifndef RECORD_PLAN_RUN_TIME_H
#define RECORD_PLAN_RUN_TIME_H

#include "base/buffer.h"
#include "record/bpf/machine.h"
#include "record/bpf/probe.h"

/* Starts to follow context switches. It must come before any probe is attached. */
bool run_time_prepare(struct machine *machine, int *storage_fd, struct error *error);

/* Adds the lines of --plan for what that attaches to. */
void run_time_describe_hooks(struct kernel_types *kernel, struct buffer *text);

/* `*storage_fd` is read only when the fact is emitted, so it may be set after this call. */
struct fact run_time_fact(const int *storage_fd);

#endif
