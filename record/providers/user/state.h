/*
 * The pid and USDT providers. As in DTrace, a probe belongs to one process, whose id ends the name
 * of its provider. The kernel's uprobes belong to a file, and may be narrowed to a process.
 *
 * A description is kept as a request, and applied to each file that a process it covers has
 * mapped, maps later, or, if it is a held command, is about to map.
 *
 * While no request tells processes apart, a USDT probe is treated alike in all of them. Its first
 * enabling is then shared: one program serves them all, and each event is stored under the
 * per-process probe of that enabling for its process. Such a program can be attached to the file as
 * a whole, so that later processes miss nothing. That also makes processes outside the scope trap,
 * so under --tree and --cgroup it is attached process by process, unless the user asks otherwise.
 */
#ifndef RECORD_PROVIDERS_USER_STATE_H
#define RECORD_PROVIDERS_USER_STATE_H

#include "base/map.h"
#include "record/providers/user/module.h"
#include "record/providers/user/uprobes.h"
#include "record/stacks/sideband.h"

enum {
    USER_FIRST_ID = 1000000,
    /* Every segment of the capture restates them. */
    MOST_LATE_PROBES = 20000,
};

struct request {
    struct probe_pattern pattern;
    bool is_static;
    bool is_named; /* its provider ends in a pid */
};

struct use {
    struct module *module;
    bool is_mapped;       /* false after an exec, until the file is mapped again */
    bool has_marks;       /* they have been offered */
    size_t requests;      /* how many of them have been applied */
    size_t uprobe_groups; /* how many of the module's have been linked */
};

struct process {
    uint32_t pid;
    uint32_t serial; /* pids come round again */
    VECTOR(struct use) uses;
    struct uprobe_links links;
    const char *held_path; /* until it has started */
    bool is_in_scope, is_target;
    bool wants_functions;
    bool is_scanned, has_exited;
};

struct user_state {
    struct provider_context *context;
    VECTOR(struct request) requests;
    bool has_open_marks, has_open_functions; /* some request names no process */
    bool is_particular;                      /* some USDT request tells processes apart */

    struct map modules;   /* by device and inode */
    struct map dull;      /* the set of mapped files that have no notes */
    struct map processes; /* by pid */
    uint32_t last_serial, probe_count, late_count;
    struct interner offered; /* the pid provider's probes */
    struct fact facts[USDT_MAX_ARGUMENTS];

    struct map process_probes; /* by the shared enabling's id and the pid */
    struct uprobe_closer *closer;

    const struct machine *machine; /* set while watching */
    struct sideband *sideband;
    struct report_batch batch;
    struct probe_news news;
    uint64_t swept_at;
    bool needs_scan, has_noted_limit, has_noted_failure;
};

/* Unless they take an error, those that return false or NULL have run out of memory. */

/* processes.c */
struct process *process_find(const struct user_state *state, uint32_t pid);
struct process *process_add(struct user_state *state, uint32_t pid, bool is_in_scope);
void process_remove(struct user_state *state, struct process *process);
/* Adds the files that it has mapped, or will map if it is held. */
bool process_scan(struct user_state *state, struct process *process);
bool process_add_region(struct user_state *state, struct process *process,
                        const struct region *region);
bool process_add_use(struct process *process, struct module *module);
bool processes_scan_scope(struct user_state *state);
void processes_free(struct user_state *state);

/* offer.c */
bool user_offer(struct provider_context *context, const struct probe_pattern *pattern,
                struct error *error);
bool user_apply_requests(struct user_state *state, struct process *process);
bool user_wants_functions(const struct user_state *state, const struct process *process);
bool user_name_probe(struct user_state *state, const struct spot *spot, uint32_t pid,
                     struct probe *probe);
/* False, with one note, once there are as many late probes as a capture should hold. */
bool user_has_room(struct user_state *state);

/* uprobe groups.c */
bool user_place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                struct sites *sites, struct error *error);
/* Links the process to the shared programs of its files. */
bool user_link_process(struct user_state *state, struct process *process, struct error *error);
bool user_attaches_by_file(const struct user_state *state);

/* per-process probes.c */
bool process_probes_share(struct user_state *state, struct enabling *enabling);
/* Makes the per-process probe part of the news if it is new. */
bool process_probes_announce(struct user_state *state, const struct enabling *shared, uint32_t pid);

/* watch.c */
/* What cannot be attached late is only noted, so that it does not cost the whole recording. */
bool user_excuse(struct user_state *state, const struct error *error);
bool user_watch(struct provider_context *context, const struct machine *machine, int *fd,
                struct error *error);
bool user_look(struct provider_context *context, struct probe_news *news, struct error *error);

#endif
