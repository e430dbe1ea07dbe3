/* Tells the kernel side which processes run an interpreter, and which script walks each. */
#ifndef RECORD_STACKS_RUNTIMES_PROCESSES_H
#define RECORD_STACKS_RUNTIMES_PROCESSES_H

#include "record/bpf/machine.h"
#include "record/stacks/runtimes/walk.h"
#include "symbolize/spaces.h"

struct interpreter_processes {
    int interpreters_fd, scripts_fd;
    struct script_step (*scripts)[SCRIPT_MAX_STEPS]; /* mapped; they are never removed */
    uint32_t script_count;
    struct map pids; /* the set of keys in `interpreters_fd` */
};

/* Gives the machine its maps, so it comes before any program that takes a user stack. */
bool interpreter_processes_open(struct interpreter_processes *processes, struct machine *machine,
                                struct error *error);
/* Also after a failure to open. */
void interpreter_processes_close(struct interpreter_processes *processes);

/*
 * A process keeps the first interpreter that it maps. One that finds no room has no script, which
 * its stacks show.
 */
void interpreter_processes_map(struct interpreter_processes *processes, uint32_t pid,
                               const struct mapping *mapping);
void interpreter_processes_fork(struct interpreter_processes *processes, uint32_t pid,
                                uint32_t parent);
void interpreter_processes_forget(struct interpreter_processes *processes, uint32_t pid);

/* Forgets those that have gone. */
void interpreter_processes_sweep(struct interpreter_processes *processes);

#endif
