#include "record/bpf/scope_check.h"

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/hooks.h"
#include "record/bpf/load.h"

/*
 * Comparing a cgroup's path is slow, but a cgroup is never renamed, so the verdict is cached. An
 * entry holds the cgroup's id, and in its lowest bit whether the cgroup is in scope.
 */
enum {
    VERDICT_COUNT = 4096
};

enum {
    TASK = FRAME_SLOTS - 8,
    GROUP = FRAME_SLOTS - 16,
    VERDICT_ADDRESS = FRAME_SLOTS - 24,
    NAME = FRAME_SLOTS - 32,
};

#define MARKED ((uint32_t)offsetof(struct scope_bitmaps, marked))
#define HELD ((uint32_t)offsetof(struct scope_bitmaps, held))

/* R0 = the address of the group's ancestor at this level. */
static void emit_ancestor(struct emitter *e, uint32_t level)
{
    emit_load(e, 8, R0, FP, GROUP);
    emit_read_kernel(e, 8, R0, R0, emit_offset(e, "cgroup", "ancestors") + 8 * (int32_t)level);
}

/* A word at a time, up to the NUL. The kernel allocates names in whole words. */
static void emit_compare_name(struct emitter *e, const char *name, size_t length,
                              struct label differs)
{
    emit_read_member(e, R0, R0, "cgroup", "kn->name");
    emit_store(e, 8, FP, NAME, R0);
    for (size_t at = 0; at <= length; at += 8) {
        int64_t word = 0, mask = 0;
        memcpy(&word, name + at, MIN_OF(length - at, sizeof word));
        memset(&mask, -1, MIN_OF(length + 1 - at, sizeof mask));
        emit_load(e, 8, R0, FP, NAME);
        emit_read_kernel(e, 8, R0, R0, (int32_t)at);
        emit_constant(e, R1, mask);
        emit_alu(e, BPF_AND, R0, R1);
        emit_constant(e, R1, word);
        emit_jump_if(e, BPF_JNE, R0, R1, differs);
    }
}

static void emit_compare_path(struct emitter *e, const char *path, struct label differs)
{
    const struct identity *identity = &e->machine->identity;
    uint32_t level = identity->cgroup_level;
    int32_t deepest = (int32_t)level;
    for (const char *at = path; *at; at++)
        deepest += *at == '/';
    emit_load(e, 8, R0, FP, GROUP);
    emit_member(e, R0, R0, "cgroup", "level");
    emit_jump_if_constant(e, BPF_JSLT, R0, deepest, differs);
    emit_ancestor(e, level);
    emit_constant(e, R1, (int64_t)identity->cgroup_root);
    emit_jump_if(e, BPF_JNE, R0, R1, differs);
    for (const char *name = path; *name++ == '/'; name += strcspn(name, "/")) {
        emit_ancestor(e, ++level);
        emit_compare_name(e, name, strcspn(name, "/"), differs);
    }
}

/* R0 = the group's id, shifted to make room for the verdict. */
static void emit_id(struct emitter *e)
{
    emit_load(e, 8, R0, FP, GROUP);
    emit_member(e, R0, R0, "cgroup", "kn->id");
    emit_alu_constant(e, BPF_LSH, R0, 1);
}

static void emit_keep_verdict(struct emitter *e, int32_t is_inside)
{
    emit_id(e);
    emit_alu_constant(e, BPF_OR, R0, is_inside);
    emit_load(e, 8, R1, FP, VERDICT_ADDRESS);
    emit_store(e, 8, R1, 0, R0);
}

/* For the typed task in R1, which is kept. */
static void emit_jump_unless_in_cgroup(struct emitter *e, struct label outside)
{
    struct label differs = emit_new_label(e);
    struct label inside = emit_new_label(e);
    emit_store(e, 8, FP, TASK, R1);
    emit_member(e, R1, R1, "task_struct", "cgroups->dfl_cgrp");
    emit_store(e, 8, FP, GROUP, R1);
    emit_id(e);
    emit_move(e, R2, R0);
    emit_alu_constant(e, BPF_LSH, R2, 2);
    emit_alu_constant(e, BPF_AND, R2, 8 * (VERDICT_COUNT - 1));
    emit_map_value(e, R1, e->machine->cgroup_verdicts_fd, 0);
    emit_alu(e, BPF_ADD, R1, R2);
    emit_load(e, 8, R2, R1, 0);
    emit_alu(e, BPF_XOR, R2, R0);
    emit_jump_if_constant(e, BPF_JEQ, R2, 0, outside);
    emit_jump_if_constant(e, BPF_JEQ, R2, 1, inside);

    emit_store(e, 8, FP, VERDICT_ADDRESS, R1);
    emit_compare_path(e, e->machine->scope.cgroup, differs);
    emit_keep_verdict(e, 1);
    emit_jump(e, inside);
    emit_label(e, differs);
    emit_keep_verdict(e, 0);
    emit_jump(e, outside);
    emit_label(e, inside);
    emit_load(e, 8, R1, FP, TASK);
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

/* The same as emit_locate_bit(), and R3 = 0 if the bit is clear. */
static void emit_test_bit(struct emitter *e, uint32_t bitmap)
{
    emit_locate_bit(e, bitmap);
    emit_load(e, 8, R3, R1, 0);
    emit_alu(e, BPF_AND, R3, R2);
}

void emit_jump_unless_in_scope(struct emitter *e, struct label outside)
{
    const struct scope *scope = &e->machine->scope;
    if (scope->cgroup)
        emit_jump_unless_in_cgroup(e, outside);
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

/* A new process takes its parent's bit. That also overwrites what the pid's last owner left. */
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
    /*
     * A new thread (exit_signal < 0) must not clear its process's bit, which the recorder may be
     * setting at this moment.
     */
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

static bool open_verdicts(struct machine *machine, struct error *error)
{
    machine->cgroup_verdicts_fd = load_array("dtrec_cgroups", 8 * VERDICT_COUNT, 1, NULL, error);
    return machine_keep(machine, machine->cgroup_verdicts_fd, error);
}

bool scope_check_open(struct machine *machine, const struct scope_options *options,
                      struct error *error)
{
    return (!options->cgroup || open_verdicts(machine, error)) &&
           (options->held_count == 0 ||
            hook_add(machine, "sched_process_exec", emit_exec_hook, NULL, error)) &&
           (!options->is_tree ||
            hook_add(machine, "sched_process_fork", emit_fork_hook, NULL, error));
}
