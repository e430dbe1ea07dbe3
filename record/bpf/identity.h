/*
 * The recorder's pid, cgroup and time namespaces as the kernel sees them. BPF programs see the
 * kernel's own numbers, and need these to turn them into the recorder's.
 */
#ifndef RECORD_BPF_IDENTITY_H
#define RECORD_BPF_IDENTITY_H

#include "record/kernel/types.h"

struct identity {
    uint64_t pid_namespace; /* the address of the recorder's */
    uint32_t pid_level;     /* its depth; 0 outside any container */
    uint64_t cgroup_root;   /* the address of the cgroup that is "/" to the recorder */
    uint32_t cgroup_level;
    int64_t clock_offset; /* the kernel's monotonic clock minus that of our time namespace */
};

/* Runs a BPF program to find out, so this is where a lack of privilege shows. */
bool identity_find(struct identity *identity, struct kernel_types *kernel, struct error *error);

/* The clock of events. */
uint64_t identity_now(const struct identity *identity);
/* The wall clock minus the clock of events. */
int64_t identity_wall_offset(const struct identity *identity);

#endif
