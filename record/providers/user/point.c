#include "record/providers/user/point.h"

#include "base/interner.h"
#include "record/bpf/frame.h"
#include "record/bpf/site.h"

enum {
    KEY_BITS = 20,
    RECIPE_BITS = 12,
    /* These two registers are free to use until the event's record is reserved. */
    REG_REGISTERS = REG_RECORD,
    REG_COOKIE = REG_PAYLOAD,
};

enum flag {
    CARRY = 1 << 0,
    PARITY = 1 << 2,
    ZERO = 1 << 6,
    SIGN = 1 << 7,
    OVERFLOW = 1 << 11,
    LESS = 1 << 30, /* stands for SIGN != OVERFLOW */
};

/*
 * The flags that each pair of x86 condition codes tests. The even code of a pair holds if any of
 * them is set, and the odd code if none is.
 */
static const int32_t conditions[] = {OVERFLOW, CARRY,  ZERO, CARRY | ZERO,
                                     SIGN,     PARITY, LESS, LESS | ZERO};

static const char *const register_members[X86_REGISTER_COUNT] = {
    "",   "ax", "cx",  "dx",  "bx",  "sp",  "bp",  "si",  "di",
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "ip",
};

uint64_t point_cookie(uint32_t key, uint32_t recipe, int32_t label)
{
    return (uint64_t)(uint32_t)label << 32 | recipe << KEY_BITS | key;
}

uint32_t recipe_weight(const struct recipe *recipe)
{
    return recipe->count + 2U;
}

static void emit_register(struct emitter *e, int to, uint8_t number)
{
    emit_load(e, 8, to, REG_REGISTERS, emit_offset(e, "pt_regs", register_members[number]));
}

/* R0 = the user memory at the address in R0. A program that may sleep waits for the page. */
static void emit_read_user(struct emitter *e, uint32_t size)
{
    emit_move(e, R3, R0);
    emit_address(e, R1, FP, FRAME_READ);
    emit_constant(e, R2, size);
    emit_call(e, e->site->kind->may_sleep ? BPF_FUNC_copy_from_user : BPF_FUNC_probe_read_user);
    emit_load(e, size, R0, FP, FRAME_READ);
}

static void emit_operand(struct emitter *e, const struct usdt_operand *operand)
{
    emit_constant(e, R0, operand->displacement);
    if (operand->base != X86_NONE) {
        emit_register(e, R1, operand->base);
        emit_alu(e, BPF_ADD, R0, R1);
    }
    if (operand->index != X86_NONE) {
        emit_register(e, R1, operand->index);
        emit_alu_constant(e, BPF_LSH, R1, operand->scale);
        emit_alu(e, BPF_ADD, R0, R1);
    }
    if (operand->is_narrow)
        emit_extend(e, R0, 4, false);
    if (operand->kind == OPERAND_MEMORY)
        emit_read_user(e, operand->size);
    if (operand->shift)
        emit_alu_constant(e, BPF_RSH, R0, operand->shift);
    emit_extend(e, R0, operand->size, operand->is_signed);
}

static void emit_flags_guard(struct emitter *e, uint16_t condition)
{
    emit_load(e, 8, R0, REG_REGISTERS, emit_offset(e, "pt_regs", "flags"));
    emit_move(e, R1, R0);
    emit_alu_constant(e, BPF_LSH, R1, 4);
    emit_alu(e, BPF_XOR, R1, R0);
    emit_alu_constant(e, BPF_AND, R1, OVERFLOW);
    emit_alu_constant(e, BPF_MUL, R1, LESS / OVERFLOW);
    emit_alu(e, BPF_OR, R0, R1);
    emit_alu_constant(e, BPF_AND, R0, conditions[condition / 2]);
    emit_exit_if_constant(e, condition % 2 ? BPF_JNE : BPF_JEQ, R0, 0);
}

static void emit_leaving_guard(struct emitter *e, const struct recipe *recipe)
{
    emit_operand(e, &recipe->target);
    emit_register(e, R1, X86_IP);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_alu_constant(e, BPF_ADD, R0, (int32_t)recipe->before);
    emit_exit_if_constant(e, BPF_JLT, R0, (int32_t)recipe->size);
}

/*
 * Fills the slots with the arguments. Their values are hidden from the verifier, so that it checks
 * the rest of the program once, and not once for each recipe.
 */
static void emit_recipe(struct emitter *e, const struct recipe *recipe)
{
    if (recipe->guard == GUARD_FLAGS)
        emit_flags_guard(e, recipe->condition);
    else if (recipe->guard == GUARD_LEAVES)
        emit_leaving_guard(e, recipe);
    for (uint32_t i = 0; i < recipe->count; i++) {
        if (i == 0 && recipe->starts_with_label) {
            emit_move(e, R0, REG_COOKIE);
            emit_alu_constant(e, BPF_ARSH, R0, 32);
        } else {
            emit_operand(e, &recipe->operands[i]);
        }
        emit_forget(e);
        emit_store(e, 8, FP, FRAME_SLOT(i), R0);
        if ((recipe->touched >> i & 1) && e->site->kind->may_sleep)
            emit_read_user(e, 1);
    }
}

static void emit_numbered_recipe(struct emitter *e, const void *cases, size_t number)
{
    const struct interner *recipes = cases;
    emit_recipe(e, (const struct recipe *)recipes->entries.items[number].bytes);
}

void emit_recipes(struct emitter *e, const struct interner *recipes)
{
    emit_load(e, 8, REG_REGISTERS, FP, FRAME_CONTEXT);
    emit_move(e, R1, REG_REGISTERS);
    emit_call(e, BPF_FUNC_get_attach_cookie);
    emit_move(e, REG_COOKIE, R0);
    emit_constant(e, R0, 0);
    emit_forget(e);
    for (uint32_t i = 0; i < USDT_MAX_ARGUMENTS; i++)
        emit_store(e, 8, FP, FRAME_SLOT(i), R0);
    emit_move(e, R0, REG_COOKIE);
    emit_alu_constant(e, BPF_RSH, R0, KEY_BITS);
    emit_alu_constant(e, BPF_AND, R0, (1 << RECIPE_BITS) - 1);
    emit_switch(e, emit_numbered_recipe, recipes, recipes->entries.count);
    emit_move(e, R0, REG_COOKIE);
    emit_alu_constant(e, BPF_AND, R0, COOKIE_MOST_KEYS);
}
