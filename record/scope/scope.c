#include "record/scope/scope.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/hooks.h"
#include "record/bpf/load.h"
#include "record/bpf/machine.h"
#include "record/stacks/procfs.h"

enum {
    PID_LIMIT = 1 << 22,
    PID_WORDS = PID_LIMIT / 64
};

struct scope_bitmaps {
    uint64_t marked[PID_WORDS];
    uint64_t held[PID_WORDS];
};

#define MARKED ((uint32_t)offsetof(struct scope_bitmaps, marked))
#define HELD ((uint32_t)offsetof(struct scope_bitmaps, held))

static bool has_bit(const uint64_t *bitmap, pid_t pid)
{
    return pid >= 0 && pid < PID_LIMIT &&
           (__atomic_load_n(&bitmap[pid / 64], __ATOMIC_RELAXED) >> (pid % 64) & 1);
}

static void set_bit(uint64_t *bitmap, pid_t pid)
{
    uint64_t *word = bitmap + (pid & (PID_LIMIT - 1)) / 64;
    __atomic_fetch_or(word, UINT64_C(1) << (pid % 64), __ATOMIC_SEQ_CST);
}

bool scope_includes(const struct scope *scope, pid_t pid)
{
    return has_bit(scope->bitmaps->held, pid) ||
           has_bit(scope->bitmaps->marked, pid) == scope->is_tree;
}

/* For the pid in R0, which is kept: R1 = the address of its word, R2 = its bit's mask. */
static void emit_locate_bit(struct emitter *e, uint32_t bitmap)
{
    emit_move(e, R2, R0);
    emit_alu_constant(e, BPF_RSH, R2, 3);
    emit_alu_constant(e, BPF_AND, R2, 8 * (PID_WORDS - 1));
    emit_map_value(e, R1, e->machine->scope.fd, bitmap);
    emit_alu(e, BPF_ADD, R1, R2);
    emit_move(e, R3, R0);
    emit_alu_constant(e, BPF_AND, R3, 63);
    emit_constant(e, R2, 1);
    emit_alu(e, BPF_LSH, R2, R3);
}

/* Also leaves R3 zero if the bit is clear. */
static void emit_test_bit(struct emitter *e, uint32_t bitmap)
{
    emit_locate_bit(e, bitmap);
    emit_load(e, 8, R3, R1, 0);
    emit_alu(e, BPF_AND, R3, R2);
}

bool scope_is_narrow(const struct scope *scope)
{
    return scope->is_tree || scope->cgroup.path;
}

void emit_jump_unless_in_scope(struct emitter *e, struct label outside)
{
    const struct scope *scope = &e->machine->scope;
    if (scope->cgroup.path)
        emit_jump_unless_in_cgroup(e, &scope->cgroup, outside);
    emit_pid(e);
    emit_test_bit(e, MARKED);
    emit_jump_if_constant(e, scope->is_tree ? BPF_JEQ : BPF_JNE, R3, 0, outside);
}

void emit_scope_check(struct emitter *e)
{
    struct label outside = emit_new_label(e);
    emit_move(e, R1, REG_TASK);
    emit_jump_unless_in_scope(e, outside);
    emit_aside(e, outside);
    emit_exit(e);
    emit_aside_end(e);
}

/* A new process takes its parent's bit, which also wipes that of the pid's last owner. */
static void emit_fork_hook(struct emitter *e)
{
    struct label inherit = emit_new_label(e);
    emit_load(e, 8, R6, R1, 8);
    emit_load(e, 8, R1, R1, 0);
    emit_pid(e);
    emit_test_bit(e, MARKED);
    emit_move(e, R7, R3);
    emit_move(e, R1, R6);
    emit_pid(e);
    emit_locate_bit(e, MARKED);
    emit_jump_if_constant(e, BPF_JNE, R7, 0, inherit);
    /* A new thread must not undo the marking of its process, which may be under way. */
    emit_member(e, R3, R6, "task_struct", "exit_signal");
    emit_exit_if_constant(e, BPF_JSLT, R3, 0);
    emit_alu_constant(e, BPF_XOR, R2, -1);
    emit_atomic(e, BPF_AND, 8, R1, 0, R2);
    emit_exit(e);
    emit_label(e, inherit);
    emit_atomic(e, BPF_OR, 8, R1, 0, R2);
}

static void emit_exec_hook(struct emitter *e)
{
    emit_load(e, 8, R1, R1, 0);
    emit_pid(e);
    emit_test_bit(e, HELD);
    emit_exit_if_constant(e, BPF_JEQ, R3, 0);
    emit_move(e, R6, R0);
    emit_atomic(e, BPF_XOR, 8, R1, 0, R2);
    emit_move(e, R0, R6);
    emit_locate_bit(e, MARKED);
    emit_atomic(e, BPF_XOR, 8, R1, 0, R2);
}

/* 0 if the process is gone. Its name, which comes earlier in the line, may hold anything. */
static pid_t parent_of(pid_t pid, struct buffer *text)
{
    char path[32];
    struct error ignored;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    text->size = 0;
    const char *name_end =
        file_read(path, 4096, text, &ignored) ? strrchr(buffer_text(text), ')') : NULL;
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool is_among(const pid_t *pids, size_t count, pid_t pid)
{
    for (size_t i = 0; i < count; i++)
        if (pids[i] == pid)
            return true;
    return false;
}

bool scope_options_include(const struct scope_options *options, pid_t pid)
{
    if (pid == getpid() || (options->cgroup && !cgroup_holds(options->cgroup, pid)))
        return false;
    struct buffer text = {0};
    while (options->is_tree && pid > 0 && !is_among(options->held, options->held_count, pid) &&
           !is_among(options->running, options->running_count, pid))
        pid = parent_of(pid, &text);
    buffer_free(&text);
    return pid > 0;
}

struct descent {
    uint64_t *marked;
    struct buffer text;
    bool has_grown;
};

static bool mark_if_child(void *context, uint32_t number)
{
    struct descent *descent = context;
    pid_t pid = (pid_t)number;
    if (pid != getpid() && !has_bit(descent->marked, pid) &&
        has_bit(descent->marked, parent_of(pid, &descent->text))) {
        set_bit(descent->marked, pid);
        descent->has_grown = true;
    }
    return !descent->text.failed;
}

/* The fork hook is in place, so once a pass over /proc finds nobody new, nobody is missing. */
static bool mark_descendants(struct scope *scope, struct error *error)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return error_system(error, errno, "cannot look for descendants in /proc");
    struct descent descent = {.marked = scope->bitmaps->marked, .has_grown = true};
    bool ok = true;
    while (ok && descent.has_grown) {
        descent.has_grown = false;
        ok = procfs_walk(processes, mark_if_child, &descent);
    }
    buffer_free(&descent.text);
    closedir(processes);
    return ok || error_no_memory(error);
}

bool scope_open(struct machine *machine, const struct scope_options *options, struct error *error)
{
    struct scope *scope = &machine->scope;
    scope->is_tree = options->is_tree;
    scope->fd =
        load_array("dtrec_scope", sizeof *scope->bitmaps, 1, (void **)&scope->bitmaps, error);
    if (scope->fd < 0)
        return false;
    if (options->cgroup && !cgroup_scope_open(&scope->cgroup, options->cgroup, machine, error))
        return false;
    for (size_t i = 0; i < options->held_count; i++) {
        set_bit(scope->bitmaps->held, options->held[i]);
        if (!scope->is_tree)
            set_bit(scope->bitmaps->marked, options->held[i]);
    }
    if (options->held_count > 0 &&
        !hook_add(machine, "sched_process_exec", emit_exec_hook, NULL, error))
        return false;
    if (!scope->is_tree) {
        set_bit(scope->bitmaps->marked, getpid());
        return true;
    }
    if (!hook_add(machine, "sched_process_fork", emit_fork_hook, NULL, error))
        return false;
    for (size_t i = 0; i < options->running_count; i++)
        if (options->running[i] != getpid())
            set_bit(scope->bitmaps->marked, options->running[i]);
    return options->running_count == 0 || mark_descendants(scope, error);
}

void scope_close(struct scope *scope)
{
    free(scope->cgroup.path);
    unload_array(scope->fd, scope->bitmaps, sizeof *scope->bitmaps, 1);
    *scope = (struct scope){0};
}
