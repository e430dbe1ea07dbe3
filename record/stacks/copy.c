/*
 * A user stack is copied a page at a time, because one page that was never touched would fail a
 * larger copy as a whole. It stops at the stack's top, so a shallow stack costs little. The kernel
 * knows the top for the first thread only; for the others, C libraries put the thread's own data
 * just above its stack, and the thread pointer points there.
 *
 * The loop keeps its state in the payload, where the verifier does not follow values. So all paths
 * through it look alike, and the code after it is verified once.
 */
#include "record/stacks/copy.h"

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/site.h"
#include "record/stacks/goroutine.h"

enum {
    PAGE = 4096,
    TRACER_FRAMES = 14,
    BYTES_PER_FRAME = 1024,
    MIN_COPY = 32 << 10,
    MAX_COPY = 128 << 10,
    MAX_STACK = 256 << 20, /* a top that is further away belongs to another stack */
    LOOP_COUNTER = FRAME_KEPT - 8,
};

#ifdef __aarch64__
#define THREAD_POINTER "thread.uw.tp_value"
#define PROGRAM_COUNTER "pc"
#else
#define THREAD_POINTER "thread.fsbase"
#define PROGRAM_COUNTER "ip"
#endif

#define IN_COPY(member) ((int32_t)offsetof(struct user_copy, member))

/* One frame more than wanted shows whether the stack goes on. */
uint32_t stacks_kernel_room(uint32_t frames)
{
    return (uint32_t)(sizeof(struct kernel_copy) + (frames + TRACER_FRAMES + 1) * sizeof(uint64_t));
}

/* Seen from outside, the stacks of a thread that is on a CPU keep changing, so they stay empty. */
static void emit_skip_if_running(struct emitter *e, struct label done)
{
    if (!e->site->kind->visits_tasks)
        return;
    emit_member(e, R1, REG_TASK, "task_struct", "on_cpu");
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JNE, R1, 0, done);
}

void stacks_emit_kernel_copy(struct emitter *e, const struct fact *fact)
{
    const int32_t header = sizeof(struct kernel_copy);
    struct label taken = emit_new_label(e), done = emit_new_label(e);
    const struct site_kind *kind = e->site->kind;
    emit_skip_if_running(e, done);
    emit_store_constant(e, 8, REG_PAYLOAD, 0, kind->program_type != BPF_PROG_TYPE_PERF_EVENT);
    emit_store_constant(e, 4, REG_PAYLOAD, offsetof(struct kernel_copy, follows_switch),
                        kind->follows_switch);
    if (kind->visits_tasks)
        emit_move(e, R1, REG_TASK);
    else
        emit_load(e, 8, R1, FP, FRAME_CONTEXT);
    emit_address(e, R2, REG_PAYLOAD, header);
    emit_constant(e, R3, (int64_t)fact->room - header);
    emit_constant(e, R4, 0);
    emit_call(e, kind->visits_tasks ? BPF_FUNC_get_task_stack : BPF_FUNC_get_stack);
    emit_jump_if_constant(e, BPF_JSGE, R0, 0, taken);
    emit_constant(e, R0, PAYLOAD_UNREADABLE);
    emit_jump(e, done);
    emit_label(e, taken);
    emit_alu_constant(e, BPF_ADD, R0, header);
    emit_label(e, done);
}

static int32_t copy_limit(uint32_t frames)
{
    return (int32_t)MAX_OF(MIN_OF(frames * BYTES_PER_FRAME, (uint32_t)MAX_COPY),
                           (uint32_t)MIN_COPY);
}

/* The verifier assumes that a whole page may be copied just below the limit, so one is added. */
uint32_t stacks_user_room(uint32_t frames)
{
    return (uint32_t)(IN_COPY(bytes) + copy_limit(frames) + PAGE) + walk_room(frames);
}

static void emit_keep_smaller(struct emitter *e, int kept, int other)
{
    struct label smaller = emit_new_label(e);
    emit_jump_if(e, BPF_JLE, kept, other, smaller);
    emit_move(e, kept, other);
    emit_label(e, smaller);
}

static void emit_copy_registers(struct emitter *e)
{
    emit_move(e, R1, REG_TASK);
    emit_call(e, BPF_FUNC_task_pt_regs);
    emit_move(e, R3, R0);
    emit_move(e, R1, REG_PAYLOAD);
    emit_constant(e, R2, IN_COPY(address));
    emit_call(e, BPF_FUNC_probe_read_kernel);
}

/*
 * Works out where the copy starts and how long it is. On entry, `top` holds the top of the first
 * thread's stack. Of that and the thread pointer, the nearer one above the stack pointer is the
 * top. Distances are unsigned, so a candidate below the stack pointer counts as very far away.
 */
static void emit_bounds(struct emitter *e, int32_t limit)
{
    struct label no_top = emit_new_label(e);
    emit_load(e, 8, R1, REG_PAYLOAD, IN_COPY(top));
    emit_member(e, R2, REG_TASK, "task_struct", THREAD_POINTER);
    emit_load(e, 8, R3, REG_PAYLOAD, emit_offset(e, "pt_regs", "sp"));
    emit_alu(e, BPF_SUB, R1, R3);
    emit_alu(e, BPF_SUB, R2, R3);
    emit_keep_smaller(e, R1, R2);
    emit_store_constant(e, 8, REG_PAYLOAD, IN_COPY(top), 0);
    emit_jump_if_constant(e, BPF_JGT, R1, MAX_STACK, no_top);
    emit_move(e, R2, R3);
    emit_alu(e, BPF_ADD, R2, R1);
    emit_store(e, 8, REG_PAYLOAD, IN_COPY(top), R2);
    emit_label(e, no_top);

    emit_constant(e, R2, limit - PROCESSOR_RED_ZONE);
    emit_keep_smaller(e, R1, R2);
    emit_alu_constant(e, BPF_ADD, R1, PROCESSOR_RED_ZONE);
    emit_store(e, 8, REG_PAYLOAD, IN_COPY(wanted), R1);
    emit_alu_constant(e, BPF_SUB, R3, PROCESSOR_RED_ZONE);
    emit_store(e, 8, REG_PAYLOAD, IN_COPY(address), R3);
    emit_store(e, 8, REG_PAYLOAD, IN_COPY(source), R3);
    emit_store_constant(e, 8, REG_PAYLOAD, IN_COPY(copied), 0);
}

/* Copies up to the end of the next page, or goes to `finished`. */
static void emit_copy_page(struct emitter *e, int32_t limit, struct label finished)
{
    emit_load(e, 8, R4, REG_PAYLOAD, IN_COPY(copied));
    emit_load(e, 8, R2, REG_PAYLOAD, IN_COPY(wanted));
    emit_jump_if(e, BPF_JGE, R4, R2, finished);
    emit_jump_if_constant(e, BPF_JGE, R4, limit, finished);
    emit_alu(e, BPF_SUB, R2, R4);
    emit_load(e, 8, R3, REG_PAYLOAD, IN_COPY(source));
    emit_alu(e, BPF_ADD, R3, R4);

    emit_move(e, R5, R3);
    emit_alu_constant(e, BPF_XOR, R5, -1);
    emit_alu_constant(e, BPF_AND, R5, PAGE - 1);
    emit_alu_constant(e, BPF_SUB, R2, 1);
    emit_keep_smaller(e, R2, R5);
    emit_alu_constant(e, BPF_AND, R2, PAGE - 1);
    emit_alu_constant(e, BPF_ADD, R2, 1);

    emit_address(e, R1, REG_PAYLOAD, IN_COPY(bytes));
    emit_alu(e, BPF_ADD, R1, R4);
    emit_alu(e, BPF_ADD, R4, R2);
    emit_store(e, 8, REG_PAYLOAD, IN_COPY(copied), R4);
    emit_read_user(e);
}

static void emit_copy_pages(struct emitter *e, int32_t limit)
{
    struct label again = emit_new_label(e), finished = emit_new_label(e);
    emit_constant(e, R1, 0);
    emit_label(e, again);
    emit_store(e, 8, FP, LOOP_COUNTER, R1);
    emit_copy_page(e, limit, finished);
    emit_load(e, 8, R1, FP, LOOP_COUNTER);
    emit_alu_constant(e, BPF_ADD, R1, 1);
    emit_jump_if_constant(e, BPF_JLE, R1, limit / PAGE, again);
    emit_label(e, finished);
    emit_store_constant(e, 8, FP, LOOP_COUNTER, 0);
}

/* Appends as much of a Go thread's other stack as there is room for. */
static void emit_copy_other_stack(struct emitter *e, int32_t limit)
{
    struct label done = emit_new_label(e);
    emit_load(e, 8, R1, REG_PAYLOAD, IN_COPY(go.other_size));
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, done);
    emit_load(e, 8, R4, REG_PAYLOAD, IN_COPY(copied));
    emit_constant(e, R2, limit);
    emit_alu(e, BPF_SUB, R2, R4);
    emit_keep_smaller(e, R1, R2);
    emit_store(e, 8, REG_PAYLOAD, IN_COPY(go.other_size), R1);
    emit_alu(e, BPF_ADD, R1, R4);
    emit_store(e, 8, REG_PAYLOAD, IN_COPY(wanted), R1);
    emit_load(e, 8, R3, REG_PAYLOAD, IN_COPY(go.other_address));
    emit_alu(e, BPF_SUB, R3, R4);
    emit_store(e, 8, REG_PAYLOAD, IN_COPY(source), R3);
    emit_copy_pages(e, limit);
    emit_label(e, done);
}

void user_copy_describe(const struct user_copy *copy, size_t size, struct unwind_sample *sample)
{
    const struct go_copy *go = &copy->go;
    size_t total = size - sizeof *copy, other = (size_t)MIN_OF(go->other_size, total);
    *sample = (struct unwind_sample){
        .saved_registers = copy->registers,
        .stack = {copy->address, copy->bytes, total - other},
        .stack_top = copy->top,
        .go = {.other_stack = {go->other_address, copy->bytes + total - other, other},
               .low = go->goroutine.low,
               .high = go->goroutine.high,
               .program_counter = go->goroutine.program_counter,
               .stack_pointer = go->goroutine.stack_pointer,
               .system_stack_pointer = go->system.stack_pointer},
    };
}

void stacks_emit_user_copy(struct emitter *e, const struct fact *fact)
{
    int32_t limit = copy_limit(fact->field.limit);
    struct label done = emit_new_label(e);
    emit_skip_if_running(e, done);
    /*
     * A kernel thread has no user stack. Neither has one in the middle of exec, whose registers
     * still point into the old program; the kernel sets `end_code` as the new one is about to
     * start.
     */
    emit_member(e, R2, REG_TASK, "task_struct", "mm");
    emit_member(e, R1, R2, "mm_struct", "end_code");
    emit_constant(e, R0, 0);
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, done);
    emit_member(e, R1, R2, "mm_struct", "start_stack");
    emit_store(e, 8, REG_PAYLOAD, IN_COPY(top), R1);
    emit_copy_registers(e);
    goroutine_emit_search(e, limit);
    emit_bounds(e, limit);
    emit_copy_pages(e, limit);
    emit_copy_other_stack(e, limit);
    emit_load(e, 8, R0, REG_PAYLOAD, IN_COPY(copied));
    emit_alu_constant(e, BPF_ADD, R0, IN_COPY(bytes) + 7);
    emit_alu_constant(e, BPF_AND, R0, -8);
    emit_member(e, R1, REG_TASK, "task_struct", THREAD_POINTER);
    emit_load(e, 8, R2, REG_PAYLOAD, emit_offset(e, "pt_regs", PROGRAM_COUNTER));
    emit_walk(e, fact, IN_COPY(walk));
    emit_label(e, done);
}
