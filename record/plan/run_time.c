/*
 * The kernel's own count of run time moves only at ticks and switches, which is too coarse to time
 * a call. It gives the starting value at a thread's first event; from then on a hook on context
 * switches keeps the count, by the clock of events. Threads without events have no count.
 */
#include "record/plan/run_time.h"

#include "format/probes.h"
#include "record/bpf/frame.h"
#include "record/bpf/hooks.h"
#include "record/bpf/load.h"
#include "record/bpf/site.h"

struct run_time {
    uint64_t total; /* until it last left a CPU; 0 before its first event */
    uint64_t since; /* when it came on a CPU; 0 while it is off */
};

#define IN_RUN_TIME(member) ((int32_t)offsetof(struct run_time, member))

/* R0 = the count of the task in R2. */
static void emit_find(struct emitter *e, int storage_fd, int flags, struct label none)
{
    emit_map(e, R1, storage_fd);
    emit_constant(e, R3, 0);
    emit_constant(e, R4, flags);
    emit_call(e, BPF_FUNC_task_storage_get);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, none);
}

/* R0 = the total at the time in R2, of the count in R1. */
static void emit_total(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_load(e, 8, R0, R1, IN_RUN_TIME(total));
    emit_load(e, 8, R3, R1, IN_RUN_TIME(since));
    emit_jump_if_constant(e, BPF_JEQ, R3, 0, done);
    emit_jump_if(e, BPF_JLT, R2, R3, done);
    emit_alu(e, BPF_SUB, R2, R3);
    emit_alu(e, BPF_ADD, R0, R2);
    emit_label(e, done);
}

/* The tracepoint's arguments are (preempt, prev, next). */
static void emit_switch_hook(struct emitter *e)
{
    int storage_fd = *(const int *)e->site->state;
    struct label incoming = emit_new_label(e), done = emit_new_label(e);
    emit_move(e, R6, R1);
    emit_load(e, 8, R2, R6, 8);
    emit_find(e, storage_fd, 0, incoming);
    emit_move(e, R7, R0);
    emit_call(e, BPF_FUNC_ktime_get_ns);
    emit_move(e, R2, R0);
    emit_move(e, R1, R7);
    emit_total(e);
    emit_store(e, 8, R7, IN_RUN_TIME(total), R0);
    emit_store_constant(e, 8, R7, IN_RUN_TIME(since), 0);

    emit_label(e, incoming);
    emit_load(e, 8, R2, R6, 16);
    emit_find(e, storage_fd, 0, done);
    emit_move(e, R7, R0);
    emit_call(e, BPF_FUNC_ktime_get_ns);
    emit_store(e, 8, R7, IN_RUN_TIME(since), R0);
    emit_label(e, done);
}

/*
 * Some kernels now and then skip sched_switch's programs. This fires a moment later, in the thread
 * that has arrived.
 */
static void emit_late_arrival_hook(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_call(e, BPF_FUNC_get_current_task_btf);
    emit_move(e, R2, R0);
    emit_find(e, *(const int *)e->site->state, 0, done);
    emit_move(e, R7, R0);
    emit_load(e, 8, R0, R7, IN_RUN_TIME(since));
    emit_jump_if_constant(e, BPF_JNE, R0, 0, done);
    emit_call(e, BPF_FUNC_ktime_get_ns);
    emit_store(e, 8, R7, IN_RUN_TIME(since), R0);
    emit_label(e, done);
}

static bool has_late_arrivals(struct kernel_types *kernel)
{
    struct error ignored;
    return load_find_tracepoint(kernel, "sched_exit_tp", &ignored) != 0;
}

void run_time_describe_hooks(struct kernel_types *kernel, struct buffer *text)
{
    buffer_add_string(text, "  tracepoint sched_switch (keeps vtimestamp)\n");
    if (kernel && has_late_arrivals(kernel))
        buffer_add_string(text, "  tracepoint sched_exit_tp (likewise)\n");
}

bool run_time_prepare(struct machine *machine, int *storage_fd, struct error *error)
{
    *storage_fd = load_task_storage(sizeof(struct run_time), error);
    return machine_keep(machine, *storage_fd, error) &&
           hook_add(machine, "sched_switch", emit_switch_hook, storage_fd, error) &&
           (!has_late_arrivals(machine->kernel) ||
            hook_add(machine, "sched_exit_tp", emit_late_arrival_hook, storage_fd, error));
}

static void emit_kernel_count(struct emitter *e)
{
    emit_member(e, R0, REG_TASK, "task_struct", "se.sum_exec_runtime");
    emit_alu_constant(e, BPF_OR, R0, 1);
}

/*
 * Starts the count in R1 at the time in R2. A thread that is off its CPU, or is leaving it, starts
 * to run only at its next arrival.
 */
static void emit_start_count(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_kernel_count(e);
    emit_store(e, 8, R1, IN_RUN_TIME(total), R0);
    if (site_is_on(e->site, e->kernel, "sched_switch"))
        emit_constant(e, R0, site_is_elsewhere(e->site));
    else
        emit_member(e, R0, REG_TASK, "task_struct", "on_cpu");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_store(e, 8, R1, IN_RUN_TIME(since), R2);
    emit_label(e, done);
}

static void emit_run_time(struct emitter *e, const struct fact *fact)
{
    struct label none = emit_new_label(e), known = emit_new_label(e), done = emit_new_label(e);
    emit_move(e, R2, REG_TASK);
    emit_find(e, *(const int *)fact->data, BPF_LOCAL_STORAGE_GET_F_CREATE, none);
    emit_move(e, R1, R0);
    emit_load(e, 8, R2, REG_RECORD, IN_RECORD(time));
    emit_load(e, 8, R0, R1, IN_RUN_TIME(total));
    emit_jump_if_constant(e, BPF_JNE, R0, 0, known);
    emit_start_count(e);
    emit_label(e, known);
    emit_total(e);
    emit_jump(e, done);
    emit_label(e, none);
    emit_kernel_count(e);
    emit_label(e, done);
}

struct fact run_time_fact(const int *storage_fd)
{
    return (struct fact){
        .field = {.name = FIELD_NAME_VTIMESTAMP}, .emit = emit_run_time, .data = storage_fd};
}
