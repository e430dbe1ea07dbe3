/*
 * --pid, --tid, --process and --cgroup: which events belong to the threads that were asked for.
 *
 * Most events belong to the thread that they fire in. But a disk completes a request, a packet
 * arrives and a thread is woken in whichever thread is running, so those go by their owner, as they
 * do under dtrec's --tree.
 *
 * A program's longwait narrows too, where the recording took shorter waits.
 */
#ifndef ANALYZE_REPLAY_NARROWING_H
#define ANALYZE_REPLAY_NARROWING_H

#include "analyze/analyze.h"
#include "base/map.h"
#include "dlang/program.h"
#include "format/merge.h"

struct narrowing {
    struct analyze_narrowing wanted;
    VECTOR(struct ownership) probes; /* by index; filled in as probes are met */

    uint64_t serial;
    VECTOR(bool) is_wanted;        /* by a thread's id in that segment */
    struct map processes, threads; /* the pids and tids whose latest records are wanted */
    struct map requests;           /* the wanted disk requests that are in flight */
    uint64_t shortest_wait;        /* that fires sched:::long-wait; or 0 */
    bool is_set, has_matched, has_no_memory;
};

bool narrowing_is_set(const struct analyze_narrowing *wanted);

/* The program's longwait if that leaves out waits which the capture may hold, or else 0. */
uint64_t narrowing_shortest_wait(const struct d_program *program,
                                 const struct capture_reader *reader);
bool narrowing_takes_thread(const struct analyze_narrowing *wanted,
                            const struct capture_thread *thread);

/* Fails if the capture cannot tell which threads are meant. */
bool narrowing_check(const struct analyze_narrowing *wanted, const struct capture_info *info,
                     struct error *error);

/* Checks likewise, and adds to `needs`, one for each of the reader's probes, what tells their
 * owners. */
bool narrowing_open(struct narrowing *narrowing, const struct analyze_narrowing *wanted,
                    const struct d_program *program, const struct capture_reader *reader,
                    struct capture_need *needs, struct error *error);

/* It must see every event, in order. A zeroed narrowing takes them all. */
bool narrowing_takes(struct narrowing *narrowing, const struct capture_segment *segment,
                     const struct capture_event *event);

/* After the events: fails if memory ran out, and notes if no thread was wanted. */
bool narrowing_finish(const struct narrowing *narrowing, const struct notes *notes,
                      struct error *error);

/* Appends the flags, each after a space: " --pid 12 --process sh". */
void narrowing_describe(const struct analyze_narrowing *wanted, struct buffer *out);

void narrowing_free(struct narrowing *narrowing);

#endif
