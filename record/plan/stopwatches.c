#include "record/plan/stopwatches.h"

#include "record/bpf/frame.h"

enum {
    MAY_BE_ZERO = 1
};

static const struct d_node *unconverted(const struct d_node *node)
{
    while (node->kind == D_NODE_CONVERT)
        node = node->children[0];
    return node;
}

/* The slicer finds out what a clause-local variable holds. */
static bool may_be_timestamp(const struct d_node *node)
{
    return (node->kind == D_NODE_BUILTIN && node->builtin == D_VAR_TIMESTAMP) ||
           (node->kind == D_NODE_VARIABLE && node->variable->storage == D_CLAUSE);
}

static void assign(struct plan *plan, const struct d_node *start)
{
    start = unconverted(start);
    if (start->kind != D_NODE_VARIABLE)
        return;
    const struct d_variable *variable = start->variable;
    bool is_array = variable->key_count > 0;
    bool *has_stopwatch = &plan->has_stopwatch[variable->storage][variable->index];
    if ((is_array ? !slicer_timed_element(plan->slicer, variable)
                  : variable->storage != D_THREAD) ||
        *has_stopwatch || plan->thread_slots + is_array >= SAVED_COUNT)
        return;
    *has_stopwatch = true;
    plan_shadow(plan, variable)->stopwatch_slot = plan->thread_slots;
    plan->thread_slots += 1 + is_array;
}

/* In `timestamp - start`, and on either side of a sum that is compared with `timestamp`. */
static bool assign_to_starts(void *context, const struct d_node *node)
{
    for (int side = 0; node->kind == D_NODE_BINARY && side < 2; side++) {
        const struct d_node *other = unconverted(node->children[!side]);
        if (!may_be_timestamp(unconverted(node->children[side])))
            continue;
        if (node->operation == D_OP_SUBTRACT && side == 0)
            assign(context, other);
        if (node->operation >= D_OP_LESS && other->kind == D_NODE_BINARY &&
            other->operation == D_OP_ADD) {
            assign(context, other->children[0]);
            assign(context, other->children[1]);
        }
    }
    return true;
}

bool stopwatches_assign(struct plan *plan, struct error *error)
{
    const struct d_program *program = plan->program;
    for (int storage = 0; storage < D_STORAGE_COUNT; storage++) {
        plan->has_stopwatch[storage] =
            arena_array(&plan->arena, program->variable_counts[storage] + 1, sizeof(bool));
        if (!plan->has_stopwatch[storage])
            return error_no_memory(error);
    }
    for (uint32_t i = 0; i < program->clause_count; i++) {
        if (program->clauses[i].predicate)
            d_node_walk(program->clauses[i].predicate, assign_to_starts, plan);
        d_node_walk(program->clauses[i].body, assign_to_starts, plan);
    }
    return slicer_find_limits(plan->slicer, error);
}

/* Whether nothing before this store at its probe can have made the variable nonzero. */
static bool is_first_to_set(const struct slice *slice, const struct slice_store *store)
{
    for (const struct slice_store *earlier = slice->stores; earlier < store; earlier++)
        if (earlier->place == store->place && !term_is(earlier->value, 0))
            return false;
    return true;
}

/* False if the stopwatch can stay as it is, which is no later than any new timestamp. */
static bool plan_update(struct fields *fields, const struct slice *slice,
                        const struct slice_store *store, struct stopwatch_update *update)
{
    struct plan *plan = fields->plan;
    struct slice_limits limits = code_limits(fields->probe, code_plain_limits.cost);
    const struct term *guard = slice_guard(plan->slicer, &limits, store->path);
    *update = (struct stopwatch_update){store->place->variable, guard, STOPWATCH_FORGET};
    if (update->variable->key_count > 0 &&
        (!term_is_timestamp(store->value) ||
         store->place != slicer_timed_element(plan->slicer, update->variable)))
        return false;
    if (!term_is_timestamp(store->value))
        return true;
    update->action = STOPWATCH_START;
    if (guard == store->path)
        return true;
    const struct term *mark = slicer_mark(plan->slicer, update->variable);
    if (!mark || !is_first_to_set(slice, store))
        return false;
    update->action = STOPWATCH_START_PERHAPS;
    update->guard = term_and(plan->terms, guard, term_not(plan->terms, mark));
    return true;
}

bool stopwatches_plan(struct fields *fields, const struct slice *slice)
{
    struct probe_plan *probe_plan = fields->probe_plan;
    struct stopwatch_update *updates = NULL;
    for (size_t i = 0; i < slice->store_count; i++) {
        const struct d_variable *variable = slice->stores[i].place->variable;
        if (!fields->plan->has_stopwatch[variable->storage][variable->index])
            continue;
        if (!updates &&
            !(updates = arena_array(&fields->plan->arena, slice->store_count, sizeof *updates)))
            return error_no_memory(fields->error);
        probe_plan->stopwatch_update_count += plan_update(
            fields, slice, &slice->stores[i], &updates[probe_plan->stopwatch_update_count]);
    }
    probe_plan->stopwatch_updates = updates;
    return true;
}

static int32_t slot_of(const struct code *c, const struct d_variable *variable)
{
    return IN_THREAD(saved) +
           8 * (int32_t)plan_shadow(c->probe_plan->plan, variable)->stopwatch_slot;
}

static int32_t serial_slot_of(const struct code *c, const struct d_variable *array)
{
    return slot_of(c, array) + 8;
}

static void emit_event_time(struct emitter *e, int to)
{
    emit_load(e, 8, to, REG_RECORD, (int32_t)offsetof(struct record, time));
}

void stopwatches_emit_updates(struct code *c)
{
    struct emitter *e = c->e;
    for (uint32_t i = 0; i < c->probe_plan->stopwatch_update_count; i++) {
        const struct stopwatch_update *update = &c->probe_plan->stopwatch_updates[i];
        struct label done = emit_new_label(e);
        code_jump_if(c, update->guard, false, done);
        emit_event_time(e, R0);
        emit_alu_constant(e, BPF_AND, R0, update->action == STOPWATCH_FORGET ? 0 : ~MAY_BE_ZERO);
        if (update->action == STOPWATCH_START_PERHAPS)
            emit_alu_constant(e, BPF_OR, R0, MAY_BE_ZERO);
        emit_store(e, 8, REG_THREAD, slot_of(c, update->variable), R0);
        if (update->variable->key_count > 0) {
            emit_load(e, 4, R0, REG_RECORD, IN_RECORD(state));
            emit_store(e, 8, REG_THREAD, serial_slot_of(c, update->variable), R0);
        }
        emit_label(e, done);
    }
}

void stopwatches_jump_if(struct code *c, const struct term *test, bool wanted, struct label target)
{
    struct emitter *e = c->e;
    struct label after = emit_new_label(e), holds = wanted ? target : after;
    if (test->variable->key_count > 0) {
        emit_load(e, 4, R0, REG_RECORD, IN_RECORD(state));
        emit_load(e, 8, R1, REG_THREAD, serial_slot_of(c, test->variable));
        emit_jump_if(e, BPF_JNE, R0, R1, holds);
    }
    emit_load(e, 8, R1, REG_THREAD, slot_of(c, test->variable));
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, holds);
    if (!test->is_of_set_variable)
        emit_jump_if_constant(e, BPF_JSET, R1, MAY_BE_ZERO, holds);
    emit_alu_constant(e, BPF_AND, R1, ~MAY_BE_ZERO);
    emit_event_time(e, R0);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_constant(e, R1, (int64_t)test->value);
    emit_jump_if(e, wanted ? BPF_JGE : BPF_JLT, R0, R1, target);
    emit_label(e, after);
}
