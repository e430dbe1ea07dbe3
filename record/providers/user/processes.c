/* The processes that the program's descriptions match, and the files that each of them maps. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"
#include "record/providers/user/state.h"
#include "record/stacks/procfs.h"
#include "record/stacks/reach.h"
#include "symbolize/probes/loader.h"

#define DELETED " (deleted)"

/* How long an unused file stays ready for the next run of a short program. */
#define LINGER NS_PER_SECOND

struct process_scan {
    struct user_state *state;
    struct process *process;
};

struct process *process_find(const struct user_state *state, uint32_t pid)
{
    const struct map_entry *entry = map_find(&state->processes, pid);
    return entry ? entry->pointer : NULL;
}

bool process_is_gone(uint32_t pid)
{
    return kill((pid_t)pid, 0) != 0 && errno == ESRCH;
}

static void find_among_targets(const struct user_state *state, struct process *process)
{
    const struct scope_options *scope = state->context->scope;
    for (size_t i = 0; i < scope->running_count; i++)
        process->is_target |= (uint32_t)scope->running[i] == process->pid;
    for (size_t i = 0; i < scope->held_count; i++) {
        if ((uint32_t)scope->held[i] == process->pid) {
            process->is_target = true;
            process->held_path = scope->held_paths[i];
        }
    }
}

struct process *process_add(struct user_state *state, uint32_t pid, bool is_in_scope)
{
    struct process *process = process_find(state, pid);
    if (process)
        return process;
    process = malloc(sizeof *process);
    struct map_entry *entry = process ? map_insert(&state->processes, pid) : NULL;
    if (!entry) {
        free(process);
        return NULL;
    }
    *process = (struct process){pid, ++state->last_serial, .is_in_scope = is_in_scope};
    find_among_targets(state, process);
    process->wants_functions = user_wants_functions(state, process);
    entry->pointer = process;
    return process;
}

static void free_process(struct user_state *state, struct process *process)
{
    uprobes_detach(&state->closer, &process->links);
    VECTOR_FREE(&process->uses);
    free(process);
}

void process_remove(struct user_state *state, struct process *process)
{
    map_remove(&state->processes, process->pid);
    free_process(state, process);
}

bool process_add_use(struct process *process, struct module *module)
{
    module->used_at = 0;
    if (module->notes.count == 0 && !process->wants_functions)
        return true;
    VECTOR_EACH(use, &process->uses) {
        if (use->module == module) {
            use->is_mapped = true;
            return true;
        }
    }
    return VECTOR_PUSH(&process->uses, (struct use){module, .is_mapped = true});
}

static void attach_debug_file(struct module *module, const struct process *process,
                              const char *path)
{
    int root = procfs_open_root(process->pid);
    binary_attach_debug_file(module->binary, root < 0 ? OWN_ROOT : root, path);
    if (root >= 0)
        close(root);
}

/* Copies of one file are different modules, since uprobes belong to an inode. */
static uint64_t identity_of(const struct elf_file *file)
{
    struct stat status = {0};
    fstat(elf_file_fd(file), &status);
    const struct build_id *id = elf_file_build_id(file);
    return hash_bytes(id->bytes, id->size, hash_integer(status.st_dev) ^ status.st_ino);
}

/* Takes over `file`. */
static bool add_file(struct user_state *state, struct process *process, struct elf_file *file,
                     const char *path, bool *is_dull)
{
    uint64_t identity = identity_of(file);
    struct map_entry *entry = map_find(&state->modules, identity);
    if (entry) {
        elf_file_close(file);
        return process_add_use(process, entry->pointer);
    }
    struct module *module = module_open(file, path, state->context->arena);
    if (!module)
        return false;
    *is_dull = module->notes.count == 0 && !process->wants_functions;
    if (*is_dull || !(entry = map_insert(&state->modules, identity))) {
        module_close(module);
        return *is_dull;
    }
    entry->pointer = module;
    attach_debug_file(module, process, path);
    return process_add_use(process, module);
}

static uint64_t key_of(const struct region *region)
{
    uint64_t place = hash_integer(region->device ^ region->generation << 16) ^ region->inode;
    return hash_bytes(region->build_id.bytes, region->build_id.size, place);
}

bool process_add_region(struct user_state *state, struct process *process,
                        const struct region *region)
{
    if (region->path[0] != '/' || region->path[1] == '/' ||
        (!process->wants_functions && map_find(&state->dull, key_of(region))))
        return true;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", region->path);
    char *end = path + strlen(path) - MIN_OF(strlen(path), strlen(DELETED));
    if (strcmp(end, DELETED) == 0)
        *end = '\0';
    struct elf_file *file = reach_mapped_file(region, path, process->pid, 0, NULL);
    bool is_dull = false;
    return !file || (add_file(state, process, file, path, &is_dull) &&
                     (!is_dull || map_insert(&state->dull, key_of(region))));
}

static bool scan_region(void *context, const struct region *region)
{
    const struct process_scan *scan = context;
    return process_add_region(scan->state, scan->process, region);
}

static bool scan_path(void *context, const char *path)
{
    const struct process_scan *scan = context;
    struct error ignored;
    int fd = root_open_file(OWN_ROOT, path);
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd, &ignored);
    return !file || add_file(scan->state, scan->process, file, path, &(bool){false});
}

bool process_scan(struct user_state *state, struct process *process)
{
    if (!process->wants_functions && user_wants_functions(state, process)) {
        process->wants_functions = true;
        process->is_scanned = false;
    }
    if (process->is_scanned)
        return true;
    process->is_scanned = true;
    struct process_scan scan = {state, process};
    return process->held_path ? loader_each_file(process->held_path, scan_path, &scan)
                              : procfs_each_region(process->pid, scan_region, &scan);
}

static bool scan_if_in_scope(void *context, uint32_t pid)
{
    struct user_state *state = context;
    if (!scope_options_include(state->context->scope, (pid_t)pid))
        return true;
    struct process *process = process_add(state, pid, true);
    return process && process_scan(state, process) && user_apply_requests(state, process);
}

bool processes_scan_scope(struct user_state *state)
{
    const struct scope_options *scope = state->context->scope;
    bool ok = true;
    for (size_t i = 0; ok && i < scope->held_count; i++)
        ok = scan_if_in_scope(state, (uint32_t)scope->held[i]);
    for (size_t i = 0; ok && i < scope->running_count; i++)
        ok = scan_if_in_scope(state, (uint32_t)scope->running[i]);
    bool has_others = scope->is_tree ? scope->running_count > 0 || state->machine
                                     : scope->cgroup || state->has_open_usdt;
    return ok && (!has_others || !procfs_is_ours() || procfs_each_process(scan_if_in_scope, state));
}

/* A file whose USDT probes were offered stays, since their programs also serve later processes. */
bool processes_release_modules(struct user_state *state, uint64_t now)
{
    for (struct map_entry *at = NULL; (at = map_next(&state->processes, at));)
        VECTOR_EACH(use, &((struct process *)at->pointer)->uses)
            use->module->used_at = now;
    VECTOR(uint64_t) unused = {0};
    bool ok = true;
    for (struct map_entry *at = NULL; ok && (at = map_next(&state->modules, at));) {
        struct module *module = at->pointer;
        if (module->used_at == 0)
            module->used_at = now;
        if (!module->is_offered && now >= module->used_at + LINGER)
            ok = VECTOR_PUSH(&unused, at->key);
    }
    VECTOR_EACH(key, &unused) {
        module_close(map_find(&state->modules, *key)->pointer);
        map_remove(&state->modules, *key);
    }
    VECTOR_FREE(&unused);
    return ok;
}

void processes_free(struct user_state *state)
{
    for (struct map_entry *at = NULL; (at = map_next(&state->processes, at));)
        free_process(state, at->pointer);
    for (struct map_entry *at = NULL; (at = map_next(&state->modules, at));)
        module_close(at->pointer);
    map_free(&state->processes);
    map_free(&state->modules);
    map_free(&state->dull);
}
