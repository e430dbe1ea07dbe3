/* The executable memory of each process, at the time of the event being finished. */
#ifndef RECORD_STACKS_SPACES_H
#define RECORD_STACKS_SPACES_H

#include "record/stacks/images.h"

struct mapping {
    uint64_t start, end, offset;
    uint64_t since;
    struct image *image;
};

struct space;

/* A zeroed table is empty. */
struct spaces {
    struct map by_pid;
};

/* These return false when memory runs out. A mapping replaces whatever it overlaps. */
bool spaces_map(struct spaces *spaces, uint32_t pid, const struct mapping *mapping);
bool spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent);
void spaces_exec(struct spaces *spaces, uint32_t pid);
void spaces_exit(struct spaces *spaces, uint32_t pid);
/* Any process may have exited without our being told. */
void spaces_doubt_all(struct spaces *spaces);

/* NULL for an unknown process. Both results are valid until the next change. */
const struct space *spaces_find(const struct spaces *spaces, uint32_t pid);
const struct mapping *space_mapping_at(const struct space *space, uint64_t address);

/* Drops the processes that were gone by `finished`, and marks the images of the others. */
void spaces_sweep(struct spaces *spaces, uint64_t finished, uint64_t now);
void spaces_free(struct spaces *spaces);

#endif
