/*
 * A mark is a bit that says whether a variable may be nonzero, and a shadow is a copy of a
 * variable's value. Both change only once an event is in the ring. An event that is lost changes no
 * variable in the analyzer either, so the two sides stay in step.
 *
 * The first few self-> shadows live in the thread's storage. All others share one map, under a hash
 * of the variable, the thread and the keys; when it is full, the oldest make way.
 */
#include "record/plan/shadows.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/hash.h"
#include "format/probes.h"
#include "record/bpf/frame.h"
#include "record/bpf/thread.h"
#include "record/plan/stopwatches.h"

enum {
    MOST_SHADOWS = 65536,
    NAME_SIZE = 16,
    KEY = FRAME_SLOTS - 8,
    VALUE = FRAME_SLOTS - 16,
    NEW_MARKS = FRAME_SLOTS - 24,
};

#define MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static uint64_t mix(uint64_t first, uint64_t second)
{
    uint64_t product = first * MULTIPLIER;
    return ((product ^ (product >> 32)) * MULTIPLIER) + second;
}

/* R0 = mix(R0, R1) */
static void emit_mix(struct emitter *e)
{
    emit_constant(e, R2, (int64_t)MULTIPLIER);
    emit_alu(e, BPF_MUL, R0, R2);
    emit_move(e, R3, R0);
    emit_alu_constant(e, BPF_RSH, R3, 32);
    emit_alu(e, BPF_XOR, R0, R3);
    emit_alu(e, BPF_MUL, R0, R2);
    emit_alu(e, BPF_ADD, R0, R1);
}

/* Text that could be a thread's name hashes as that name does. */
static uint64_t hash_text(const char *text)
{
    uint64_t words[NAME_SIZE / 8] = {0};
    size_t size = strlen(text);
    if (size >= NAME_SIZE)
        return hash_bytes(text, size, 0);
    memcpy(words, text, size);
    return mix(words[0], words[1]);
}

static uint64_t fixed_value(const struct term *term)
{
    if (!term)
        return 0;
    if (term->kind == TERM_KEYS)
        return mix(fixed_value(term->children[0]), fixed_value(term->children[1]));
    return term->kind == TERM_STRING ? hash_text(term->text) : term->value;
}

static uint64_t variable_number(const struct d_variable *variable)
{
    return hash_integer((uint64_t)variable->index * D_STORAGE_COUNT + variable->storage + 1);
}

/* R0 = mix(R0, the term or 0) */
static void emit_mix_with(struct code *c, const struct term *term)
{
    if (term) {
        code_hold(c);
        code_value(c, term);
        emit_move(c->e, R1, R0);
        code_release(c, R0);
    } else {
        emit_constant(c->e, R1, 0);
    }
    emit_mix(c->e);
}

/* Leaves the map in R1 and the key's address in R2. */
static void emit_key(struct code *c, const struct term *place)
{
    struct emitter *e = c->e;
    emit_constant(e, R0, (int64_t)variable_number(place->variable));
    if (place->variable->storage == D_THREAD)
        emit_mix_with(c, &(struct term){.kind = TERM_BUILTIN, .value = D_VAR_CURTHREAD});
    emit_mix_with(c, place->children[0]);
    emit_store(e, 8, FP, KEY, R0);
    emit_map(e, R1, c->probe_plan->plan->shadows_fd);
    emit_address(e, R2, FP, KEY);
}

static int32_t thread_slot(const struct shadow *shadow)
{
    return IN_THREAD(saved) + 8 * (int32_t)shadow->slot;
}

static void emit_shadow(struct code *c, const struct term *place)
{
    struct emitter *e = c->e;
    const struct plan *plan = c->probe_plan->plan;
    const struct shadow *shadow = plan_shadow(plan, place->variable);
    if (shadow->is_in_thread) {
        emit_load(e, 8, R0, REG_THREAD, thread_slot(shadow));
        return;
    }
    struct label done = emit_new_label(e);
    emit_key(c, place);
    emit_call(e, BPF_FUNC_map_lookup_elem);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_load(e, 8, R0, R0, 0);
    emit_label(e, done);
}

void shadows_emit_value(struct code *c, const struct term *term)
{
    struct emitter *e = c->e;
    if (term->kind == TERM_VARIABLE) {
        emit_shadow(c, term);
    } else if (term->kind == TERM_KEYS) {
        code_value(c, term->children[0]);
        emit_mix_with(c, term->children[1]);
    } else if (term->kind == TERM_STRING) {
        emit_constant(e, R0, (int64_t)hash_text(term->text));
    } else {
        struct task_place name = emit_thread_name(e, d_builtin_variables[term->value].member);
        emit_load(e, 8, R0, name.base, name.offset);
        emit_load(e, 8, R1, name.base, name.offset + 8);
        emit_mix(e);
    }
}

/*
 * Updates one shadow. The shadows that its terms read were copied to the event's fields beforehand,
 * so one update cannot change what the next one sees.
 */
static void emit_saving(struct code *c, const struct saving *saving)
{
    struct emitter *e = c->e;
    const struct shadow *shadow = plan_shadow(c->probe_plan->plan, saving->place->variable);
    struct label done = emit_new_label(e);
    code_jump_if(c, saving->guard, false, done);
    if (shadow->is_in_thread) {
        code_value(c, saving->value);
        emit_store(e, 8, REG_THREAD, thread_slot(shadow), R0);
    } else if (term_is(saving->value, 0)) {
        emit_key(c, saving->place);
        emit_call(e, BPF_FUNC_map_delete_elem);
    } else {
        code_value(c, saving->value);
        emit_store(e, 8, FP, VALUE, R0);
        emit_key(c, saving->place);
        emit_address(e, R3, FP, VALUE);
        emit_constant(e, R4, BPF_ANY);
        emit_call(e, BPF_FUNC_map_update_elem);
    }
    emit_label(e, done);
}

/* Works out the new marks into NEW_MARKS, and returns the set of those that the probe may change.
 */
static uint64_t emit_new_marks(struct code *c)
{
    struct emitter *e = c->e;
    const struct probe_plan *probe_plan = c->probe_plan;
    uint64_t changed = 0;
    emit_constant(e, R0, 0);
    emit_store(e, 8, FP, NEW_MARKS, R0);
    for (uint32_t i = 0; i < probe_plan->mark_count; i++) {
        const struct slice_mark *mark = &probe_plan->marks[i];
        uint64_t bit = UINT64_C(1) << slicer_mark_number(probe_plan->plan->slicer, mark->variable);
        struct label stays_clear = emit_new_label(e);
        if (mark->value != probe_plan->keep)
            code_jump_if(c, mark->value, false, stays_clear);
        emit_load(e, 8, R0, FP, NEW_MARKS);
        emit_constant(e, R1, (int64_t)bit);
        emit_alu(e, BPF_OR, R0, R1);
        emit_forget(e);
        emit_store(e, 8, FP, NEW_MARKS, R0);
        emit_label(e, stays_clear);
        changed |= bit;
    }
    return changed;
}

/* Updates the marks atomically, since a program that interrupts this one may change others. */
static void emit_marks(struct code *c)
{
    struct emitter *e = c->e;
    struct label stored = emit_new_label(e), clear = emit_new_label(e), done = emit_new_label(e);
    emit_constant(e, R3, (int64_t)emit_new_marks(c));
    emit_load(e, 8, R2, FP, NEW_MARKS);
    emit_alu(e, BPF_AND, R2, R3);
    emit_jump_if_constant(e, BPF_JEQ, R2, 0, clear);
    emit_load(e, 8, R0, REG_THREAD, IN_THREAD(is_stand_in));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, stored);
    emit_map_value(e, R1, e->machine->shared_fd, IN_SHARED(marks_lost));
    emit_store_constant(e, 4, R1, 0, 1);
    emit_label(e, stored);
    emit_atomic(e, BPF_OR, 8, REG_THREAD, IN_THREAD(marks), R2);
    emit_label(e, clear);
    emit_alu(e, BPF_XOR, R2, R3);
    emit_jump_if_constant(e, BPF_JEQ, R2, 0, done);
    emit_alu_constant(e, BPF_XOR, R2, -1);
    emit_atomic(e, BPF_AND, 8, REG_THREAD, IN_THREAD(marks), R2);
    emit_label(e, done);
}

/*
 * The marks are worked out as if stack() could not fault. If the stack was unreadable, its clause
 * will stop early and may leave any variable set.
 */
static void emit_set_marks_if_bad_stack(struct emitter *e, const struct enabling *enabling)
{
    for (uint32_t i = 0; i < enabling->fact_count; i++) {
        if (strcmp(enabling->facts[i].field.name, FIELD_NAME_STACK) != 0)
            continue;
        emit_load(e, 8, R0, REG_RECORD, RECORD_FIELD(i));
        emit_aside_if_constant(e, BPF_JEQ, R0, PAYLOAD_UNREADABLE);
        emit_store_constant(e, 8, REG_THREAD, IN_THREAD(marks), -1);
        emit_aside_end(e);
    }
}

void shadows_emit_updates(struct emitter *e, const struct enabling *enabling)
{
    const struct probe_plan *probe_plan = enabling->data;
    struct code c = {e, probe_plan, .fields = enabling->fact_count, .has_record = true};
    for (uint32_t i = 0; i < probe_plan->saving_count; i++)
        emit_saving(&c, &probe_plan->savings[i]);
    stopwatches_emit_updates(&c);
    if (probe_plan->mark_count > 0) {
        emit_marks(&c);
        emit_set_marks_if_bad_stack(e, enabling);
    }
}

bool shadows_prepare(struct plan *plan, struct machine *machine, struct error *error)
{
    plan->shadows_fd = bpf_map_create(BPF_MAP_TYPE_LRU_HASH, "dtrec_shadows", sizeof(uint64_t),
                                      sizeof(uint64_t), MOST_SHADOWS, NULL);
    if (plan->shadows_fd < 0)
        return error_system(error, errno, "cannot create a BPF map for the program's variables");
    if (!machine_keep(machine, plan->shadows_fd, error))
        return false;
    VECTOR_EACH(saving, &plan->first_savings) {
        uint64_t key =
            mix(variable_number(saving->place->variable), fixed_value(saving->place->children[0]));
        uint64_t value = fixed_value(saving->value);
        if (bpf_map_update_elem(plan->shadows_fd, &key, &value, BPF_ANY) != 0)
            return error_system(error, errno, "cannot fill a BPF map");
    }
    return true;
}
