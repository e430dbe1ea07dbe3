/*
 * A program may be gone, and its container with it, before its file can be opened. A container runs
 * something else first, so from then on its mounts are kept for a moment past each exec in it.
 */
#ifndef RECORD_STACKS_CONTAINERS_H
#define RECORD_STACKS_CONTAINERS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_CONTAINERS = 16,
    CONTAINER_MEMBERS = 256,
};

/* A zeroed table is empty. */
struct containers {
    uint64_t own_namespace;
    struct container {
        uint64_t namespace, used_at; /* a free place has no namespace */
        int namespace_fd, root;
    } kept[MAX_CONTAINERS];
    struct {
        uint32_t pid;
        uint64_t namespace;
    } members[CONTAINER_MEMBERS]; /* recent processes, by pid */
};

void containers_exec(struct containers *containers, uint32_t pid, uint64_t now);
void containers_fork(struct containers *containers, uint32_t pid, uint32_t parent);

/* The root directory that the process had when it was last seen in a container, or NULL. */
const int *containers_root(const struct containers *containers, uint32_t pid);

/* Lets go of those that were last used before this time. False if none is left. */
bool containers_release(struct containers *containers, uint64_t time);

#endif
