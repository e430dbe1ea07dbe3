/* The proc provider. exec, exec-failure and signal-clear have no tracepoint, and use syscalls. */
#include <signal.h>

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/records.h"
#include "record/providers/syscall/kernel.h"
#include "record/providers/tasks.h"

enum {
    GROUP_IS_EXITING = 4,
    SIGNAL_WAS_IGNORED = 1,
    SIGNAL_BITS = 0x7f,
    DUMPED_CORE = 0x80
};
enum {
    CHILD = 1
}; /* of sched_process_fork */
enum {
    SENT_SIGNAL,
    SENT_INFO,
    SENT_TO,
    SENT_TO_GROUP,
    SENT_RESULT
}; /* of signal_generate */

static void emit_unless_process(struct emitter *e, int task)
{
    emit_member(e, R0, task, "task_struct", "exit_signal");
    emit_exit_if_constant(e, BPF_JSLT, R0, 0);
}

static void emit_create(struct emitter *e)
{
    emit_tracepoint_argument(e, R1, CHILD);
    emit_unless_process(e, R1);
}

static void emit_start(struct emitter *e)
{
    emit_unless_process(e, REG_TASK);
}

/* Ends the program in all of a process's threads but the first to add to its leader's `claims`. */
static void emit_unless_first_to_claim(struct emitter *e, int32_t claims)
{
    struct label first = emit_new_label(e);
    emit_map(e, R1, e->machine->storage.tasks_fd);
    emit_member(e, R2, REG_TASK, "task_struct", "group_leader");
    emit_constant(e, R3, 0);
    emit_constant(e, R4, BPF_LOCAL_STORAGE_GET_F_CREATE);
    emit_call(e, BPF_FUNC_task_storage_get);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, first);
    emit_constant(e, R1, 1);
    emit_atomic(e, BPF_ADD | BPF_FETCH, 8, R0, claims, R1);
    emit_exit_if_constant(e, BPF_JNE, R1, 0);
    emit_label(e, first);
}

/* Threads that exit together may all find none left alive; the first to say so speaks for all. */
static void emit_unless_last_thread(struct emitter *e)
{
    emit_member(e, R0, REG_TASK, "task_struct", "signal->live.counter");
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_unless_first_to_claim(e, IN_THREAD(exit_claims));
}

/* The reason, then the exit status or the signal. */
static void emit_process_exit(struct emitter *e)
{
    struct label known = emit_new_label(e);
    struct label done = emit_new_label(e);
    emit_unless_last_thread(e);
    emit_member(e, R1, REG_TASK, "task_struct", "signal->flags");
    emit_member(e, R0, REG_TASK, "task_struct", "signal->group_exit_code");
    emit_jump_if_constant(e, BPF_JSET, R1, GROUP_IS_EXITING, known);
    emit_member(e, R0, REG_TASK, "task_struct", "exit_code");
    emit_label(e, known);
    emit_move(e, R2, R0);
    emit_alu_constant(e, BPF_AND, R2, SIGNAL_BITS);
    emit_constant(e, R1, CLD_DUMPED);
    emit_jump_if_constant(e, BPF_JSET, R0, DUMPED_CORE, done);
    emit_constant(e, R1, CLD_KILLED);
    emit_jump_if_constant(e, BPF_JNE, R2, 0, done);
    emit_constant(e, R1, CLD_EXITED);
    emit_move(e, R2, R0);
    emit_alu_constant(e, BPF_RSH, R2, 8);
    emit_label(e, done);
    emit_fill_slot(e, 0, R1);
    emit_fill_slot(e, 1, R2);
}

static void emit_signal_send(struct emitter *e)
{
    emit_tracepoint_argument(e, R0, SENT_RESULT);
    emit_exit_if_constant(e, BPF_JEQ, R0, SIGNAL_WAS_IGNORED);
}

static void emit_signal_discard(struct emitter *e)
{
    emit_tracepoint_argument(e, R0, SENT_RESULT);
    emit_exit_if_constant(e, BPF_JNE, R0, SIGNAL_WAS_IGNORED);
}

/* Goes to `found` if the signal in R8 is in the queue, with its information in slot 1. */
static void emit_find_pending(struct emitter *e, const char *set, const char *last,
                              struct label found)
{
    struct label absent = emit_new_label(e);
    emit_member(e, R0, REG_TASK, "task_struct", set);
    emit_address(e, R1, R8, -1);
    emit_alu(e, BPF_RSH, R0, R1);
    emit_alu_constant(e, BPF_AND, R0, 1);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, absent);
    emit_read_member(e, R9, REG_TASK, "task_struct", last);
    emit_alu_constant(e, BPF_ADD, R9,
                      emit_offset(e, "sigqueue", "info") - emit_offset(e, "sigqueue", "list"));
    emit_read_member(e, R0, R9, "kernel_siginfo", "si_signo");
    emit_jump_if(e, BPF_JNE, R0, R8, found);
    emit_fill_slot(e, 1, R9);
    emit_jump(e, found);
    emit_label(e, absent);
}

/*
 * The kernel stops every thread of a dying process with a SIGKILL that nobody sent. If a signal is
 * the cause and no thread has taken it, it is still the last in its queue, and one thread reports
 * it. After exit(), exec or a signal that was taken, there is nothing to report.
 */
static void emit_fatal_signal(struct emitter *e)
{
    struct label found = emit_new_label(e);
    emit_member(e, R8, REG_TASK, "task_struct", "signal->group_exit_code");
    emit_alu_constant(e, BPF_AND, R8, SIGNAL_BITS);
    emit_exit_if_constant(e, BPF_JEQ, R8, 0);
    emit_fill_slot(e, 0, R8);
    emit_jump_if_constant(e, BPF_JEQ, R8, SIGKILL, found);
    emit_find_pending(e, "pending.signal.sig[0]", "pending.list.prev", found);
    emit_find_pending(e, "signal->shared_pending.signal.sig[0]", "signal->shared_pending.list.prev",
                      found);
    emit_exit(e);
    emit_label(e, found);
    emit_unless_first_to_claim(e, IN_THREAD(death_claims));
}

static void emit_signal_handle(struct emitter *e)
{
    emit_load(e, 8, R0, FP, FRAME_SLOT(0));
    emit_aside_if_constant(e, BPF_JEQ, R0, SIGKILL);
    emit_fatal_signal(e);
    emit_aside_end(e);
    emit_tracepoint_argument(e, R0, 2);
    emit_read_member(e, R0, R0, "k_sigaction", "sa.sa_handler");
    emit_fill_slot(e, 2, R0);
}

/* The kernel passes 0 or 1 for a signal with no information; reading there gives zeros. */
static void emit_signal_member(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R0, fact);
    emit_read_member(e, R0, R0, "kernel_siginfo", fact->data);
}

#define SIGNAL_MEMBER(chain) {.emit = emit_signal_member, .data = (chain)}, false

static const struct member siginfo_members[] = {
    {"si_signo", SIGNAL_MEMBER("si_signo")},
    {"si_errno", SIGNAL_MEMBER("si_errno")},
    {"si_code", SIGNAL_MEMBER("si_code")},
    {"si_pid", SIGNAL_MEMBER("_sifields._kill._pid")},
    {"si_uid", SIGNAL_MEMBER("_sifields._kill._uid")},
    {"si_addr", SIGNAL_MEMBER("_sifields._sigfault._addr")},
};

static const struct translator siginfo_translator = {
    "siginfo_t *", NULL, .members = siginfo_members, COUNT_OF(siginfo_members)};

static void emit_exec_path(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    struct fact path = syscall_path_fact(NULL, 0, RETRY_COUNT - 1);
    path.emit(e, &path);
}

static const struct fact exec_path = {
    .field = {.kind = FIELD_STRING, .flags = FIELD_IS_PATH, .limit = PATH_LIMIT},
    .emit = emit_exec_path,
    .room = PATH_LIMIT + 2,
};

#define THREAD(n)                                              \
    {                                                          \
        FROM_TRACEPOINT(n), .translator = &lwpsinfo_translator \
    }
#define PROCESS(n)                                           \
    {                                                        \
        FROM_TRACEPOINT(n), .translator = &psinfo_translator \
    }
#define INTEGER(source)       \
    {                         \
        source, .type = "int" \
    }
#define SENT                                                                     \
    {                                                                            \
        THREAD(SENT_TO), PROCESS(SENT_TO), INTEGER(FROM_TRACEPOINT(SENT_SIGNAL)) \
    }

static const struct traced_probe rows[] = {
    {"create", "sched_process_fork", emit_create, .arguments = {PROCESS(CHILD)}},
    {"lwp-create", "sched_process_fork", .arguments = {THREAD(CHILD), PROCESS(CHILD)}},
    {"start", "sched_wakeup_new", emit_start, .thread = FROM_TRACEPOINT(0), .is_fragile = true},
    {"lwp-start", "sched_wakeup_new", .thread = FROM_TRACEPOINT(0), .is_fragile = true},
    {"exec", "sys_enter", .arguments = {{.type = "string", .text = &exec_path}}},
    {"exec-success", "sched_process_exec", .emit = NULL},
    {"exec-failure", "sys_exit", .arguments = {INTEGER(0)}},
    {"lwp-exit", "sched_process_exit", .emit = NULL},
    {"exit", "sched_process_exit", emit_process_exit, .arguments = {INTEGER(0), INTEGER(0)}},
    {"signal-send", "signal_generate", emit_signal_send, SENT, .is_fragile = true,
     .kind = &traced_actor_kind},
    {"signal-discard", "signal_generate", emit_signal_discard, SENT, .is_fragile = true,
     .kind = &traced_actor_kind},
    {"signal-handle", "signal_deliver", emit_signal_handle,
     .arguments = {INTEGER(FROM_TRACEPOINT(0)),
                   {FROM_TRACEPOINT(1), .translator = &siginfo_translator},
                   {.type = "uintptr_t"}}},
    {"signal-clear", "sys_exit", .arguments = {INTEGER(0)}},
};

static const struct traced_provider table = {"proc", rows, COUNT_OF(rows), NULL};

static const char *const execve_calls[] = {"execve", NULL};
static const char *const execveat_calls[] = {"execveat", NULL};
static const char *const exec_calls[] = {"execve", "execveat", NULL};
static const char *const wait_calls[] = {"rt_sigtimedwait", "rt_sigtimedwait_time64", NULL};

/* The flags say which argument is the path. */
static void emit_exec_prelude(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_load(e, 8, R0, FP, FRAME_SLOT(1));
    emit_fill_slot(e, 0, R0);
    emit_label(e, done);
}

static void emit_failure_prelude(struct emitter *e)
{
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_ERRNO));
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_fill_slot(e, 0, R0);
}

static void emit_success_prelude(struct emitter *e)
{
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_ERRNO));
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
}

static bool place_exec(const struct enabling *enabling, struct sites *sites, struct error *error)
{
    struct site *entry = syscall_add_site(sites, false, emit_exec_prelude, error);
    if (!syscall_route(entry, execve_calls, enabling, 0, error) ||
        !syscall_route(entry, execveat_calls, enabling, 1, error) ||
        !syscall_route(syscall_add_site(sites, true, NULL, error), exec_calls, NULL,
                       ROUTE_HAS_PATHS, error))
        return false;
    return syscall_add_exec_site(sites, error);
}

static bool place_one(struct provider_context *context, struct enabling *enabling,
                      struct sites *sites, struct error *error)
{
    const char *name = enabling->probe->name;
    if (strcmp(name, "exec") == 0)
        return place_exec(enabling, sites, error);
    if (strcmp(name, "exec-failure") == 0)
        return syscall_route(syscall_add_site(sites, true, emit_failure_prelude, error), exec_calls,
                             enabling, 0, error);
    if (strcmp(name, "signal-clear") == 0)
        return syscall_route(syscall_add_site(sites, true, emit_success_prelude, error), wait_calls,
                             enabling, 0, error);
    return traced_place(context, &enabling, 1, sites, error);
}

const struct provider proc_provider = {
    .name = "proc",
    .first_id = 3100,
    .table = &table,
    .offer = traced_offer_table,
    .place_one = place_one,
};
