#include "record/plan/code.h"

#include "format/probes.h"
#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/thread.h"
#include "record/plan/shadows.h"
#include "record/plan/stopwatches.h"
#include "record/stacks/stacks.h"

enum {
    FILTER_HOLDS = 2, /* providers' facts may use all of the scratch area, which leaves R8 and R9 */
    /* The larger operand goes first, so this does for a million terms. */
    RECORD_HOLDS = (FRAME_KEPT - FRAME_SCRATCH) / 8,
    PLAIN_COST = 64,
    ORDERED_COST = 2048, /* more than any filter has */
};

/* The operand that needs more goes first, so the other's one more makes no difference. */
static uint32_t holds_for(const struct term *term)
{
    const struct term *right = term->children[1];
    uint32_t holds[COUNT_OF(term->children)] = {0};
    for (size_t i = 0; i < COUNT_OF(term->children) && term->children[i]; i++)
        holds[i] = holds_for(term->children[i]);
    if (term->kind == TERM_BINARY && right && right->kind != TERM_CONSTANT && holds[0] == holds[1])
        return holds[0] + 1;
    return MAX_OF(MAX_OF(holds[0], holds[1]), holds[2]);
}

bool code_is_exact(const struct term *test)
{
    const uint32_t kinds = TERMS_STATELESS | TERM_BIT(TERM_SYMBOL) | TERM_BIT(TERM_LOAD) |
                           TERM_BIT(TERM_COPY) | TERM_BIT(TERM_RISKY);
    return term_has_only(test, kinds) && test->cost <= PLAIN_COST;
}

static uint32_t find_named(const struct fact *facts, uint32_t count, const char *name)
{
    for (uint32_t i = 0; i < count; i++) {
        if (facts[i].field.kind == FIELD_INTEGER && strcmp(facts[i].field.name, name) == 0)
            return i;
    }
    return CAPTURE_NO_FIELD;
}

uint32_t code_field_of(const struct probe *probe, const struct term *term)
{
    if (term->kind == TERM_ARGUMENT && term->value < probe->argument_count)
        return probe->arguments[term->value].field;
    if (term->kind == TERM_FACT)
        return find_named(probe->facts, probe->fact_count, term->text);
    if (term->kind == TERM_BUILTIN && term->value == D_VAR_ERRNO)
        return find_named(probe->facts, probe->fact_count, FIELD_NAME_ERRNO);
    return CAPTURE_NO_FIELD;
}

static bool is_final(const struct fact *fact)
{
    return !fact->finish || fact->finish == stacks_finish_kernel_address ||
           fact->finish == stacks_finish_user_address;
}

bool code_can_read(const struct probe *probe, const struct term *term)
{
    uint32_t field = code_field_of(probe, term);
    if (field != CAPTURE_NO_FIELD)
        return is_final(&probe->facts[field]);
    if (term->kind != TERM_FACT)
        return true;
    field = find_named(probe->optional_fields, probe->optional_field_count, term->text);
    return field != CAPTURE_NO_FIELD && is_final(&probe->optional_fields[field]);
}

static bool can_read_all(const struct probe *probe, const struct term *term)
{
    for (size_t i = 0; i < COUNT_OF(term->children) && term->children[i]; i++) {
        if (!can_read_all(probe, term->children[i]))
            return false;
    }
    return code_can_read(probe, term);
}

static bool accepts(const void *probe, const struct term *test)
{
    return holds_for(test) <= FILTER_HOLDS && (!probe || can_read_all(probe, test));
}

const struct slice_limits code_plain_limits = {.cost = PLAIN_COST, .accepts = accepts};

struct slice_limits code_limits(const struct probe *probe, uint32_t cost)
{
    return (struct slice_limits){.cost = cost, .accepts = accepts, .context = probe};
}

void code_hold(struct code *c)
{
    if (c->held >= (c->has_record ? RECORD_HOLDS : FILTER_HOLDS))
        emitter_fail(c->e, "an expression is nested too deeply for BPF");
    else if (c->has_record)
        emit_store(c->e, 8, FP, FRAME_KEPT - 8 - 8 * (int32_t)c->held, R0);
    else
        emit_move(c->e, R8 + (int)c->held, R0);
    c->held++;
}

void code_release(struct code *c, int to)
{
    c->held--;
    if (c->has_record)
        emit_load(c->e, 8, to, FP, FRAME_KEPT - 8 - 8 * (int32_t)c->held);
    else
        emit_move(c->e, to, R8 + (int)c->held);
}

static void field_value(struct code *c, const struct term *term)
{
    const struct enabling *enabling = &c->probe_plan->enabling;
    uint32_t field = term->kind == TERM_FACT
                         ? find_named(enabling->facts, enabling->fact_count, term->text)
                         : code_field_of(enabling->probe, term);
    if (field == CAPTURE_NO_FIELD) {
        emit_constant(c->e, R0, 0);
    } else if (c->has_record) {
        emit_earlier_field(c->e, field);
    } else {
        enabling->facts[field].emit(c->e, &enabling->facts[field]);
        emit_forget(c->e);
    }
}

static void builtin_value(struct code *c, const struct term *term)
{
    const struct d_builtin *variable = &d_builtin_variables[term->value];
    if (variable->member && thread_member_is_number(variable->member)) {
        emit_thread_number(c->e, variable->member);
        if (term->is_signed && variable->member->reader == READS_NUMBER)
            emit_extend(c->e, R0, term->size, true);
    } else if (term->value == D_VAR_CPU) {
        emit_call(c->e, BPF_FUNC_get_smp_processor_id);
    } else if (term->value == D_VAR_ERRNO) {
        field_value(c, term);
    } else {
        emitter_fail(c->e, "the kernel's filter cannot read %s: record with -x nofilter",
                     variable->name);
    }
}

static bool is_immediate(const struct term *term)
{
    int64_t value = (int64_t)term->value;
    return term->kind == TERM_CONSTANT && value >= INT32_MIN && value <= INT32_MAX;
}

/* The left one into R0 and the right one into R1. */
static void both_operands(struct code *c, const struct term *term)
{
    const struct term *left = term->children[0], *right = term->children[1];
    if (right->kind == TERM_CONSTANT) {
        code_value(c, left);
        emit_constant(c->e, R1, (int64_t)right->value);
        return;
    }
    bool is_right_first =
        term->cost <= ORDERED_COST ? holds_for(right) > holds_for(left) : right->cost > left->cost;
    code_value(c, is_right_first ? right : left);
    code_hold(c);
    code_value(c, is_right_first ? left : right);
    if (!is_right_first)
        emit_move(c->e, R1, R0);
    code_release(c, is_right_first ? R1 : R0);
}

/* `sign` is 0 or -1. */
static void negate_if(struct emitter *e, int reg, int sign)
{
    emit_alu(e, BPF_XOR, reg, sign);
    emit_alu(e, BPF_SUB, reg, sign);
}

static void take_sign(struct emitter *e, int reg, int sign)
{
    emit_move(e, sign, reg);
    emit_alu_constant(e, BPF_ARSH, sign, 63);
    negate_if(e, reg, sign);
}

/* Before Linux 6.6, BPF divides only unsigned numbers. */
static void divide_signed(struct emitter *e, int operation)
{
    take_sign(e, R0, R2);
    take_sign(e, R1, R3);
    emit_alu(e, operation, R0, R1);
    if (operation == BPF_DIV)
        emit_alu(e, BPF_XOR, R2, R3);
    negate_if(e, R0, R2);
}

static void arithmetic_value(struct code *c, const struct term *term)
{
    static const int operations[] = {
        [D_OP_ADD] = BPF_ADD,        [D_OP_SUBTRACT] = BPF_SUB,  [D_OP_MULTIPLY] = BPF_MUL,
        [D_OP_DIVIDE] = BPF_DIV,     [D_OP_REMAINDER] = BPF_MOD, [D_OP_BIT_AND] = BPF_AND,
        [D_OP_BIT_OR] = BPF_OR,      [D_OP_BIT_XOR] = BPF_XOR,   [D_OP_SHIFT_LEFT] = BPF_LSH,
        [D_OP_SHIFT_RIGHT] = BPF_RSH};
    int operation = operations[term->operation];
    bool divides = operation == BPF_DIV || operation == BPF_MOD;
    bool shifts = operation == BPF_LSH || operation == BPF_RSH;
    if (operation == BPF_RSH && !term->is_unsigned_operation)
        operation = BPF_ARSH;
    if (is_immediate(term->children[1]) && !divides) {
        int32_t right = (int32_t)term->children[1]->value;
        code_value(c, term->children[0]);
        emit_alu_constant(c->e, operation, R0, shifts ? right & 63 : right);
        return;
    }
    both_operands(c, term);
    if (shifts)
        emit_alu_constant(c->e, BPF_AND, R1, 63);
    if (divides && !term->is_unsigned_operation)
        divide_signed(c->e, operation);
    else
        emit_alu(c->e, operation, R0, R1);
}

/* Memory that cannot be read gives 0, and then the analyzer faults before it uses the value. */
static void load_value(struct code *c, const struct term *term)
{
    struct emitter *e = c->e;
    code_value(c, term->children[0]);
    emit_move(e, R3, R0);
    emit_address(e, R1, FP, FRAME_READ);
    emit_constant(e, R2, term->size);
    emit_call(e, term->is_user ? BPF_FUNC_probe_read_user : BPF_FUNC_probe_read_kernel);
    emit_load(e, term->size, R0, FP, FRAME_READ);
    if (term->is_signed)
        emit_extend(e, R0, term->size, true);
}

/* NULL arms are 1 and 0. */
static void choice_value(struct code *c, const struct term *test, const struct term *then,
                         const struct term *otherwise)
{
    struct label second = emit_new_label(c->e), done = emit_new_label(c->e);
    code_jump_if(c, test, false, second);
    code_value(c, then ? then : &(struct term){.kind = TERM_CONSTANT, .value = 1});
    emit_jump(c->e, done);
    emit_label(c->e, second);
    code_value(c, otherwise ? otherwise : &(struct term){.kind = TERM_CONSTANT});
    emit_label(c->e, done);
}

static bool staged_value(struct code *c, const struct term *term)
{
    const struct probe_plan *probe_plan = c->probe_plan;
    for (uint32_t i = 0; i < probe_plan->staged_count; i++) {
        if (probe_plan->staged[i].term == term && probe_plan->staged[i].field < c->fields) {
            emit_earlier_field(c->e, probe_plan->staged[i].field);
            return true;
        }
    }
    return false;
}

static void compute_value(struct code *c, const struct term *term)
{
    switch (term->kind) {
    case TERM_CONSTANT:
    case TERM_SYMBOL:
        emit_constant(c->e, R0, (int64_t)term->value);
        break;
    case TERM_ARGUMENT:
    case TERM_FACT:
        field_value(c, term);
        break;
    case TERM_BUILTIN:
        builtin_value(c, term);
        break;
    case TERM_WRAP:
        code_value(c, term->children[0]);
        emit_extend(c->e, R0, term->size, term->is_signed);
        break;
    case TERM_CHOICE:
        choice_value(c, term->children[0], term->children[1], term->children[2]);
        break;
    case TERM_LOAD:
        load_value(c, term);
        break;
    case TERM_COPY:
    case TERM_RISKY:
        code_value(c, term->children[0]);
        break;
    case TERM_VARIABLE:
    case TERM_KEYS:
    case TERM_STRING:
    case TERM_NAME:
        shadows_emit_value(c, term);
        break;
    default:
        if (term->kind == TERM_BINARY && !term_is_comparison(term))
            arithmetic_value(c, term);
        else if (term->kind <= TERM_ELAPSED)
            choice_value(c, term, NULL, NULL);
        else
            emitter_fail(c->e, "an expression is too complex for BPF");
    }
}

void code_value(struct code *c, const struct term *term)
{
    if (!staged_value(c, term))
        compute_value(c, term);
}

static void jump_on_comparison(struct code *c, const struct term *test, bool wanted,
                               struct label target)
{
    static const int jumps[][2] = {
        [D_OP_EQUAL] = {BPF_JEQ, BPF_JEQ},    [D_OP_NOT_EQUAL] = {BPF_JNE, BPF_JNE},
        [D_OP_LESS] = {BPF_JSLT, BPF_JLT},    [D_OP_LESS_EQUAL] = {BPF_JSLE, BPF_JLE},
        [D_OP_GREATER] = {BPF_JSGT, BPF_JGT}, [D_OP_GREATER_EQUAL] = {BPF_JSGE, BPF_JGE}};
    enum d_operator comparison = wanted ? test->operation : term_opposite(test->operation);
    int jump = jumps[comparison][test->is_unsigned_operation];
    if (is_immediate(test->children[1])) {
        code_value(c, test->children[0]);
        emit_jump_if_constant(c->e, jump, R0, (int32_t)test->children[1]->value, target);
    } else {
        both_operands(c, test);
        emit_jump_if(c->e, jump, R0, R1, target);
    }
}

/* Compares the name and its NUL a word at a time, whatever lies after them. */
static void jump_on_name(struct code *c, const struct term *test, bool wanted, struct label target)
{
    struct emitter *e = c->e;
    uint64_t words[THREAD_NAME_SIZE / 8] = {0};
    size_t size = strlen(test->text) + 1;
    memcpy(words, test->text, size);
    struct task_place name = emit_thread_name(e, d_builtin_variables[test->value].member);
    struct label differs = wanted ? emit_new_label(e) : target;
    for (size_t at = 0; at < size; at += 8) {
        int32_t spare = size - at < 8 ? 64 - 8 * (int32_t)(size - at) : 0;
        emit_load(e, 8, R0, name.base, name.offset + (int32_t)at);
        if (spare > 0)
            emit_alu_constant(e, BPF_LSH, R0, spare);
        emit_constant(e, R1, (int64_t)(words[at / 8] << spare));
        emit_jump_if(e, BPF_JNE, R0, R1, differs);
    }
    if (wanted) {
        emit_jump(e, target);
        emit_label(e, differs);
    }
}

static void jump_on_mark(struct code *c, const struct term *mark, bool wanted, struct label target)
{
    struct emitter *e = c->e;
    uint32_t number = slicer_mark_number(c->probe_plan->plan->slicer, mark->variable);
    emit_load(e, 8, R0, REG_THREAD, IN_THREAD(marks));
    emit_alu_constant(e, BPF_RSH, R0, (int32_t)number);
    emit_alu_constant(e, BPF_AND, R0, 1);
    emit_map_value(e, R1, e->machine->shared_fd, IN_SHARED(marks_lost));
    emit_load(e, 4, R1, R1, 0);
    emit_alu(e, BPF_OR, R0, R1);
    emit_jump_if_constant(e, wanted ? BPF_JNE : BPF_JEQ, R0, 0, target);
}

static void jump_on_junction(struct code *c, const struct term *test, bool wanted,
                             struct label target)
{
    bool decisive = test->kind == TERM_OR;
    struct label decided = decisive == wanted ? target : emit_new_label(c->e);
    code_jump_if(c, test->children[0], decisive, decided);
    code_jump_if(c, test->children[1], wanted, target);
    if (decisive != wanted)
        emit_label(c->e, decided);
}

void code_jump_if(struct code *c, const struct term *test, bool wanted, struct label target)
{
    if (test->kind == TERM_CONSTANT) {
        if ((test->value != 0) == wanted)
            emit_jump(c->e, target);
    } else if (staged_value(c, test)) {
        emit_jump_if_constant(c->e, wanted ? BPF_JNE : BPF_JEQ, R0, 0, target);
    } else if (test->kind == TERM_NOT || test->kind == TERM_RISKY) {
        code_jump_if(c, test->children[0], wanted == (test->kind == TERM_RISKY), target);
    } else if (test->kind == TERM_AND || test->kind == TERM_OR) {
        jump_on_junction(c, test, wanted, target);
    } else if (test->kind == TERM_IS_NAMED) {
        jump_on_name(c, test, wanted, target);
    } else if (test->kind == TERM_MARK) {
        jump_on_mark(c, test, wanted, target);
    } else if (test->kind == TERM_ELAPSED) {
        stopwatches_jump_if(c, test, wanted, target);
    } else if (term_is_comparison(test)) {
        jump_on_comparison(c, test, wanted, target);
    } else {
        compute_value(c, test);
        emit_jump_if_constant(c->e, wanted ? BPF_JNE : BPF_JEQ, R0, 0, target);
    }
}
