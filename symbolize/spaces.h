/*
 * The executable memory of processes at one moment. Its owner replays mmap, fork and exec in time
 * order, and looks addresses up in between. A fork takes constant time. Mapping and looking up take
 * time that is logarithmic in the number of mappings, whatever their order.
 */
#ifndef SYMBOLIZE_SPACES_H
#define SYMBOLIZE_SPACES_H

#include "base/map.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* in the file, of `start` */
    uint64_t since;  /* the time at which it was mapped */
    void *backing;   /* the owner's description of what is mapped; only compared here */
};

/* One address space. A zeroed one is empty. */
struct space {
    struct mapping_tree *mappings;
};

/*
 * The mapping replaces whatever it overlaps, and older ones that stick out are trimmed. Nothing
 * changes if it is empty, or if those addresses already show the same bytes of the same backing.
 * False when memory runs out, which leaves the space as it was.
 */
bool space_map(struct space *space, const struct mapping *mapping);

/* NULL if `space` is NULL. The result is valid until the space next changes. */
const struct mapping *space_mapping_at(const struct space *space, uint64_t address);

/* Whether anything is mapped from `start` up to `end`. */
bool space_overlaps(const struct space *space, uint64_t start, uint64_t end);

/* The same mappings, in constant time. Later changes to either do not touch the other. */
struct space space_copy(const struct space *space);

void space_free(struct space *space);

/* The address space of each process. A zeroed table is empty. */
struct spaces {
    struct map by_pid; /* of struct space */
    uint64_t walk_count;
};

/* These add the process if it is new, and return false when memory runs out. */
bool spaces_map(struct spaces *spaces, uint32_t pid, const struct mapping *mapping);
/* The child starts with its parent's mappings, in place of any that its pid had before. */
bool spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent);

void spaces_exec(struct spaces *spaces, uint32_t pid);
void spaces_remove(struct spaces *spaces, uint32_t pid);

/* NULL for an unknown process. Valid until the process is removed. */
const struct space *spaces_find(const struct spaces *spaces, uint32_t pid);

/* Visits the backing of every mapping that can still be looked up, perhaps more than once. */
void spaces_each_backing(struct spaces *spaces, void (*visit)(void *backing));

void spaces_free(struct spaces *spaces);

#endif
