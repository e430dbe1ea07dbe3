/*
 * The thread records that events may still refer to, by serial.
 *
 * Nothing reports that a record has gone out of use. Instead the epoch changes now and then, each
 * thread restates itself at its next event, and a while later the older records are dropped.
 */
#ifndef RECORD_DRAIN_THREADS_H
#define RECORD_DRAIN_THREADS_H

#include "base/map.h"
#include "record/bpf/probe.h"
#include "record/rings/ring.h"

struct thread_entry {
    struct capture_thread thread;
    uint32_t epoch;
    uint64_t exec_count; /* the kernel's, which a child inherits */
    uint64_t definition; /* the low half of a segment's number, then the id in it */
    uint32_t storage[];  /* the ancestors, then the strings */
};

struct thread_table {
    struct map by_serial;
    struct map by_space, by_pid; /* to the latest state with `psargs` */
    uint64_t salt;
    struct buffer scratch;
};

/* False when memory runs out. */
bool threads_add(struct thread_table *threads, const struct record *record);

/* These two may run on several threads at once. NULL if the serial is unknown. */
struct thread_entry *threads_find(const struct thread_table *threads, uint32_t serial);
uint32_t thread_state_define(struct thread_entry *state, struct capture_writer *writer);

/* Forgets the records of other epochs. False when memory runs out. */
bool threads_keep_epoch(struct thread_table *threads, uint32_t epoch);

void threads_free(struct thread_table *threads);

#endif
