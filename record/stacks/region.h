/* Executable memory of a process, as the kernel describes it. */
#ifndef RECORD_STACKS_REGION_H
#define RECORD_STACKS_REGION_H

#include "symbolize/build_id.h"

struct region {
    uint64_t start, end, offset;
    const char *path; /* as the process sees it; "", "//anon" or "[name]" if there is no file */

    /* The kernel gives either a build ID or the rest. */
    struct build_id build_id;
    uint64_t device, inode, generation;

    /* Only for those that /proc/PID/maps lists. */
    bool is_listed, is_executable;
    const struct region *above; /* the next accessible mapping of a file, or NULL */
};

#endif
