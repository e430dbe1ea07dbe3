/*
 * The scope of --cgroup: a cgroup v2 and those below it. It is known by its path, so it need not
 * exist yet, and a service that is restarted into a fresh cgroup of the same name stays in scope.
 */
#ifndef RECORD_SCOPE_CGROUP_H
#define RECORD_SCOPE_CGROUP_H

#include <sys/types.h>

#include "base/error.h"

/*
 * Sets `resolved` to the path as /proc/PID/cgroup would give it. `path` is in that form too, or
 * leads through the mounted cgroup filesystem. Free the result, after a failure too.
 */
bool cgroup_resolve(const char *path, char **resolved, struct error *error);

/* Whether /proc shows the process in or below the cgroup at such a path. */
bool cgroup_holds(const char *path, pid_t pid);

#endif
