/* The sysinfo provider. As in DTrace, arg0 is the amount by which the statistic grows. */
#include "record/bpf/frame.h"
#include "record/providers/syscall/kernel.h"
#include "record/providers/traced.h"

static void emit_one(struct emitter *e)
{
    emit_fill_slot_constant(e, 0, 1);
}

/* A switch is involuntary if the thread was preempted, or could have gone on running. */
static void emit_involuntary(struct emitter *e)
{
    struct label preempted = emit_new_label(e);
    emit_member(e, R0, REG_TASK, "task_struct", "pid");
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_tracepoint_argument(e, R0, 0);
    emit_jump_if_constant(e, BPF_JNE, R0, 0, preempted);
    emit_tracepoint_argument(e, R0, 3);
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_label(e, preempted);
    emit_one(e);
}

static void emit_new_process(struct emitter *e)
{
    emit_tracepoint_argument(e, R0, 1);
    emit_member(e, R0, R0, "task_struct", "exit_signal");
    emit_exit_if_constant(e, BPF_JSLT, R0, 0);
    emit_one(e);
}

static void emit_bytes(struct emitter *e)
{
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_RESULT));
    emit_exit_if_constant(e, BPF_JSLT, R0, 0);
}

#define AMOUNT .arguments = {{.type = "uint64_t"}}

/* The rows on sys_exit give their `emit` as the prelude of a syscall site. */
static const struct traced_probe rows[] = {
    {"pswitch", "sched_switch", emit_one, AMOUNT, .is_fragile = true},
    {"inv_swtch", "sched_switch", emit_involuntary, AMOUNT, .is_fragile = true},
    {"cpumigrate", "sched_migrate_task", emit_one, AMOUNT, FROM_TRACEPOINT(0), .is_fragile = true},
    {"intr", "irq_handler_entry", emit_one, AMOUNT, .is_fragile = true},
    {"syscall", "sys_enter", emit_one, AMOUNT},
    {"sysfork", "sched_process_fork", emit_new_process, AMOUNT},
    {"sysexec", "sched_process_exec", emit_one, AMOUNT},
    {"sysread", "sys_exit", emit_one, AMOUNT},
    {"syswrite", "sys_exit", emit_one, AMOUNT},
    {"readch", "sys_exit", emit_bytes, AMOUNT},
    {"writech", "sys_exit", emit_bytes, AMOUNT},
};

static const struct traced_provider table = {"sysinfo", rows, COUNT_OF(rows), NULL};

static const char *const read_calls[] = {"read", "readv", "pread64", "preadv", "preadv2", NULL};
static const char *const write_calls[] = {"write",   "writev",   "pwrite64",
                                          "pwritev", "pwritev2", NULL};

static bool place_one(struct provider_context *context, struct enabling *enabling,
                      struct sites *sites, struct error *error)
{
    const struct traced_probe *row = traced_first_row(enabling->probe);
    if (strcmp(row->tracepoint, "sys_exit") != 0)
        return traced_place(context, &enabling, 1, sites, error);
    return syscall_route(syscall_add_site(sites, true, row->emit, error),
                         strstr(row->name, "read") ? read_calls : write_calls, enabling, 0, error);
}

const struct provider sysinfo_provider = {
    .name = "sysinfo",
    .first_id = 3300,
    .table = &table,
    .offer = traced_offer_table,
    .place_one = place_one,
};
