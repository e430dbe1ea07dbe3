#include "record/bpf/storage.h"

#include <linux/btf.h>

#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/records.h"

/* A thread outside a --cgroup may be moved into it later. */
static void emit_give_to(struct emitter *e, int32_t context_offset)
{
    emit_load(e, 8, REG_TASK, R1, context_offset);
    emit_exit_if_constant(e, BPF_JEQ, REG_TASK, 0);
    if (e->machine->scope.is_tree)
        emit_scope_check(e);
    emit_find_thread(e);
    emit_exit(e);
}

/* Both contexts have the task second. */
static void emit_give(struct emitter *e)
{
    emit_give_to(e, 8);
}

/* A held command joins the tree only when it calls exec. */
static void emit_give_at_exec(struct emitter *e)
{
    emit_give_to(e, 0);
}

bool storage_give_in_advance(struct machine *machine, struct error *error)
{
    if (!machine_add_hook(machine, "sched_process_fork", emit_give, error) ||
        (machine->scope.is_tree &&
         !machine_add_hook(machine, "sched_process_exec", emit_give_at_exec, error)))
        return false;
    struct emitter e = {.kernel = machine->kernel, .machine = machine, .error = error};
    emit_give(&e);
    struct program_target target = {
        .type = BPF_PROG_TYPE_TRACING,
        .attach_type = BPF_TRACE_ITER,
        .btf_id = kernel_types_find(machine->kernel, "bpf_iter_task", BTF_KIND_FUNC),
    };
    return load_run_iterator(load_program(&e, &target), error);
}
