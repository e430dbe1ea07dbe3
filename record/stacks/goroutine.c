/*
 * A thread of Go has two stacks: the running goroutine's, and the system stack, on which the
 * runtime and C code run. Each is described by a struct g, and both point to the thread's struct m,
 * which points back to them.
 *
 * Nothing tells this code which processes are Go, so it works from a process's first instruction
 * and for every release: it guesses where a g is, and believes only pointers that lead in a circle.
 * Go gives each thread a signal stack, so most other programs pay for one comparison.
 */
#include "record/stacks/goroutine.h"

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/stacks/copy.h"

#define IN_GO(member) ((int32_t)offsetof(struct user_copy, go.member))
#define IN_G(member) ((int32_t)offsetof(struct go_g, member))

#ifdef __x86_64__

enum {
    M_SYSTEM = 0,      /* m.g0 */
    M_GOROUTINE = 192, /* m.curg, up to Go 1.24 */
    M_GOROUTINE_NEWER = 184,
    M_SIZE = 512, /* at least; a thread that C did not make has its thread pointer in there */
    START_FRAMES_SIZE = 256, /* Go notes the top of a C thread's stack a few calls down */
    POINTER = FRAME_KEPT - 8,
    THREAD = FRAME_KEPT - 16,
    TOP = offsetof(struct user_copy, top),
};

static void emit_saved_register(struct emitter *e, int to, const char *name)
{
    emit_load(e, 8, to, REG_PAYLOAD, emit_offset(e, "pt_regs", name));
}

/* Reads the word that R3 points to into R3. What cannot be read is 0, here and below. */
static void emit_follow(struct emitter *e)
{
    emit_address(e, R1, FP, POINTER);
    emit_constant(e, R2, 8);
    emit_read_user(e);
    emit_load(e, 8, R3, FP, POINTER);
}

static void emit_read_g(struct emitter *e, int32_t into)
{
    emit_address(e, R1, REG_PAYLOAD, into);
    emit_constant(e, R2, sizeof(struct go_g));
    emit_read_user(e);
}

/* Reads the g that a member of the m points to, and goes to `found` if that points back. */
static void emit_try_member(struct emitter *e, int32_t member, int32_t into, struct label found)
{
    emit_load(e, 8, R3, FP, THREAD);
    emit_alu_constant(e, BPF_ADD, R3, member);
    emit_follow(e);
    emit_read_g(e, into);
    emit_load(e, 8, R1, REG_PAYLOAD, into + IN_G(thread));
    emit_load(e, 8, R2, FP, THREAD);
    emit_jump_if(e, BPF_JEQ, R1, R2, found);
}

/* R3 may point to any g of the thread. */
static void emit_try_guess(struct emitter *e, struct label found)
{
    struct label wrong = emit_new_label(e);
    emit_jump_if_constant(e, BPF_JLT, R3, M_SIZE, wrong);
    emit_alu_constant(e, BPF_ADD, R3, IN_G(thread));
    emit_follow(e);
    emit_jump_if_constant(e, BPF_JLT, R3, M_SIZE, wrong);
    emit_store(e, 8, FP, THREAD, R3);
    emit_try_member(e, M_SYSTEM, IN_GO(system), found);
    emit_label(e, wrong);
}

/* The g is the first thread-local variable, and Go code also keeps it in a register. */
static void emit_find_thread(struct emitter *e, struct label not_go)
{
    struct label found = emit_new_label(e);
    emit_member(e, R1, REG_TASK, "task_struct", "sas_ss_size");
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, not_go);
    emit_member(e, R3, REG_TASK, "task_struct", "thread.fsbase");
    emit_alu_constant(e, BPF_SUB, R3, 8);
    emit_follow(e);
    emit_try_guess(e, found);
    emit_saved_register(e, R3, "r14");
    emit_try_guess(e, found);
    emit_jump(e, not_go);
    emit_label(e, found);
}

static void emit_find_goroutine(struct emitter *e)
{
    struct label found = emit_new_label(e);
    emit_try_member(e, M_GOROUTINE, IN_GO(goroutine), found);
    emit_try_member(e, M_GOROUTINE_NEWER, IN_GO(goroutine), found);
    emit_store_constant(e, 8, REG_PAYLOAD, IN_GO(goroutine.low), 0);
    emit_store_constant(e, 8, REG_PAYLOAD, IN_GO(goroutine.high), 0);
    emit_label(e, found);
}

/* Makes R2 the top if the stack pointer, which is in R5, lies from R1 up to there. */
static void emit_try_top(struct emitter *e, struct label otherwise)
{
    emit_jump_if(e, BPF_JLT, R5, R1, otherwise);
    emit_jump_if(e, BPF_JGE, R5, R2, otherwise);
    emit_store(e, 8, REG_PAYLOAD, TOP, R2);
}

/* Jumps unless Go made the thread, and so knows the bounds of its system stack exactly. */
static void emit_jump_if_from_c(struct emitter *e, struct label target)
{
    emit_member(e, R1, REG_TASK, "task_struct", "thread.fsbase");
    emit_load(e, 8, R2, FP, THREAD);
    emit_alu(e, BPF_SUB, R1, R2);
    emit_jump_if_constant(e, BPF_JGE, R1, M_SIZE, target);
}

/* C may have called the goroutine. The system stack ends as in copy.c, from the same candidates. */
static void emit_want_system_stack(struct emitter *e, struct label done)
{
    struct label from_c = emit_new_label(e), nearer = emit_new_label(e);
    emit_jump_if_from_c(e, from_c);
    emit_jump(e, done);
    emit_label(e, from_c);
    emit_member(e, R1, REG_TASK, "task_struct", "mm->start_stack");
    emit_member(e, R2, REG_TASK, "task_struct", "thread.fsbase");
    emit_load(e, 8, R3, REG_PAYLOAD, IN_GO(system.stack_pointer));
    emit_alu(e, BPF_SUB, R1, R3);
    emit_alu(e, BPF_SUB, R2, R3);
    emit_jump_if(e, BPF_JLE, R1, R2, nearer);
    emit_move(e, R1, R2);
    emit_label(e, nearer);
    emit_store(e, 8, REG_PAYLOAD, IN_GO(other_address), R3);
    emit_store(e, 8, REG_PAYLOAD, IN_GO(other_size), R1);
    emit_jump(e, done);
}

/*
 * A signal or a call into the vDSO leaves the goroutine without saving its stack pointer, so a
 * stack that fits in half the copy is taken whole, and a larger one from the last saved position.
 * R2 holds its top.
 */
static void emit_want_stack(struct emitter *e, int32_t g, int32_t limit)
{
    struct label chosen = emit_new_label(e);
    emit_load(e, 8, R1, REG_PAYLOAD, g + IN_G(low));
    emit_address(e, R3, R1, limit / 2);
    emit_jump_if(e, BPF_JGE, R3, R2, chosen);
    emit_move(e, R4, R1);
    emit_address(e, R1, R2, -limit / 2);
    emit_load(e, 8, R3, REG_PAYLOAD, g + IN_G(stack_pointer));
    emit_jump_if(e, BPF_JLT, R3, R4, chosen);
    emit_jump_if(e, BPF_JGE, R3, R1, chosen);
    emit_move(e, R1, R3);
    emit_label(e, chosen);
    emit_alu(e, BPF_SUB, R2, R1);
    emit_store(e, 8, REG_PAYLOAD, IN_GO(other_address), R1);
    emit_store(e, 8, REG_PAYLOAD, IN_GO(other_size), R2);
}

/* A handler that runs while there is no goroutine has interrupted the system stack. */
static void emit_top_of_runtime_stack(struct emitter *e, int32_t limit, struct label done)
{
    struct label not_in_signal = emit_new_label(e);
    emit_member(e, R1, REG_TASK, "task_struct", "sas_ss_sp");
    emit_member(e, R2, REG_TASK, "task_struct", "sas_ss_size");
    emit_alu(e, BPF_ADD, R2, R1);
    emit_saved_register(e, R5, "sp");
    emit_try_top(e, not_in_signal);
    emit_load(e, 8, R2, REG_PAYLOAD, IN_GO(goroutine.high));
    emit_jump_if_constant(e, BPF_JNE, R2, 0, done);
    emit_load(e, 8, R2, REG_PAYLOAD, IN_GO(system.high));
    emit_alu_constant(e, BPF_ADD, R2, START_FRAMES_SIZE);
    emit_want_stack(e, IN_GO(system), limit);
    emit_jump(e, done);
    emit_label(e, not_in_signal);
    emit_jump_if_from_c(e, done);
    emit_load(e, 8, R1, REG_PAYLOAD, IN_GO(system.low));
    emit_load(e, 8, R2, REG_PAYLOAD, IN_GO(system.high));
    emit_saved_register(e, R5, "sp");
    emit_try_top(e, done);
}

static void emit_search(struct emitter *e, int32_t limit)
{
    struct label elsewhere = emit_new_label(e), done = emit_new_label(e);
    emit_find_thread(e, done);
    emit_find_goroutine(e);
    emit_load(e, 8, R1, REG_PAYLOAD, IN_GO(goroutine.low));
    emit_load(e, 8, R2, REG_PAYLOAD, IN_GO(goroutine.high));
    emit_saved_register(e, R5, "sp");
    emit_try_top(e, elsewhere);
    emit_want_system_stack(e, done);
    emit_label(e, elsewhere);
    emit_load(e, 8, R2, REG_PAYLOAD, IN_GO(goroutine.high));
    emit_want_stack(e, IN_GO(goroutine), limit);
    emit_top_of_runtime_stack(e, limit, done);
    emit_label(e, done);
    emit_store_constant(e, 8, FP, POINTER, 0);
    emit_store_constant(e, 8, FP, THREAD, 0);
}

#else

static void emit_search(struct emitter *e, int32_t limit)
{
    (void)e, (void)limit;
}

#endif

void goroutine_emit_search(struct emitter *e, int32_t limit)
{
    emit_store_constant(e, 8, REG_PAYLOAD, IN_GO(goroutine.low), 0);
    emit_store_constant(e, 8, REG_PAYLOAD, IN_GO(goroutine.high), 0);
    emit_store_constant(e, 8, REG_PAYLOAD, IN_GO(other_size), 0);
    emit_search(e, limit);
}
