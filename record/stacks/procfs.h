/* What /proc says about processes that are still there. Failure means that one has gone. */
#ifndef RECORD_STACKS_PROCFS_H
#define RECORD_STACKS_PROCFS_H

#include <dirent.h>
#include <time.h>

#include "record/stacks/region.h"

/* False if /proc is missing or numbers processes differently from our pid namespace. */
bool procfs_is_ours(void);

/* These stop early, and return false, only if `visit` does or memory runs out. */
bool procfs_each_process(bool (*visit)(void *context, uint32_t pid), void *context);
/* The same for a caller that has opened /proc, because it cannot do without. */
bool procfs_walk(DIR *directory, bool (*visit)(void *context, uint32_t pid), void *context);
bool procfs_each_region(uint32_t pid, bool (*visit)(void *context, const struct region *region),
                        void *context);
/* The same for text in the form of /proc/PID/maps. */
bool procfs_parse_regions(const char *text, size_t size,
                          bool (*visit)(void *context, const struct region *region), void *context);

/* The process's root directory, for root_open_file(), or -1. */
int procfs_open_root(uint32_t pid);

struct process_status {
    uint32_t own_pid; /* what getpid() gives there */
    uint32_t uid;     /* the owner of the files that it makes */
};

bool procfs_read_status(uint32_t pid, struct process_status *status);
/* When the process started, by the wall clock, give or take a second. */
bool procfs_read_start(uint32_t pid, time_t *started);

/*
 * Once a process's main thread has exited, its memory and root are found only through the others.
 * Gives the id of the oldest that lives, or else `pid`.
 */
uint32_t procfs_living_thread(uint32_t pid);

#endif
