/* proc:::oom-kill, which belongs to the victim, for the scope and the filter too. */
#include <bpf/btf.h>
#include <signal.h>
#include <unistd.h>

#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/providers/tasks.h"

/* The kernel also marks a thread that is exiting by itself, to let it use reserved memory. */
static void emit_marked(struct emitter *e)
{
    emit_member(e, R0, REG_TASK, "task_struct", "signal->group_exit_code");
    emit_exit_if_constant(e, BPF_JNE, R0, SIGKILL);
    emit_fill_slot(e, 0, REG_TASK);
    emit_resident_bytes(e, REG_TASK);
    emit_fill_slot(e, 1, R0);
}

/* The memory has been freed by now, but the kernel remembers its peak. */
static void emit_exiting(struct emitter *e)
{
    emit_member(e, R0, REG_TASK, "task_struct", "signal->group_exit_code");
    emit_exit_if_constant(e, BPF_JNE, R0, SIGKILL);
    emit_member(e, R0, REG_TASK, "task_struct", "exit_signal");
    emit_exit_if_constant(e, BPF_JSLT, R0, 0);
    emit_member(e, R0, REG_TASK, "task_struct", "signal->oom_mm");
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_fill_slot(e, 0, REG_TASK);
    emit_member(e, R0, REG_TASK, "task_struct", "signal->oom_mm->hiwater_rss");
    emit_alu_constant(e, BPF_MUL, R0, (int32_t)sysconf(_SC_PAGESIZE));
    emit_fill_slot(e, 1, R0);
}

#define ARGUMENTS .arguments = {{.translator = &psinfo_translator}, {.type = "uint64_t"}}

static const struct traced_probe marked = {"oom-kill", "mark_victim",      emit_marked,
                                           ARGUMENTS,  FROM_TRACEPOINT(0), .is_fragile = true};
static const struct traced_probe exiting = {"oom-kill", "sched_process_exit", emit_exiting,
                                            ARGUMENTS};

/* On older kernels mark_victim gives only a pid, from which BPF cannot reach the task. */
static bool marks_tasks(struct kernel_types *kernel)
{
    struct error ignored;
    uint32_t id = load_find_tracepoint(kernel, marked.tracepoint, &ignored);
    const struct btf *btf = kernel_types_btf(kernel);
    const struct btf_type *type = btf__type_by_id(btf, id);
    while (id && !btf_is_func_proto(type))
        type = btf__type_by_id(btf, type->type);
    return id && btf_vlen(type) > 1 && btf_is_ptr(btf__type_by_id(btf, btf_params(type)[1].type));
}

static bool offer(struct provider_context *context, const struct probe_pattern *pattern,
                  struct error *error)
{
    (void)pattern;
    bool is_marked = !context->kernel || marks_tasks(context->kernel);
    return traced_offer(&(struct traced_provider){"proc", is_marked ? &marked : &exiting, 1, NULL},
                        context, error);
}

const struct provider oom_provider = {
    .name = "proc",
    .first_id = 3150,
    .offer = offer,
    .place = traced_place,
};
