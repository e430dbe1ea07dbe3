/*
 * An interpreter keeps its frames on the heap, and they are gone by the time the recorder looks.
 * So they are walked in the kernel, when the probe fires. A script says how, for one version of one
 * interpreter: it follows pointers through the process's memory, and copies out items, such as the
 * object that holds a function's name. Making sense of the items is left to the recorder.
 *
 * Scripts are data, which one small BPF routine runs (walk.h). The verifier therefore has the same
 * work however many interpreters are known, and a script can be added while probes are firing.
 */
#ifndef RECORD_STACKS_RUNTIMES_SCRIPT_H
#define RECORD_STACKS_RUNTIMES_SCRIPT_H

#include <stdint.h>

enum {
    SCRIPT_MAX_STEPS = 192,
    SCRIPT_MAX_LABELS = 32,
    SCRIPT_MAX_COPY = 16 << 10, /* a longer one is cut */
};

/* Registers of 64 bits. A script only reads the first four. */
enum {
    SCRIPT_ZERO,
    SCRIPT_ROOT,           /* the address of the interpreter's global state */
    SCRIPT_THREAD_POINTER, /* for STEP_IF_OTHER_THREAD */
    SCRIPT_IN_LOOP, /* the thread's program counter minus the address of the interpreter's loop */
    SCRIPT_FIRST_FREE, /* these start as 0 */
    SCRIPT_REGISTERS = 32,
};

/* Each step has a register, and an operand: the sum of another register and a number. */
enum step_code {
    STEP_SET,
    STEP_ADD,
    STEP_SUBTRACT,
    STEP_MULTIPLY,
    STEP_AND,
    STEP_SHIFT_RIGHT,

    STEP_IF_EQUAL,
    STEP_IF_UNEQUAL,
    STEP_IF_BELOW,
    STEP_IF_ANY_BIT,
    STEP_IF_SEEN, /* the register's value is in its slot, where this step leaves it; 0 never is */
    STEP_IF_OTHER_THREAD, /* the operand is not this thread's pthread_t */

    STEP_LOAD, /* from the operand, which is aligned; a fault ends the walk as broken */
    STEP_TRY,  /* the same, but a fault gives 0 */

    STEP_ITEM,       /* its value is the operand, and the register says how many bytes to copy */
    STEP_SPARE_ITEM, /* the same, but it stays empty if the frames to come may need the room */
    STEP_END,        /* the operand is an enum capture_stack_end */
    STEP_CODE_COUNT,
};

/* The tags of items. Those below ITEM_PARTS are the runtime's own. */
enum {
    ITEM_PARTS = 8,
    ITEM_FRAME = ITEM_PARTS, /* the latest item of each part describes the next frame outwards */
    /*
     * The frames since the last of these ran in one call of the interpreter's loop. The value is an
     * address in that call's machine frame, or 0 to have the calls counted off instead.
     */
    ITEM_ENTRY,
    /*
     * The next frame runs the function at this address. If STEP_IF_SEEN has seen that, no parts
     * follow: they are those of the earlier frame.
     */
    ITEM_FUNCTION,
};

enum {
    SCRIPT_SLOTS = 64,
    SCRIPT_SLOT_FACTOR = 0x61c88647,
    SCRIPT_SLOT_SHIFT = 26,
};

static inline uint32_t script_slot(uint64_t value)
{
    return (value * SCRIPT_SLOT_FACTOR >> SCRIPT_SLOT_SHIFT) % SCRIPT_SLOTS;
}

struct script_step {
    uint8_t code, reg, base;
    uint8_t detail; /* a load's size, an item's tag, or the step to jump to */
    int32_t number;
};

/* A zeroed script is empty. Labels are small numbers of the caller's choice. */
struct script {
    struct script_step steps[SCRIPT_MAX_STEPS];
    uint8_t count;
    uint8_t labels[SCRIPT_MAX_LABELS];
};

void script_compute(struct script *s, enum step_code code, int reg, int base, int32_t number);
void script_load(struct script *s, int size, int reg, int base, int32_t offset);
void script_try(struct script *s, int size, int reg, int base, int32_t offset);

void script_label(struct script *s, int label);
void script_jump(struct script *s, int label);
void script_jump_if(struct script *s, enum step_code code, int reg, int base, int32_t number,
                    int label);
void script_jump_if_zero(struct script *s, int reg, int label);

/* `address` and `size` are registers. */
void script_value(struct script *s, int tag, int reg);
void script_copy(struct script *s, int tag, int address, int size);
void script_copy_spare(struct script *s, int tag, int address, int size);

/* Starts a frame of the function at an address, and jumps if its parts need no copying. */
void script_function(struct script *s, int address, int label);

/* Adds the two labels at which a walk ends, and resolves all labels. */
void script_finish(struct script *s, int whole, int broken);

#endif
