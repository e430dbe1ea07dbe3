/*
 * sched:::long-wait, which fires in a thread that has just come back from a long sleep.
 *
 * A thread's stacks and saved registers do not change while it sleeps, so nothing is taken when it
 * leaves its CPU but the time. sched_switch then finds whether the sleep was long. That tracepoint
 * runs in the thread that is leaving, where the memory of the arriving one is out of reach. So it
 * asks for an interrupt, which is delivered when the switch ends: in the arriving thread, before
 * that has returned from a single function. The probe fires there.
 */
#include "dlang/options.h"
#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/hooks.h"
#include "record/bpf/load.h"
#include "record/bpf/records.h"
#include "record/bpf/scope_check.h"
#include "record/bpf/self_interrupt.h"
#include "record/providers/syscall/saved.h"
#include "record/providers/syscall/watched.h"
#include "record/providers/tasks.h"

enum {
    PREEMPTED,
    PREVIOUS,
    NEXT,
    PREVIOUS_STATE
}; /* the arguments of sched_switch */

enum {
    SLOT_ASLEEP = 0,
    SLOT_QUEUED = 3,
    SLOT_STATE = SLOT_SAVED_END,
    SLOT_STATE_LETTER,
    SLEEP_IS_OVER = -1,
};

/* The `state` of all the sites. */
struct long_wait {
    int64_t threshold;
    struct self_interrupt *interrupt;
    int calls_fd;
    bool has_seen_start;
};

static const struct long_wait *long_wait_of(const struct emitter *e)
{
    return e->site->state;
}

static bool has_scheduler_times(struct emitter *e)
{
    return emit_has_member(e, "task_struct", "sched_info") && emit_has_member(e, "cfs_rq", "rq");
}

static void emit_run_delay(struct emitter *e, int to)
{
    if (has_scheduler_times(e))
        emit_member(e, to, REG_TASK, "task_struct", "sched_info.run_delay");
    else
        emit_constant(e, to, 0);
}

/* R0 = the thread's count of context switches. A note with another count is of an earlier sleep. */
static void emit_switches(struct emitter *e)
{
    emit_member(e, R0, REG_TASK, "task_struct", "nvcsw");
    emit_member(e, R1, REG_TASK, "task_struct", "nivcsw");
    emit_alu(e, BPF_ADD, R0, R1);
}

static void emit_note_state(struct emitter *e, const char *name, int32_t place)
{
    for (size_t i = 0; i < lwpsinfo_translator.member_count; i++) {
        const struct member *member = &lwpsinfo_translator.members[i];
        if (strcmp(member->name, name) != 0)
            continue;
        emit_fill_slot(e, (int)member->fact.slot, REG_TASK);
        member->fact.emit(e, &member->fact);
        emit_store(e, 4, REG_THREAD, place, R0);
    }
}

/* For a sleep that began at the time in R0. */
static void emit_note_sleep(struct emitter *e)
{
    emit_store(e, 8, REG_THREAD, IN_THREAD(sleep.since), R0);
    emit_store_constant(e, 8, REG_THREAD, IN_THREAD(sleep.woken), 0);
    emit_run_delay(e, R0);
    emit_store(e, 8, REG_THREAD, IN_THREAD(sleep.run_delay), R0);
    emit_note_state(e, "pr_state", IN_THREAD(sleep.state));
    emit_note_state(e, "pr_sname", IN_THREAD(sleep.state_letter));
    emit_switches(e);
    emit_store(e, 8, REG_THREAD, IN_THREAD(sleep.switches), R0);
}

/* A long wait that has still not fired got no interrupt, as on a CPU that has just come online. */
static void emit_leave(struct emitter *e)
{
    emit_member(e, R0, REG_TASK, "task_struct", "pid");
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_find_thread(e);
    emit_load(e, 8, REG_PAYLOAD, REG_THREAD, IN_THREAD(sleep.switches));
    emit_store_constant(e, 8, REG_THREAD, IN_THREAD(sleep.switches), 0);
    struct label noted = emit_new_label(e);
    emit_tracepoint_argument(e, R0, PREEMPTED);
    emit_jump_if_constant(e, BPF_JNE, R0, 0, noted);
    emit_tracepoint_argument(e, R0, PREVIOUS_STATE);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, noted);
    emit_now(e);
    emit_note_sleep(e);
    emit_label(e, noted);
    emit_exit_if_constant(e, BPF_JNE, REG_PAYLOAD, SLEEP_IS_OVER);
    emit_find_ring(e);
    emit_loss(e);
}

static void emit_exit_if_short(struct emitter *e, int length)
{
    emit_constant(e, R1, long_wait_of(e)->threshold);
    emit_alu(e, BPF_SUB, R1, length);
    emit_exit_if_constant(e, BPF_JSGT, R1, 0);
}

/* R0 = how long ago the noted sleep began. It ends the program unless the thread is still in it. */
static void emit_time_away(struct emitter *e)
{
    emit_member(e, R0, REG_TASK, "task_struct", "pid");
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_find_thread(e);
    emit_load(e, 8, R2, REG_THREAD, IN_THREAD(sleep.switches));
    emit_exit_if_constant(e, BPF_JEQ, R2, 0);
    emit_switches(e);
    emit_alu(e, BPF_XOR, R0, R2);
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_now(e);
    emit_load(e, 8, R1, REG_THREAD, IN_THREAD(sleep.since));
    emit_alu(e, BPF_SUB, R0, R1);
}

static void emit_wake(struct emitter *e)
{
    emit_time_away(e);
    emit_store(e, 8, REG_THREAD, IN_THREAD(sleep.woken), R0);
}

static void emit_arrive(struct emitter *e)
{
    emit_time_away(e);
    emit_store_constant(e, 8, REG_THREAD, IN_THREAD(sleep.switches), 0);
    emit_exit_if_short(e, R0);
    emit_store(e, 8, REG_THREAD, IN_THREAD(sleep.since), R0);
    emit_store_constant(e, 8, REG_THREAD, IN_THREAD(sleep.switches), SLEEP_IS_OVER);
    emit_self_interrupt(e, long_wait_of(e)->interrupt);
}

/* For a switch whose tracepoint the kernel skipped: see sched.c. */
static void emit_arrive_late(struct emitter *e)
{
    emit_require_switch(e);
    emit_arrive(e);
}

/*
 * R0 = how much of the absence was sleep, and R2 = the rest, spent waiting for a CPU. The kernel's
 * own total of such waits serves only if no wake-up was seen, as Linux 6.12 may add the sleep to
 * it.
 */
static void emit_split_absence(struct emitter *e)
{
    emit_load(e, 8, R0, REG_THREAD, IN_THREAD(sleep.woken));
    emit_aside_if_constant(e, BPF_JEQ, R0, 0);
    emit_run_delay(e, R2);
    emit_load(e, 8, R0, REG_THREAD, IN_THREAD(sleep.run_delay));
    emit_alu(e, BPF_SUB, R0, R2);
    emit_load(e, 8, R2, REG_THREAD, IN_THREAD(sleep.since));
    emit_alu(e, BPF_ADD, R0, R2);
    emit_aside_end(e);
    emit_load(e, 8, R2, REG_THREAD, IN_THREAD(sleep.since));
    emit_alu(e, BPF_SUB, R2, R0);
}

static void emit_resume(struct emitter *e)
{
    emit_find_thread(e);
    emit_load(e, 8, R0, REG_THREAD, IN_THREAD(sleep.switches));
    emit_exit_if_constant(e, BPF_JNE, R0, SLEEP_IS_OVER);
    emit_store_constant(e, 8, REG_THREAD, IN_THREAD(sleep.switches), 0);
    emit_split_absence(e);
    emit_exit_if_short(e, R0);
    emit_fill_slot(e, SLOT_ASLEEP, R0);
    emit_fill_slot_constant(e, 1, 0);
    emit_fill_slot_constant(e, 2, 0);
    emit_fill_slot(e, SLOT_QUEUED, R2);
    emit_load(e, 4, R0, REG_THREAD, IN_THREAD(sleep.state));
    emit_fill_slot(e, SLOT_STATE, R0);
    emit_load(e, 4, R0, REG_THREAD, IN_THREAD(sleep.state_letter));
    emit_fill_slot(e, SLOT_STATE_LETTER, R0);
    emit_saved_call(e, long_wait_of(e)->calls_fd);
    emit_watched_connection(e, long_wait_of(e)->calls_fd);
}

/*
 * For a thread that fell asleep before the recording began. The scheduler knows when it last got a
 * CPU, and how long it then ran. The recorder's own run queue has the present time by that clock.
 */
static void emit_note_earlier_sleep(struct emitter *e)
{
    if (!has_scheduler_times(e))
        return;
    emit_load(e, 8, REG_TASK, R1, emit_offset(e, "bpf_iter__task", "task"));
    emit_exit_if_constant(e, BPF_JEQ, REG_TASK, 0);
    emit_scope_check(e);
    emit_find_thread(e);
    emit_member(e, R0, REG_TASK, "task_struct", "on_cpu");
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_member(e, R0, REG_TASK, "task_struct", "__state");
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_switches(e);
    emit_load(e, 8, R1, REG_THREAD, IN_THREAD(sleep.switches));
    emit_alu(e, BPF_XOR, R0, R1);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_call(e, BPF_FUNC_get_current_task);
    emit_read_member(e, REG_PAYLOAD, R0, "task_struct", "se.cfs_rq->rq->clock");
    emit_call(e, BPF_FUNC_ktime_get_ns);
    emit_alu(e, BPF_SUB, R0, REG_PAYLOAD);
    emit_member(e, R1, REG_TASK, "task_struct", "sched_info.last_arrival");
    emit_alu(e, BPF_ADD, R0, R1);
    emit_member(e, R1, REG_TASK, "task_struct", "se.sum_exec_runtime");
    emit_alu(e, BPF_ADD, R0, R1);
    emit_member(e, R1, REG_TASK, "task_struct", "se.prev_sum_exec_runtime");
    emit_alu(e, BPF_SUB, R0, R1);
    emit_note_sleep(e);
}

static bool prepare(struct site *site, struct machine *machine, struct error *error)
{
    struct long_wait *state = site->state;
    state->interrupt = self_interrupt_open(machine, error);
    state->calls_fd = state->interrupt ? saved_calls_open(machine, error) : -1;
    return state->calls_fd >= 0;
}

static bool attach(struct site *site, struct machine *machine, struct error *error)
{
    return machine_keep(machine, load_tracing_link(site->program_fd, error), error) &&
           hook_iterate(machine, "bpf_iter_task", emit_note_earlier_sleep, NULL, error);
}

/* The first call finds the threads that fell asleep between attach() and the start. */
static void maintain(struct site *site, struct machine *machine)
{
    struct long_wait *state = site->state;
    struct error ignored;
    if (!state->has_seen_start)
        hook_iterate(machine, "bpf_iter_task", emit_note_earlier_sleep, NULL, &ignored);
    state->has_seen_start = true;
    self_interrupt_maintain(state->interrupt);
}

static void detach(struct site *site)
{
    self_interrupt_close(((struct long_wait *)site->state)->interrupt);
}

static const struct site_kind resume_kind = {
    .program_type = BPF_PROG_TYPE_TRACING,
    .attach_type = BPF_TRACE_RAW_TP,
    .emit_arguments = traced_emit_arguments,
    .follows_switch = true,
    .prepare = prepare,
    .attach = attach,
    .maintain = maintain,
    .detach = detach,
};

static void emit_path(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    struct label done = emit_new_label(e);
    emit_load(e, 8, R3, FP, FRAME_SLOT(SLOT_SAVED_PATH));
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JEQ, R3, 0, done);
    emit_copy_text(e, true, PATH_LIMIT);
    emit_label(e, done);
}

#define ARGUMENT(n)                                                  \
    {                                                                \
        "cs_arg" #n, {SAVED_SLOT(SLOT_SAVED_ARGUMENTS + (n))}, false \
    }

static const struct member call_members[] = {
    {"cs_state", {SAVED_SLOT(SLOT_STATE)}, false},
    {"cs_sname", {SAVED_SLOT(SLOT_STATE_LETTER)}, false},
    {"cs_call",
     {.field.kind = FIELD_STRING,
      .emit = emit_saved_name,
      .room = sizeof(uint64_t),
      .finish = finish_saved_name},
     false},
    ARGUMENT(0),
    ARGUMENT(1),
    ARGUMENT(2),
    ARGUMENT(3),
    ARGUMENT(4),
    ARGUMENT(5),
    {"cs_fd", {SAVED_SLOT(SLOT_SAVED_DESCRIPTOR)}, false},
    {"cs_path",
     {{.kind = FIELD_STRING, FIELD_IS_PATH, .limit = PATH_LIMIT},
      emit_path,
      .room = PATH_LIMIT + 2},
     false},
    {"cs_waited", {SAVED_SLOT(SLOT_ASLEEP)}, false},
    {"cs_lastsnd", {.emit = emit_since_last_send}, false},
};

static const struct translator call_translator = {"censusinfo_t *", .members = call_members,
                                                  COUNT_OF(call_members)};
static const struct translator file_translator = {"fileinfo_t *", .emit_file = emit_saved_file,
                                                  .has_socket = true};

/* The first row is the probe, and the others only keep notes for it. */
static const struct traced_probe rows[] = {
    {"long-wait", SELF_INTERRUPT_TRACEPOINT, emit_resume,
     .arguments = {{.type = "uint64_t"},
                   {.translator = &call_translator},
                   {.translator = &file_translator},
                   {.type = "uint64_t"}},
     .is_fragile = true, .kind = &resume_kind},
    {"long-wait", "sched_switch", emit_leave, .is_fragile = true},
    {"long-wait", "sched_switch", emit_arrive, .thread = FROM_TRACEPOINT(NEXT), .is_fragile = true},
    {"long-wait", "sched_wakeup", emit_wake, .thread = FROM_TRACEPOINT(0), .is_fragile = true},
    {"long-wait", "sched_exit_tp", emit_arrive_late, .is_fragile = true},
};

static const struct traced_provider table = {"sched", rows, 1, NULL};

static bool place_one(struct provider_context *context, struct enabling *enabling,
                      struct sites *sites, struct error *error)
{
    struct long_wait *state = ARENA_NEW(context->arena, struct long_wait);
    if (!state)
        return error_no_memory(error);
    state->threshold = enabling->options->values[D_OPTION_LONGWAIT];
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (i > 0 && !traced_is_present(context->kernel, &rows[i]))
            continue;
        if (!traced_place_row(&rows[i], i == 0 ? enabling : NULL, sites, error))
            return false;
        sites->list.items[sites->list.count - 1]->state = state;
    }
    return true;
}

const struct provider long_wait_provider = {
    .name = "sched",
    .first_id = 3050,
    .table = &table,
    .offer = traced_offer_table,
    .place_one = place_one,
};
