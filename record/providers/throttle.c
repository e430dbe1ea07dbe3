/*
 * sched:::throttled, which fires in a thread that gets a CPU after its cgroup was throttled.
 *
 * Throttling has no tracepoint. But a cgroup has a queue on each CPU, which adds up the time for
 * which it or an ancestor was throttled. That total is noted when a thread begins to wait in the
 * queue, and what it has grown by when the thread runs is the part that throttling caused.
 */
#include "record/bpf/frame.h"
#include "record/providers/traced.h"

enum {
    PREEMPTED,
    PREVIOUS,
    NEXT,
    PREVIOUS_STATE
}; /* the arguments of sched_switch */

enum {
    REG_QUEUE = REG_RECORD, /* the address of a struct cfs_rq */
    REG_TOTAL = REG_PAYLOAD,
};

/* Older kernels have only a total by the clock of load tracking, which a slowed CPU slows too. */
static bool has_real_total(struct emitter *e)
{
    return emit_has_member(e, "cfs_rq", "throttled_clock_self_time");
}

static void emit_add(struct emitter *e, int operation, const char *chain)
{
    emit_read_member(e, R0, REG_QUEUE, "cfs_rq", chain);
    emit_alu(e, operation, REG_TOTAL, R0);
}

/* The kernel adds a spell to the total when it ends. */
static void emit_finished_total(struct emitter *e)
{
    emit_read_member(e, REG_TOTAL, REG_QUEUE, "cfs_rq",
                     has_real_total(e) ? "throttled_clock_self_time" : "throttled_clock_pelt_time");
}

static void emit_add_present_spell(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_read_member(e, R0, REG_QUEUE, "cfs_rq",
                     has_real_total(e) ? "throttled_clock_self" : "throttle_count");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    if (has_real_total(e)) {
        emit_alu(e, BPF_SUB, REG_TOTAL, R0);
        emit_add(e, BPF_ADD, "rq->clock");
    } else {
        emit_add(e, BPF_ADD, "rq->clock_pelt");
        emit_add(e, BPF_SUB, "rq->lost_idle_time");
        emit_add(e, BPF_SUB, "throttled_clock_pelt");
    }
    emit_label(e, done);
}

/* A thread of the root group, or of a kernel without CPU limits, is never throttled. */
static bool emit_require_group(struct emitter *e)
{
    if (!emit_has_member(e, "cfs_rq", "throttle_count")) {
        emit_exit(e);
        return false;
    }
    emit_load(e, 4, R0, REG_TASK, emit_offset(e, "task_struct", "se.depth"));
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_find_thread(e);
    return true;
}

static void emit_begin_wait(struct emitter *e)
{
    if (!emit_require_group(e))
        return;
    emit_member(e, R0, REG_TASK, "task_struct", "se.cfs_rq");
    emit_forget(e);
    emit_move(e, REG_QUEUE, R0);
    emit_finished_total(e);
    emit_add_present_spell(e);
    emit_store(e, 8, REG_THREAD, IN_THREAD(queued.queue), REG_QUEUE);
    emit_store(e, 8, REG_THREAD, IN_THREAD(queued.throttled_time), REG_TOTAL);
}

static void emit_preempted(struct emitter *e)
{
    struct label runnable = emit_new_label(e);
    emit_tracepoint_argument(e, R0, PREEMPTED);
    emit_jump_if_constant(e, BPF_JNE, R0, 0, runnable);
    emit_tracepoint_argument(e, R0, PREVIOUS_STATE);
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_label(e, runnable);
    emit_begin_wait(e);
}

/* The thread may have been moved to another CPU since, so it is the noted queue that is read. */
static void emit_end_wait(struct emitter *e)
{
    if (!emit_require_group(e))
        return;
    emit_load(e, 8, REG_QUEUE, REG_THREAD, IN_THREAD(queued.queue));
    emit_exit_if_constant(e, BPF_JEQ, REG_QUEUE, 0);
    emit_store_constant(e, 8, REG_THREAD, IN_THREAD(queued.queue), 0);
    emit_finished_total(e);
    emit_load(e, 8, R0, REG_THREAD, IN_THREAD(queued.throttled_time));
    emit_alu(e, BPF_SUB, REG_TOTAL, R0);
    emit_exit_if_constant(e, BPF_JSLE, REG_TOTAL, 0);
    emit_fill_slot(e, 0, REG_TOTAL);
}

/* For a switch whose tracepoint the kernel skipped, which left the note: see sched.c. */
static void emit_end_wait_late(struct emitter *e)
{
    emit_require_switch(e);
    emit_end_wait(e);
}

/* The first two rows are the probe, and the others only keep notes for it. */
static const struct traced_probe rows[] = {
    {"throttled", "sched_switch", emit_end_wait, .arguments = {{.type = "uint64_t"}},
     FROM_TRACEPOINT(NEXT), .is_fragile = true},
    {"throttled", "sched_exit_tp", emit_end_wait_late, .is_fragile = true},
    {"throttled", "sched_switch", emit_preempted, .is_fragile = true},
    {"throttled", "sched_wakeup", emit_begin_wait, .thread = FROM_TRACEPOINT(0),
     .is_fragile = true},
    {"throttled", "sched_wakeup_new", emit_begin_wait, .thread = FROM_TRACEPOINT(0),
     .is_fragile = true},
};

static const struct traced_provider table = {"sched", rows, 2, NULL};

static bool place_one(struct provider_context *context, struct enabling *enabling,
                      struct sites *sites, struct error *error)
{
    bool ok = traced_place(context, &enabling, 1, sites, error);
    for (size_t i = table.row_count; ok && i < COUNT_OF(rows); i++)
        ok = traced_place_row(&rows[i], NULL, sites, error);
    return ok;
}

const struct provider throttle_provider = {
    .name = "sched",
    .first_id = 3060,
    .table = &table,
    .offer = traced_offer_table,
    .place_one = place_one,
};
