#ifndef ANALYZE_ENGINE_SUBROUTINES_CONTAINER_H
#define ANALYZE_ENGINE_SUBROUTINES_CONTAINER_H

#include "analyze/engine/subroutines/span.h"

/*
 * The container that a cgroup's path names, as its runtime lists it: the first 12 digits of the id
 * for Docker, Podman, containerd and CRI-O, the name for LXC and systemd-nspawn. Empty for none.
 */
struct span container_of_cgroup(struct span cgroup);

#endif
