/*
 * The lockstat provider's contention probes. Each fires when a thread gets a lock that it had to
 * wait for: arg0 is the lock and arg1 the nanoseconds. The start of the wait is kept in the
 * thread's storage, apart for locks that sleep and those that spin, since a wait for the first
 * kind may include one for the second.
 */
#include "record/bpf/frame.h"
#include "record/bpf/records.h"
#include "record/kernel/macros.h"
#include "record/providers/traced.h"

#define IN_WAIT(which, member)                                             \
    (IN_THREAD(lock_waits) + (which) * (int32_t)sizeof(struct lock_wait) + \
     (int32_t)offsetof(struct lock_wait, member))

static void emit_note_wait(struct emitter *e, int which)
{
    struct label same = emit_new_label(e);
    emit_store(e, 8, REG_THREAD, IN_WAIT(which, flags), R9);
    /* A mutex begins a second time when it gives up spinning and sleeps. */
    emit_load(e, 8, R0, REG_THREAD, IN_WAIT(which, lock));
    emit_jump_if(e, BPF_JEQ, R0, R8, same);
    emit_store(e, 8, REG_THREAD, IN_WAIT(which, lock), R8);
    emit_call(e, BPF_FUNC_ktime_get_ns);
    emit_store(e, 8, REG_THREAD, IN_WAIT(which, since), R0);
    emit_label(e, same);
    emit_exit(e);
}

static void emit_begin(struct emitter *e)
{
    struct label sleeps = emit_new_label(e);
    emit_find_thread(e);
    emit_tracepoint_argument(e, R8, 0);
    emit_tracepoint_argument(e, R9, 1);
    emit_move(e, R0, R9);
    emit_alu_constant(e, BPF_AND, R0, KERNEL_LCB_F_SPIN | KERNEL_LCB_F_MUTEX);
    emit_jump_if_constant(e, BPF_JNE, R0, KERNEL_LCB_F_SPIN, sleeps);
    emit_note_wait(e, 1);
    emit_label(e, sleeps);
    emit_note_wait(e, 0);
}

/* Runs after the probes, so that a later wait for the same lock starts afresh. */
static void emit_forget_wait(struct emitter *e)
{
    emit_find_thread(e);
    emit_tracepoint_argument(e, R1, 0);
    for (int which = 0; which < 2; which++) {
        struct label other = emit_new_label(e);
        emit_load(e, 8, R0, REG_THREAD, IN_WAIT(which, lock));
        emit_jump_if(e, BPF_JNE, R0, R1, other);
        emit_store_constant(e, 8, REG_THREAD, IN_WAIT(which, lock), 0);
        emit_label(e, other);
    }
}

/* Ends the program unless this wait is over, and leaves its flags in R0. */
static void emit_end_of_wait(struct emitter *e, int which)
{
    struct label same = emit_new_label(e);
    emit_find_thread(e);
    emit_load(e, 8, R0, REG_THREAD, IN_WAIT(which, lock));
    emit_tracepoint_argument(e, R1, 0);
    emit_jump_if(e, BPF_JEQ, R0, R1, same);
    emit_exit(e);
    emit_label(e, same);
    emit_fill_slot(e, 0, R0);
    emit_call(e, BPF_FUNC_ktime_get_ns);
    emit_load(e, 8, R1, REG_THREAD, IN_WAIT(which, since));
    emit_alu(e, BPF_SUB, R0, R1);
    emit_fill_slot(e, 1, R0);
    emit_load(e, 8, R0, REG_THREAD, IN_WAIT(which, flags));
}

static void emit_adaptive_spin(struct emitter *e)
{
    emit_end_of_wait(e, 0);
    emit_exit_if_constant(e, BPF_JNE, R0, KERNEL_LCB_F_MUTEX | KERNEL_LCB_F_SPIN);
}

static void emit_adaptive_block(struct emitter *e)
{
    emit_end_of_wait(e, 0);
    emit_exit_if_constant(e, BPF_JSET, R0,
                          KERNEL_LCB_F_SPIN | KERNEL_LCB_F_READ | KERNEL_LCB_F_WRITE);
}

/* arg2 is RW_WRITER, 0, or RW_READER, 1. */
static void emit_read_write(struct emitter *e, int which)
{
    emit_end_of_wait(e, which);
    emit_alu_constant(e, BPF_AND, R0, KERNEL_LCB_F_READ | KERNEL_LCB_F_WRITE);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_alu_constant(e, BPF_AND, R0, KERNEL_LCB_F_READ);
    emit_alu_constant(e, BPF_DIV, R0, KERNEL_LCB_F_READ);
    emit_fill_slot(e, 2, R0);
}

static void emit_rw_block(struct emitter *e)
{
    emit_read_write(e, 0);
}

static void emit_rw_spin(struct emitter *e)
{
    emit_read_write(e, 1);
}

static void emit_spin_spin(struct emitter *e)
{
    emit_end_of_wait(e, 1);
    emit_exit_if_constant(e, BPF_JSET, R0, KERNEL_LCB_F_READ | KERNEL_LCB_F_WRITE);
}

#define WAIT               \
    {.type = "void *"},    \
    {                      \
        .type = "uint64_t" \
    }

static const struct traced_probe rows[] = {
    {"adaptive-block", "contention_end", emit_adaptive_block, {WAIT}, .is_fragile = true},
    {"adaptive-spin", "contention_end", emit_adaptive_spin, {WAIT}, .is_fragile = true},
    {"rw-block", "contention_end", emit_rw_block, {WAIT, {.type = "int"}}, .is_fragile = true},
    {"rw-spin", "contention_end", emit_rw_spin, {WAIT, {.type = "int"}}, .is_fragile = true},
    {"spin-spin", "contention_end", emit_spin_spin, {WAIT}, .is_fragile = true},
};

static const struct traced_probe begin_row = {"", "contention_begin", emit_begin,
                                              .is_fragile = true};
static const struct traced_probe forget_row = {"", "contention_end", emit_forget_wait,
                                               .is_fragile = true};

static const struct traced_provider table = {"lockstat", rows, COUNT_OF(rows), NULL};

static bool place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error)
{
    return traced_place_row(&begin_row, NULL, sites, error) &&
           traced_place(context, enablings, count, sites, error) &&
           traced_place_row(&forget_row, NULL, sites, error);
}

const struct provider lockstat_provider = {
    .name = "lockstat",
    .first_id = 3400,
    .table = &table,
    .offer = traced_offer_table,
    .place = place,
};
