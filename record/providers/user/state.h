/*
 * The pid and USDT providers. As in DTrace, a probe belongs to one process, whose id ends the name
 * of its provider. The kernel's uprobes belong to a file, and may be narrowed to a process.
 *
 * Each probe description of the program is kept as a request. It is applied to every file that a
 * matching process has mapped or maps later. For a held command, which is forked but has not yet
 * called exec, it is applied to the files that the loader is going to map.
 *
 * As long as no request tells processes apart, a USDT probe has the same plan in all of them. Its
 * first enabling is then shared: one BPF program serves every process, and the drain stores each
 * event under a per-process probe, which is a copy of that enabling named for the event's process.
 * Such a program can be attached to the file as a whole, so that later processes miss nothing. That
 * also makes processes outside the scope trap, so under --tree and --cgroup it is attached process
 * by process, unless the user asks otherwise.
 */
#ifndef RECORD_PROVIDERS_USER_STATE_H
#define RECORD_PROVIDERS_USER_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "record/providers/user/module.h"
#include "record/providers/user/uprobes.h"
#include "record/stacks/sideband.h"

enum {
    USER_FIRST_ID = 1000000,
    /* Probes that appear while recording are limited, since every segment lists them all again. */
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
    bool has_usdt;        /* the module's USDT probes have been offered for this process */
    size_t requests;      /* how many of the state's requests have been applied to it */
    size_t linked_groups; /* how many of the module's groups are linked to this process */
};

struct process {
    uint32_t pid;
    uint32_t serial; /* tells apart processes that had the same pid */
    VECTOR(struct use) uses;
    struct uprobe_links links;
    const char *held_path; /* the program of a held command, until it calls exec */
    bool is_in_scope, is_target;
    bool wants_functions;
    bool is_scanned, has_exited;
};

struct user_state {
    struct provider_context *context;
    VECTOR(struct request) requests;
    bool has_open_usdt, has_open_functions; /* some request names no process */
    bool is_particular;                     /* some USDT request tells processes apart */

    struct map modules;   /* by device and inode */
    struct map dull;      /* the set of mapped files that have no USDT notes */
    struct map processes; /* by pid */
    uint32_t last_serial;
    _Atomic uint32_t probe_count, late_count;
    struct interner offered; /* the pid provider's probes */
    struct fact facts[USDT_MAX_ARGUMENTS];

    /* The drain makes per-process probes too. The lock guards the next two members. */
    pthread_mutex_t process_probes_lock;
    struct map process_probes; /* by the shared enabling's id and the pid */
    struct arena process_probes_arena;
    struct uprobe_closer *closer;

    const struct machine *machine; /* set while watching */
    struct sideband *sideband;
    struct report_batch batch;
    struct probe_news news;
    uint64_t swept_at;
    bool needs_scan, has_noted_failure;
    atomic_bool has_noted_limit;
};

/* A function below that takes no error fails only when memory runs out. */

/* processes.c */
struct process *process_find(const struct user_state *state, uint32_t pid);
struct process *process_add(struct user_state *state, uint32_t pid, bool is_in_scope);
bool process_is_gone(uint32_t pid);
void process_remove(struct user_state *state, struct process *process);
/* Adds the files that the process has mapped, or is going to map if it is a held command. */
bool process_scan(struct user_state *state, struct process *process);
bool process_add_region(struct user_state *state, struct process *process,
                        const struct region *region);
bool process_add_use(struct process *process, struct module *module);
bool processes_scan_scope(struct user_state *state);
/* Closes the files that no process has had mapped for a while. */
bool processes_release_modules(struct user_state *state, uint64_t now);
void processes_free(struct user_state *state);

/* offer.c */
bool user_offer(struct provider_context *context, const struct probe_pattern *pattern,
                struct error *error);
bool user_apply_requests(struct user_state *state, struct process *process);
bool user_wants_functions(const struct user_state *state, const struct process *process);
bool user_name_probe(struct user_state *state, const struct spot *spot, uint32_t pid,
                     struct arena *arena, struct probe *probe);
/* False once MOST_LATE_PROBES have appeared while recording. The first refusal is noted. */
bool user_has_room(struct user_state *state);

/* groups.c */
bool user_place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                struct sites *sites, struct error *error);
/* Links the process to the shared programs of its files. */
bool user_link_process(struct user_state *state, struct process *process, struct error *error);
bool user_attaches_by_file(const struct user_state *state);

/* process_probes.c */
bool process_probes_share(struct user_state *state, struct enabling *enabling);
/*
 * Creates the per-process probe for this pid if there is none, and then adds it to `state->news`.
 */
bool process_probes_announce(struct user_state *state, const struct enabling *shared, uint32_t pid);

/* watch.c */
/*
 * Whether to carry on after a failure to attach. Once recording has begun, the failure is only
 * noted, so that it does not cost the whole recording.
 */
bool user_excuse(struct user_state *state, const struct error *error);
bool user_watch(struct provider_context *context, const struct machine *machine, int *fd,
                struct error *error);
bool user_look(struct provider_context *context, struct probe_news *news, struct error *error);

#endif
