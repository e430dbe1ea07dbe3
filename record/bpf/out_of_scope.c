/*
 * Task storage takes only a task that was reached through members which the verifier vouches for.
 * Older kernels allow the way through the run queue. Newer ones allow only the line of parents,
 * which ends in the first CPU's idle thread.
 */
#include "record/bpf/out_of_scope.h"

#include <unistd.h>

#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/machine.h"
#include "record/bpf/records.h"
#include "record/bpf/scope_check.h"

enum {
    MOST_GENERATIONS = 48
};

static void emit_through_run_queue(struct emitter *e)
{
    emit_member(e, REG_TASK, REG_TASK, "task_struct", "se.cfs_rq->rq->idle");
}

static bool may_use_run_queue(const struct emitter *outer)
{
    struct error ignored;
    struct emitter e = {outer->kernel, outer->machine, .error = &ignored};
    emit_call(&e, BPF_FUNC_get_current_task_btf);
    emit_move(&e, REG_TASK, R0);
    emit_through_run_queue(&e);
    emit_map(&e, R1, e.machine->storage.tasks_fd);
    emit_move(&e, R2, REG_TASK);
    emit_constant(&e, R3, 0);
    emit_constant(&e, R4, 0);
    emit_call(&e, BPF_FUNC_task_storage_get);
    emit_exit(&e);
    int fd =
        load_program(&e, &(struct program_target){
                             BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP,
                             load_find_tracepoint(e.kernel, "sched_switch", &ignored), 0, false});
    return fd >= 0 && close(fd) == 0;
}

static void emit_jump_if_idle(struct emitter *e, struct label idle)
{
    emit_member(e, R0, REG_TASK, "task_struct", "pid");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, idle);
}

static void emit_through_parents(struct emitter *e, struct label done)
{
    for (int i = 0; i < MOST_GENERATIONS; i++) {
        emit_member(e, REG_TASK, REG_TASK, "task_struct", "real_parent");
        if (i % 8 == 7)
            emit_jump_if_idle(e, done);
    }
    emit_find_ring(e);
    emit_loss(e);
}

void emit_hide_out_of_scope(struct emitter *e)
{
    struct label outside = emit_new_label(e);
    struct label done = emit_new_label(e);
    emit_jump_if_idle(e, done);
    emit_move(e, R1, REG_TASK);
    emit_jump_unless_in_scope(e, outside);
    emit_jump(e, done);
    emit_label(e, outside);
    if (may_use_run_queue(e))
        emit_through_run_queue(e);
    else
        emit_through_parents(e, done);
    emit_label(e, done);
}
