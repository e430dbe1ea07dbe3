#include "record/stacks/runtimes/processes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "record/kernel/maps.h"
#include "record/stacks/runtimes/interpreter.h"

enum {
    MAX_PROCESSES = 8192,
    SCRIPTS_SIZE = WALK_MAX_STEPS * sizeof(struct script_step),
};

bool interpreter_processes_open(struct interpreter_processes *processes, struct machine *machine,
                                struct error *error)
{
    *processes = (struct interpreter_processes){.interpreters_fd = -1};
    processes->scripts_fd =
        load_array("dtrec_scripts", SCRIPTS_SIZE, 1, (void **)&processes->scripts, error);
    if (processes->scripts_fd >= 0)
        processes->interpreters_fd =
            load_table(BPF_MAP_TYPE_HASH, "dtrec_runtimes", sizeof(uint32_t),
                       sizeof(struct walk_start), MAX_PROCESSES, error);
    machine->scripts_fd = processes->scripts_fd;
    machine->interpreters_fd = processes->interpreters_fd;
    return processes->interpreters_fd >= 0;
}

void interpreter_processes_close(struct interpreter_processes *processes)
{
    if (processes->interpreters_fd >= 0)
        close(processes->interpreters_fd);
    unload_array(processes->scripts_fd, processes->scripts, SCRIPTS_SIZE, 1);
    map_free(&processes->pids);
}

/* The script's place, or WALK_MAX_SCRIPTS if there is none. */
static uint32_t add_script(struct interpreter_processes *processes, const struct script *script)
{
    uint32_t place = 0;
    while (place < processes->script_count &&
           memcmp(processes->scripts[place], script->steps, sizeof script->steps) != 0)
        place++;
    if (place == processes->script_count && place < WALK_MAX_SCRIPTS)
        memcpy(processes->scripts[processes->script_count++], script->steps, sizeof script->steps);
    return place;
}

static void add(struct interpreter_processes *processes, uint32_t pid,
                const struct walk_start *start)
{
    if (map_insert(&processes->pids, pid))
        bpf_map_update_elem(processes->interpreters_fd, &pid, start, BPF_ANY);
}

void interpreter_processes_map(struct interpreter_processes *processes, uint32_t pid,
                               const struct mapping *mapping)
{
    const struct image *image = mapping->backing;
    const struct interpreter *interpreter = image->interpreter;
    if (!interpreter || interpreter->script.count == 0 || map_find(&processes->pids, pid) ||
        interpreter->loop_offset - mapping->offset >= mapping->end - mapping->start)
        return;
    uint64_t bias = interpreter_bias(interpreter, mapping);
    uint64_t place = add_script(processes, &interpreter->script);
    if (place < WALK_MAX_SCRIPTS)
        add(processes, pid,
            &(struct walk_start){bias + interpreter->loop.start, bias + interpreter->root,
                                 place * SCRIPT_MAX_STEPS});
}

void interpreter_processes_fork(struct interpreter_processes *processes, uint32_t pid,
                                uint32_t parent)
{
    struct walk_start start;
    if (map_find(&processes->pids, parent) &&
        bpf_map_lookup_elem(processes->interpreters_fd, &parent, &start) == 0)
        add(processes, pid, &start);
    else
        interpreter_processes_forget(processes, pid);
}

void interpreter_processes_forget(struct interpreter_processes *processes, uint32_t pid)
{
    if (!map_find(&processes->pids, pid))
        return;
    bpf_map_delete_elem(processes->interpreters_fd, &pid);
    map_remove(&processes->pids, pid);
}

void interpreter_processes_sweep(struct interpreter_processes *processes)
{
    VECTOR(uint32_t) gone = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&processes->pids, entry));)
        if (kill((pid_t)entry->key, 0) != 0 && errno == ESRCH &&
            !VECTOR_PUSH(&gone, (uint32_t)entry->key))
            break;
    VECTOR_EACH(pid, &gone)
        interpreter_processes_forget(processes, *pid);
    VECTOR_FREE(&gone);
}
