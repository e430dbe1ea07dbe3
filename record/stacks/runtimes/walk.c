/*
 * Each turn of a loop runs one step. The walk's state lives at the end of the fact's room, where
 * the verifier does not follow values, so every turn looks the same to it. The number of turns is
 * bounded, which is what ends a walk through a cycle.
 */
#include "record/stacks/runtimes/walk.h"

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/routines.h"
#include "record/bpf/site.h"
#include "record/bpf/tables.h"

enum {
    ROOM_PER_FRAME = 1024,
    MIN_ROOM = 16 << 10,
    MAX_ROOM = 32 << 10,
    KEPT_PER_FRAME = 192, /* from spare items, for each frame that may yet come */
    MAX_KEPT = 16 << 10,
    TURNS_PER_FRAME = 128,
    SEARCH_TURNS = 16 << 10, /* to find the thread among a few thousand */
    /* A pthread_t is the thread pointer, or on arm64 that of a struct which ends there. */
    PTHREAD_REACH = 4096,
};

/*
 * Reading a process's memory costs far more for each call than for each byte, and a script takes
 * several members of each object. So loads go through a small cache, which lasts for one walk.
 */
enum {
    BLOCK_SHIFT = 8,
    BLOCK_SIZE = 1 << BLOCK_SHIFT,
    BLOCK_COUNT = 16,
};

struct block {
    uint64_t last_address; /* 0 if it is empty */
    uint8_t bytes[BLOCK_SIZE];
};

struct walk_state {
    uint64_t registers[SCRIPT_REGISTERS];
    uint64_t first_step, next_step;
    uint64_t used, limit; /* offsets in the record */
    uint64_t frames_left, end;
    uint64_t slots[SCRIPT_SLOTS];
    struct block blocks[BLOCK_COUNT];
};

/* The program's frame passes the routine the pointers whose types the verifier must know. */
enum {
    PASSED_RECORD = FRAME_KEPT - 48,
    PASSED_TASK = PASSED_RECORD + 8,
    SAVED_SIZE = PASSED_RECORD + 16,
    SAVED_THREAD_POINTER = PASSED_RECORD + 24,
    SAVED_PROGRAM_COUNTER = PASSED_RECORD + 32,
    PID_KEY = PASSED_RECORD + 40,
};

/* In the routine. The operand is in R3, the register's value in R4 and the step's detail in R5. */
enum {
    REG_PASSED = R7,
    REG_TARGET = R8, /* points to the step's register */
    REG_STATE = R9,
    REG_BLOCK = REG_PASSED, /* in a load */
    LOAD_ADDRESS = -8,      /* in its own frame */
    LOAD_SIZE = -16,
};

#define IN_STATE(member) ((int32_t)offsetof(struct walk_state, member))
#define IN_BLOCK(member) ((int32_t)offsetof(struct block, member))
#define IN_STEP(member) ((int32_t)offsetof(struct script_step, member))
#define IN_START(member) ((int32_t)offsetof(struct walk_start, member))
#define IN_ITEM(member) ((int32_t)offsetof(struct walk_item, member))

struct turn {
    struct label next, stop, too_deep;
};

uint32_t walk_room(uint32_t frames)
{
    return MAX_OF(MIN_OF(frames * ROOM_PER_FRAME, (uint32_t)MAX_ROOM), (uint32_t)MIN_ROOM);
}

static void emit_at_most(struct emitter *e, int reg, int32_t most)
{
    struct label within = emit_new_label(e);
    emit_jump_if_constant(e, BPF_JLE, reg, most, within);
    emit_constant(e, reg, most);
    emit_label(e, within);
}

static void emit_arithmetic(struct emitter *e, enum step_code code)
{
    static const int operations[] = {
        [STEP_SET] = BPF_MOV,      [STEP_ADD] = BPF_ADD, [STEP_SUBTRACT] = BPF_SUB,
        [STEP_MULTIPLY] = BPF_MUL, [STEP_AND] = BPF_AND, [STEP_SHIFT_RIGHT] = BPF_RSH,
    };
    emit_alu(e, operations[code], R4, R3);
    emit_store(e, 8, REG_TARGET, 0, R4);
}

static void emit_see(struct emitter *e, struct label unseen)
{
    emit_jump_if_constant(e, BPF_JEQ, R4, 0, unseen);
    emit_move(e, R1, R4);
    emit_alu_constant(e, BPF_MUL, R1, SCRIPT_SLOT_FACTOR);
    emit_alu_constant(e, BPF_RSH, R1, SCRIPT_SLOT_SHIFT);
    emit_alu_constant(e, BPF_AND, R1, SCRIPT_SLOTS - 1);
    emit_alu_constant(e, BPF_LSH, R1, 3);
    emit_alu(e, BPF_ADD, R1, REG_STATE);
    emit_load(e, 8, R3, R1, IN_STATE(slots));
    emit_store(e, 8, R1, IN_STATE(slots), R4);
    emit_jump_if(e, BPF_JNE, R4, R3, unseen);
}

static void emit_branch(struct emitter *e, enum step_code code, const struct turn *turn)
{
    static const int opposites[] = {
        [STEP_IF_EQUAL] = BPF_JNE, [STEP_IF_UNEQUAL] = BPF_JEQ, [STEP_IF_BELOW] = BPF_JGE};
    if (code == STEP_IF_OTHER_THREAD) {
        emit_alu(e, BPF_SUB, R4, R3);
        emit_jump_if_constant(e, BPF_JLT, R4, PTHREAD_REACH, turn->next);
    } else if (code == STEP_IF_SEEN) {
        emit_see(e, turn->next);
    } else if (code == STEP_IF_ANY_BIT) {
        emit_alu(e, BPF_AND, R4, R3);
        emit_jump_if_constant(e, BPF_JEQ, R4, 0, turn->next);
    } else {
        emit_jump_if(e, opposites[code], R4, R3, turn->next);
    }
    emit_load(e, 8, R1, REG_STATE, IN_STATE(first_step));
    emit_alu(e, BPF_ADD, R1, R5);
    emit_store(e, 8, REG_STATE, IN_STATE(next_step), R1);
}

/* REG_BLOCK = the block that holds the address in R3, which is read if need be. */
static void emit_find_block(struct emitter *e, struct label fault)
{
    struct label found = emit_new_label(e);
    emit_move(e, R1, R3);
    emit_alu_constant(e, BPF_RSH, R1, BLOCK_SHIFT);
    emit_alu_constant(e, BPF_AND, R1, BLOCK_COUNT - 1);
    emit_alu_constant(e, BPF_MUL, R1, sizeof(struct block));
    emit_address(e, REG_BLOCK, REG_STATE, IN_STATE(blocks));
    emit_alu(e, BPF_ADD, REG_BLOCK, R1);
    emit_alu_constant(e, BPF_OR, R3, BLOCK_SIZE - 1);
    emit_load(e, 8, R1, REG_BLOCK, IN_BLOCK(last_address));
    emit_jump_if(e, BPF_JEQ, R1, R3, found);
    emit_store(e, 8, REG_BLOCK, IN_BLOCK(last_address), R3);
    emit_alu_constant(e, BPF_AND, R3, -BLOCK_SIZE);
    emit_address(e, R1, REG_BLOCK, IN_BLOCK(bytes));
    emit_constant(e, R2, BLOCK_SIZE);
    emit_read_user(e);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, found);
    emit_store_constant(e, 8, REG_BLOCK, IN_BLOCK(last_address), 0);
    emit_jump(e, fault);
    emit_label(e, found);
}

/* A value lies within one aligned word, from which it is shifted out. */
static void emit_read_register(struct emitter *e, enum step_code code, const struct turn *turn)
{
    emit_store_constant(e, 8, REG_TARGET, 0, 0);
    emit_store(e, 8, FP, LOAD_ADDRESS, R3);
    emit_store(e, 8, FP, LOAD_SIZE, R5);
    emit_find_block(e, code == STEP_LOAD ? turn->stop : turn->next);
    emit_load(e, 8, R3, FP, LOAD_ADDRESS);
    emit_move(e, R1, R3);
    emit_alu_constant(e, BPF_AND, R1, BLOCK_SIZE - 8);
    emit_alu(e, BPF_ADD, REG_BLOCK, R1);
    emit_load(e, 8, R4, REG_BLOCK, IN_BLOCK(bytes));
    emit_alu_constant(e, BPF_AND, R3, 7);
    emit_alu_constant(e, BPF_LSH, R3, 3);
    emit_alu(e, BPF_RSH, R4, R3);
    emit_load(e, 8, R5, FP, LOAD_SIZE);
    emit_alu_constant(e, BPF_MUL, R5, -8);
    emit_alu_constant(e, BPF_AND, R5, 63);
    emit_alu(e, BPF_LSH, R4, R5);
    emit_alu(e, BPF_RSH, R4, R5);
    emit_store(e, 8, REG_TARGET, 0, R4);
}

/* R1 = where the record would end with an item of R4 bytes, and R2 = where it may. */
static void emit_item_end(struct emitter *e)
{
    emit_load(e, 8, R1, REG_STATE, IN_STATE(used));
    emit_alu(e, BPF_ADD, R1, R4);
    emit_alu_constant(e, BPF_ADD, R1, sizeof(struct walk_item) + 7);
    emit_alu_constant(e, BPF_AND, R1, -8);
    emit_load(e, 8, R2, REG_STATE, IN_STATE(limit));
}

static void emit_drop_if_crowded(struct emitter *e)
{
    struct label fits = emit_new_label(e);
    emit_load(e, 8, R0, REG_STATE, IN_STATE(frames_left));
    emit_alu_constant(e, BPF_MUL, R0, KEPT_PER_FRAME);
    emit_at_most(e, R0, MAX_KEPT);
    emit_item_end(e);
    emit_alu(e, BPF_ADD, R1, R0);
    emit_jump_if(e, BPF_JLE, R1, R2, fits);
    emit_constant(e, R3, 0);
    emit_constant(e, R4, 0);
    emit_label(e, fits);
}

static void emit_count_frame(struct emitter *e, const struct turn *turn)
{
    struct label counted = emit_new_label(e);
    emit_jump_if_constant(e, BPF_JNE, R5, ITEM_FRAME, counted);
    emit_load(e, 8, R1, REG_STATE, IN_STATE(frames_left));
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, turn->too_deep);
    emit_alu_constant(e, BPF_SUB, R1, 1);
    emit_store(e, 8, REG_STATE, IN_STATE(frames_left), R1);
    emit_label(e, counted);
}

static void emit_item(struct emitter *e, enum step_code code, const struct turn *turn)
{
    const int32_t last_start = RING_MAX_RECORD - SCRIPT_MAX_COPY - IN_ITEM(bytes);
    emit_at_most(e, R4, SCRIPT_MAX_COPY);
    if (code == STEP_SPARE_ITEM)
        emit_drop_if_crowded(e);
    else
        emit_count_frame(e, turn);
    emit_item_end(e);
    emit_jump_if(e, BPF_JGT, R1, R2, turn->too_deep);
    emit_load(e, 8, R0, REG_STATE, IN_STATE(used));
    emit_jump_if_constant(e, BPF_JGT, R0, last_start, turn->too_deep);
    emit_store(e, 8, REG_STATE, IN_STATE(used), R1);

    emit_alu_constant(e, BPF_AND, R0, -8);
    emit_load(e, 8, REG_TARGET, REG_PASSED, PASSED_RECORD - FRAME_READ);
    emit_alu(e, BPF_ADD, REG_TARGET, R0);
    emit_store(e, 4, REG_TARGET, IN_ITEM(tag), R5);
    emit_store(e, 4, REG_TARGET, IN_ITEM(size), R4);
    emit_store(e, 8, REG_TARGET, IN_ITEM(value), R3);
    emit_jump_if_constant(e, BPF_JEQ, R4, 0, turn->next);
    emit_address(e, REG_PASSED, R0, IN_ITEM(bytes));
    emit_address(e, R1, REG_TARGET, IN_ITEM(bytes));
    emit_move(e, R2, R4);
    emit_read_user(e);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, turn->next);
    emit_store_constant(e, 4, REG_TARGET, IN_ITEM(size), 0);
    emit_store(e, 8, REG_STATE, IN_STATE(used), REG_PASSED);
}

static void emit_step(struct emitter *e, const void *context, size_t number)
{
    const struct turn *turn = context;
    enum step_code code = (enum step_code)number;
    if (code <= STEP_SHIFT_RIGHT) {
        emit_arithmetic(e, code);
    } else if (code <= STEP_IF_OTHER_THREAD) {
        emit_branch(e, code, turn);
    } else if (code <= STEP_TRY) {
        emit_read_register(e, code, turn);
    } else if (code <= STEP_SPARE_ITEM) {
        emit_item(e, code, turn);
    } else {
        emit_store(e, 8, REG_STATE, IN_STATE(end), R3);
        emit_jump(e, turn->stop);
    }
}

/* to = the address of the register that a member of the step in R2 names. */
static void emit_find_register(struct emitter *e, int to, int32_t member)
{
    emit_load(e, 1, R1, R2, member);
    emit_alu_constant(e, BPF_AND, R1, SCRIPT_REGISTERS - 1);
    emit_alu_constant(e, BPF_LSH, R1, 3);
    emit_address(e, to, REG_STATE, IN_STATE(registers));
    emit_alu(e, BPF_ADD, to, R1);
}

static void emit_fetch(struct emitter *e, const struct turn *turn)
{
    emit_load(e, 8, R1, REG_STATE, IN_STATE(next_step));
    emit_jump_if_constant(e, BPF_JGE, R1, WALK_MAX_STEPS, turn->stop);
    emit_address(e, R2, R1, 1);
    emit_store(e, 8, REG_STATE, IN_STATE(next_step), R2);
    emit_alu_constant(e, BPF_MUL, R1, sizeof(struct script_step));
    emit_map_value(e, R2, e->machine->scripts_fd, 0);
    emit_alu(e, BPF_ADD, R2, R1);

    emit_find_register(e, REG_TARGET, IN_STEP(reg));
    emit_load(e, 8, R4, REG_TARGET, 0);
    emit_find_register(e, R3, IN_STEP(base));
    emit_load(e, 8, R3, R3, 0);
    emit_load(e, 4, R1, R2, IN_STEP(number));
    emit_extend(e, R1, sizeof(int32_t), true);
    emit_alu(e, BPF_ADD, R3, R1);
    emit_load(e, 1, R5, R2, IN_STEP(detail));
    emit_load(e, 1, R0, R2, IN_STEP(code));
}

static void run_step(struct emitter *e)
{
    struct turn turn = {emit_new_label(e), emit_new_label(e), emit_new_label(e)};
    emit_move(e, REG_PASSED, R2);
    emit_load(e, 8, REG_STATE, REG_PASSED, 0);
    emit_load(e, 8, REG_TASK, REG_PASSED, PASSED_TASK - FRAME_READ);
    emit_fetch(e, &turn);
    emit_switch(e, emit_step, &turn, STEP_CODE_COUNT);
    emit_label(e, turn.next);
    emit_routine_return(e, true);
    emit_label(e, turn.too_deep);
    emit_store_constant(e, 8, REG_STATE, IN_STATE(end), STACK_TOO_DEEP);
    emit_label(e, turn.stop);
    emit_routine_return(e, false);
}

static void emit_look_up_task(struct emitter *e)
{
    emit_pid(e);
    emit_store(e, 4, FP, PID_KEY, R0);
    emit_table_find(e, e->machine->interpreters_fd, PID_KEY);
}

/*
 * R0 = the process's struct walk_start. The recorder hears of a fork a moment late, so one that
 * still runs its parent's program may use its parent's.
 */
static void emit_find_start(struct emitter *e, struct label none)
{
    struct label found = emit_new_label(e);
    emit_move(e, R1, REG_TASK);
    emit_look_up_task(e);
    emit_jump_if_constant(e, BPF_JNE, R0, 0, found);
    emit_member(e, R1, REG_TASK, "task_struct", "self_exec_id");
    emit_member(e, R2, REG_TASK, "task_struct", "parent_exec_id");
    emit_jump_if(e, BPF_JNE, R1, R2, none);
    emit_member(e, R1, REG_TASK, "task_struct", "real_parent");
    emit_look_up_task(e);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, none);
    emit_label(e, found);
}

/* R2 = the state, made from the struct walk_start in R0. The record's size is still the payload's
 * offset. */
static void emit_start_state(struct emitter *e, const struct fact *fact, int32_t state)
{
    emit_address(e, R2, REG_PAYLOAD, state);
    emit_clear_words(e, R2, IN_STATE(registers), sizeof(uint64_t[SCRIPT_REGISTERS]));
    emit_clear_words(e, R2, IN_STATE(slots), sizeof(uint64_t[SCRIPT_SLOTS]));
    emit_copy_words(e, R2, IN_STATE(registers[SCRIPT_ROOT]), R0, IN_START(root), 8);
    emit_copy_words(e, R2, IN_STATE(registers[SCRIPT_THREAD_POINTER]), FP, SAVED_THREAD_POINTER, 8);
    for (int32_t i = 0; i < BLOCK_COUNT; i++)
        emit_store_constant(e, 8, R2, IN_STATE(blocks) + i * (int32_t)sizeof(struct block), 0);
    emit_load(e, 8, R1, FP, SAVED_PROGRAM_COUNTER);
    emit_load(e, 8, R3, R0, IN_START(loop));
    emit_alu(e, BPF_SUB, R1, R3);
    emit_store(e, 8, R2, IN_STATE(registers[SCRIPT_IN_LOOP]), R1);
    emit_copy_words(e, R2, IN_STATE(first_step), R0, IN_START(first_step), 8);
    emit_copy_words(e, R2, IN_STATE(next_step), R0, IN_START(first_step), 8);
    emit_store_constant(e, 8, R2, IN_STATE(frames_left), (int32_t)fact->field.limit);
    emit_store_constant(e, 8, R2, IN_STATE(end), STACK_BROKEN);
    emit_load(e, 4, R1, REG_RECORD, IN_RECORD(size));
    emit_load(e, 8, R3, FP, SAVED_SIZE);
    emit_alu(e, BPF_ADD, R3, R1);
    emit_store(e, 8, R2, IN_STATE(used), R3);
    emit_alu_constant(e, BPF_ADD, R1, state);
    emit_store(e, 8, R2, IN_STATE(limit), R1);
}

void emit_walk(struct emitter *e, const struct fact *fact, int32_t result)
{
    const int32_t state = (int32_t)(fact->room - sizeof(struct walk_state));
    const int32_t loop = result + (int32_t)offsetof(struct walk_result, loop);
    const int32_t end = result + (int32_t)offsetof(struct walk_result, end);
    struct label none = emit_new_label(e), done = emit_new_label(e);
    emit_store(e, 8, FP, SAVED_SIZE, R0);
    emit_store(e, 8, FP, SAVED_THREAD_POINTER, R1);
    emit_store(e, 8, FP, SAVED_PROGRAM_COUNTER, R2);
    emit_find_start(e, none);
    emit_copy_words(e, REG_PAYLOAD, loop, R0, IN_START(loop), 8);
    emit_start_state(e, fact, state);
    emit_store(e, 8, FP, PASSED_RECORD, REG_RECORD);
    emit_store(e, 8, FP, PASSED_TASK, REG_TASK);
    emit_loop(e, run_step, SEARCH_TURNS + TURNS_PER_FRAME * (int32_t)fact->field.limit, R2);

    emit_address(e, R2, REG_PAYLOAD, state);
    emit_copy_words(e, REG_PAYLOAD, end, R2, IN_STATE(end), 8);
    emit_load(e, 8, R0, R2, IN_STATE(used));
    emit_load(e, 4, R1, REG_RECORD, IN_RECORD(size));
    emit_alu(e, BPF_SUB, R0, R1);
    emit_jump(e, done);
    emit_label(e, none);
    emit_store_constant(e, 8, REG_PAYLOAD, loop, 0);
    emit_load(e, 8, R0, FP, SAVED_SIZE);
    emit_label(e, done);
}
