/*
 * The scope of --cgroup: a cgroup v2 and those below it. It is known by its path, so it need not
 * exist yet, and a service that is restarted into a fresh cgroup of the same name stays in scope.
 */
#ifndef RECORD_SCOPE_CGROUP_H
#define RECORD_SCOPE_CGROUP_H

#include <sys/types.h>

#include "record/bpf/emit.h"

struct machine;

struct cgroup_scope {
    char *path; /* as /proc/PID/cgroup would give it; NULL if there is no such scope. Free it. */
    int verdicts_fd;
};

/* `path` is in that form too, or leads through the mounted cgroup filesystem. */
bool cgroup_scope_open(struct cgroup_scope *scope, const char *path, struct machine *machine,
                       struct error *error);

/* Whether /proc shows the process in or below the cgroup at such a path. */
bool cgroup_holds(const char *path, pid_t pid);

/* For the typed task in R1, which is kept. */
void emit_jump_unless_in_cgroup(struct emitter *e, const struct cgroup_scope *scope,
                                struct label outside);

#endif
