/*
 * The sched provider. The kernel's sched_switch runs in the thread that leaves the CPU; on-cpu,
 * enqueue and dequeue belong to the thread that they are about, for the scope and the filter too.
 */
#include "record/bpf/frame.h"
#include "record/providers/tasks.h"
#include "record/stacks/stacks.h"

enum {
    PREEMPTED,
    PREVIOUS,
    NEXT,
    PREVIOUS_STATE
}; /* the arguments of sched_switch */
enum {
    TASK_DEAD = 0x80
};

static void emit_skip_idle(struct emitter *e)
{
    emit_member(e, R0, REG_TASK, "task_struct", "pid");
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
}

/* R0 = the state in which the thread leaves, which is 0 if it could go on running. */
static void emit_leaving_state(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_skip_idle(e);
    emit_tracepoint_argument(e, R1, PREEMPTED);
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JNE, R1, 0, done);
    emit_tracepoint_argument(e, R0, PREVIOUS_STATE);
    emit_label(e, done);
}

static void emit_sleep(struct emitter *e)
{
    emit_leaving_state(e);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_exit_if_constant(e, BPF_JSET, R0, TASK_DEAD);
}

static void emit_preempt(struct emitter *e)
{
    emit_leaving_state(e);
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
}

static void emit_queue(struct emitter *e)
{
    emit_skip_idle(e);
    emit_fill_slot(e, 0, REG_TASK);
    emit_fill_slot(e, 1, REG_TASK);
    emit_member(e, R0, REG_TASK, "task_struct", "thread_info.cpu");
    emit_fill_slot(e, 2, R0);
}

/* A thread that is woken before it has left the CPU never waits in a queue. */
static void emit_enqueue_woken(struct emitter *e)
{
    emit_member(e, R0, REG_TASK, "task_struct", "on_cpu");
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_queue(e);
}

static void emit_enqueue_preempted(struct emitter *e)
{
    emit_preempt(e);
    emit_queue(e);
}

/*
 * Some kernels now and then switch to a thread without running sched_switch's programs. So a thread
 * notes the switch by which it arrived. Where the kernel has sched_exit_tp, which fires in the
 * thread a moment later, that makes up for a missed arrival. One that is still missing when the
 * thread leaves is reported as lost.
 */

/* R0 = how often the thread has left a CPU, and R1 = what that should be when it next has. */
static void emit_count_switches(struct emitter *e)
{
    emit_skip_idle(e);
    emit_find_thread(e);
    emit_load(e, 8, R0, REG_THREAD, IN_THREAD(is_stand_in));
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_member(e, R0, REG_TASK, "task_struct", "nvcsw");
    emit_member(e, R1, REG_TASK, "task_struct", "nivcsw");
    emit_alu(e, BPF_ADD, R0, R1);
    emit_load(e, 8, R1, REG_THREAD, IN_THREAD(next_switch));
}

static void emit_note_arrival(struct emitter *e)
{
    emit_count_switches(e);
    emit_alu_constant(e, BPF_ADD, R0, 1);
    emit_store(e, 8, REG_THREAD, IN_THREAD(next_switch), R0);
}

static void emit_unless_arrival_was_missed(struct emitter *e)
{
    emit_require_switch(e);
    emit_count_switches(e);
    emit_alu(e, BPF_SUB, R1, R0);
    emit_exit_if_constant(e, BPF_JEQ, R1, 1);
}

static void emit_missed_dequeue(struct emitter *e)
{
    emit_unless_arrival_was_missed(e);
    emit_queue(e);
}

static void emit_check_departure(struct emitter *e)
{
    emit_count_switches(e);
    emit_exit_if_constant(e, BPF_JEQ, R1, 0);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_map_value(e, R1, e->machine->shared_fd, IN_SHARED(missed_switches));
    emit_atomic(e, BPF_ADD, 8, R1, 0, R0);
}

#define TASK(source)                              \
    {source, .translator = &lwpsinfo_translator}, \
    {                                             \
        source, .translator = &psinfo_translator  \
    }
#define QUEUED                                   \
    {                                            \
        TASK(0),                                 \
        {                                        \
            0, .translator = &cpuinfo_translator \
        }                                        \
    }
#define SCHEDULER .is_hot = true, .glance = GLANCE_AT_SWITCH, .is_fragile = true

static const struct traced_probe rows[] = {
    {"wakeup",
     "sched_waking",
     NULL,
     {TASK(FROM_TRACEPOINT(0)), {.type = "int"}},
     .kind = &traced_actor_kind,
     .detail = 2,
     SCHEDULER},
    {"sleep", "sched_switch", emit_sleep, SCHEDULER},
    {"preempt", "sched_switch", emit_preempt, SCHEDULER},
    {"enqueue", "sched_wakeup", emit_enqueue_woken, QUEUED, FROM_TRACEPOINT(0), SCHEDULER},
    {"enqueue", "sched_wakeup_new", emit_queue, QUEUED, FROM_TRACEPOINT(0), SCHEDULER},
    {"enqueue", "sched_switch", emit_enqueue_preempted, QUEUED, SCHEDULER},
    {"off-cpu", "sched_switch", NULL, {TASK(FROM_TRACEPOINT(NEXT))}, SCHEDULER},
    {"dequeue", "sched_switch", emit_queue, QUEUED, FROM_TRACEPOINT(NEXT), SCHEDULER},
    {"dequeue", "sched_exit_tp", emit_missed_dequeue, QUEUED, SCHEDULER},
    {"on-cpu", "sched_switch", .thread = FROM_TRACEPOINT(NEXT), .recalls_stacks = true, SCHEDULER},
    {"on-cpu", "sched_exit_tp", emit_unless_arrival_was_missed, SCHEDULER},
};

/* These fire no probe. They come after the rows above. */
static const struct traced_probe arrival_rows[] = {
    {"", "sched_switch", emit_check_departure, SCHEDULER},
    {"", "sched_switch", emit_note_arrival, .thread = FROM_TRACEPOINT(NEXT), SCHEDULER},
    {"", "sched_exit_tp", emit_note_arrival, SCHEDULER},
};

static const struct traced_provider table = {"sched", rows, COUNT_OF(rows),
                                             "curlwpsinfo->pr_state"};

static const struct traced_probe leaving_row = {"on-cpu", "sched_switch", SCHEDULER};

/* Whether a thread that passes the filter as it comes back passed it as it left, too. */
static bool filter_is_steady(const struct enabling *enabling)
{
    static const char *const changing[] = {"cpu", "timestamp", "curlwpsinfo"};
    for (size_t i = 0; i < COUNT_OF(changing); i++)
        if (strstr(enabling->filter, changing[i]))
            return false;
    return true;
}

/*
 * Only a running thread's stacks can be taken. So a hidden event takes them as the thread leaves,
 * after the probes that may set the marks which on-cpu's filter tests, and on-cpu recalls them.
 */
static bool place_remembering(struct enabling *arrival, struct sites *sites, struct error *error)
{
    struct enabling *leaving = arena_copy(sites->arena, arrival, sizeof *arrival);
    struct fact *facts = arena_array(sites->arena, arrival->fact_count, sizeof *facts);
    if (!leaving || !facts)
        return error_no_memory(error);
    uint32_t count = 0;
    for (struct fact *fact = arrival->facts; fact < arrival->facts + arrival->fact_count; fact++) {
        if (fact->field.kind == FIELD_STACK) {
            facts[count++] = stacks_remembering_fact(*fact);
            *fact = stacks_recalling_fact(*fact);
        }
    }
    leaving->facts = facts;
    leaving->fact_count = count;
    leaving->emit_last = NULL;
    leaving->is_hidden = true;
    if (!filter_is_steady(arrival))
        leaving->emit_filter = NULL;
    return count == 0 || traced_place_row(&leaving_row, leaving, sites, error);
}

static bool follow_arrivals(struct provider_context *context, struct sites *sites,
                            struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(arrival_rows); i++)
        if (traced_is_present(context->kernel, &arrival_rows[i]) &&
            !traced_place_row(&arrival_rows[i], NULL, sites, error))
            return false;
    return true;
}

static bool place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error)
{
    if (!traced_place(context, enablings, count, sites, error))
        return false;
    bool has_arrivals = false;
    for (size_t i = 0; i < count; i++) {
        bool is_on_cpu = strcmp(enablings[i]->probe->name, "on-cpu") == 0;
        if (is_on_cpu && !place_remembering(enablings[i], sites, error))
            return false;
        has_arrivals |= is_on_cpu || strcmp(enablings[i]->probe->name, "dequeue") == 0;
    }
    return !has_arrivals || follow_arrivals(context, sites, error);
}

const struct provider sched_provider = {
    .name = "sched",
    .first_id = 3000,
    .table = &table,
    .offer = traced_offer_table,
    .place = place,
};
