/* Decides how one probe is recorded: its filter, its facts, and what it leaves for later probes. */
#include "record/plan/gather.h"
#include "record/plan/resolve.h"
#include "record/plan/shadows.h"
#include "record/plan/stopwatches.h"
#include "record/plan/thread_names.h"
#include "record/providers/sample.h"

/*
 * A BPF jump reaches 32,767 instructions, and one program may hold the tests of hundreds of
 * probes. Equal tests are emitted once, so the budget counts each once.
 */
enum {
    TOTAL_COST = 3000,
    FILTER_COST = 1200,
    GUARD_COST = 64,
    SPARING_COST = 12, /* the limit for a test once half of TOTAL_COST is spent */
};

static uint32_t cost_allowed(const struct plan *plan, uint32_t usual)
{
    if (plan->spent >= TOTAL_COST)
        return 1;
    return plan->spent >= TOTAL_COST / 2 ? SPARING_COST : usual;
}

static bool is_counted(const struct plan *plan, const struct term *test)
{
    return test->kind == TERM_CONSTANT || map_find(&plan->counted, (uintptr_t)test);
}

static void count_cost(struct plan *plan, const struct term *test)
{
    if (is_counted(plan, test))
        return;
    plan->spent += test->cost;
    plan->terms->failed |= !map_insert(&plan->counted, (uintptr_t)test);
}

static uint32_t cost_to_add(const struct plan *plan, const struct slice_filter *filter)
{
    uint32_t cost = is_counted(plan, filter->keep) ? 0 : filter->keep->cost;
    for (uint32_t i = 0; i < filter->mark_count; i++)
        cost += is_counted(plan, filter->marks[i].value) ? 0 : filter->marks[i].value->cost;
    return cost;
}

static void find_filter(struct plan *plan, const struct probe *probe, struct slice_filter *filter)
{
    struct slice_limits limits = code_limits(probe, FILTER_COST);
    slice_filter(plan->slicer, &limits, filter);
    uint32_t cost = cost_to_add(plan, filter);
    if (cost > 0 && plan->spent + cost > TOTAL_COST) {
        limits.cost = MIN_OF(cost_allowed(plan, FILTER_COST), SPARING_COST);
        slice_filter(plan->slicer, &limits, filter);
    }
    if (plan->program->options.values[D_OPTION_NOFILTER])
        filter->keep = term_constant(plan->terms, 1);
    count_cost(plan, filter->keep);
    for (uint32_t i = 0; i < filter->mark_count; i++)
        count_cost(plan, filter->marks[i].value);
}

/*
 * A test that the kernel can afford, and that holds wherever `path` does. It is the constant 1 if
 * the probe's filter has made the same test already.
 */
static const struct term *guard_for(struct fields *fields, const struct term *path)
{
    struct plan *plan = fields->plan;
    struct slice_limits limits = code_limits(fields->probe, FILTER_COST);
    limits.is_timed = plan->has_stopwatch;
    const struct term *guard = slice_guard(plan->slicer, &limits, path);
    if (guard == fields->probe_plan->keep)
        return term_constant(plan->terms, 1);
    limits.cost = cost_allowed(plan, GUARD_COST);
    if (guard->cost > limits.cost && !(guard->cost <= GUARD_COST && is_counted(plan, guard)))
        guard = slice_guard(plan->slicer, &limits, path);
    count_cost(plan, guard);
    return guard;
}

static bool gather_needs(struct fields *fields, const struct slice *slice, struct wants *wants)
{
    struct plan *plan = fields->plan;
    const struct term *always = term_constant(plan->terms, 1);
    bool has_guards = !plan->program->options.values[D_OPTION_NOFILTER];
    for (const struct slice_need *need = slice->needs; need < slice->needs + slice->need_count;
         need++) {
        if (need->kind == NEED_FACT && !gather_named_fact(fields, need))
            return false;
        if (need->kind == NEED_FACT || need->kind == NEED_THREAD)
            continue;
        if (!gather_need(plan, wants, need, has_guards ? guard_for(fields, need->path) : always,
                         fields->error))
            return false;
    }
    VECTOR_EACH(want, &wants->list) {
        if (want->guard == fields->probe_plan->keep || want->guard->cost > GUARD_COST)
            want->guard = always;
    }
    return true;
}

static void add_saving(struct fields *fields, struct saving *saving, struct buffer *summary)
{
    bool is_exact = code_is_exact(saving->guard) && saving->guard != fields->probe_plan->keep;
    if (is_exact)
        fields_stage_parts(fields, saving->guard);
    else
        saving->guard = guard_for(fields, saving->guard);
    if (saving->place->children[0])
        fields_stage_parts(fields, saving->place->children[0]);
    fields_stage_parts(fields, saving->value);
    if (term_is(saving->value, 0))
        return;
    buffer_add_string(summary, "a copy of ");
    d_location_quote(fields->cause->where, summary);
    buffer_add_string(summary, " in the kernel, for later probes\n");
}

static bool add_savings(struct fields *fields, const struct slice *slice, struct buffer *summary)
{
    struct plan *plan = fields->plan;
    struct probe_plan *probe_plan = fields->probe_plan;
    struct saving *savings = NULL;
    for (size_t i = 0; i < slice->store_count && !fields->failed; i++) {
        struct saving saving;
        if (!resolve_store(plan, slice, &slice->stores[i], &saving, fields->error))
            return false;
        if (!saving.place)
            continue;
        if (!savings && !(savings = arena_array(&plan->arena, slice->store_count, sizeof saving)))
            return error_no_memory(fields->error);
        fields->cause = slice->stores[i].node;
        add_saving(fields, &saving, summary);
        savings[probe_plan->saving_count++] = saving;
    }
    probe_plan->savings = savings;
    return true;
}

static void emit_filter(struct emitter *e, const struct enabling *enabling)
{
    struct code c = {.e = e, .probe_plan = enabling->data};
    struct label kept = emit_new_label(e);
    thread_names_emit_check(&c, kept);
    code_jump_if(&c, c.probe_plan->keep, true, kept);
    emit_exit(e);
    emit_label(e, kept);
}

static void *keep_array(struct fields *fields, const void *items, size_t size)
{
    void *copy = size > 0 ? arena_copy(&fields->plan->arena, items, size) : NULL;
    if (size > 0 && !copy)
        fields_fail_no_memory(fields);
    return copy;
}

static bool set_filter(struct fields *fields)
{
    struct probe_plan *probe_plan = fields->probe_plan;
    struct slice_filter filter;
    struct buffer text = {0};
    find_filter(fields->plan, fields->probe, &filter);
    probe_plan->keep = filter.keep;
    probe_plan->checks_names = thread_names_choose(fields->plan, filter.keep);
    probe_plan->marks = keep_array(fields, filter.marks, filter.mark_count * sizeof *filter.marks);
    probe_plan->mark_count = filter.mark_count;
    if (!term_is(filter.keep, 1)) {
        probe_plan->enabling.emit_filter = emit_filter;
        term_print(filter.keep, &text);
    }
    probe_plan->enabling.filter = fields_keep_text(fields, &text);
    slice_print_marks(&filter, &text);
    probe_plan->enabling.marks = fields_keep_text(fields, &text);
    return !fields->failed;
}

static bool start_probe_plan(struct fields *fields)
{
    struct plan *plan = fields->plan;
    const struct probe *probe = fields->probe;
    struct probe_plan *probe_plan = fields->probe_plan = ARENA_NEW(&plan->arena, struct probe_plan);
    if (!probe_plan)
        return error_no_memory(fields->error);
    *probe_plan = (struct probe_plan){.enabling = {.probe = probe,
                                                   .filter = "",
                                                   .marks = "",
                                                   .options = &plan->program->options,
                                                   .data = probe_plan},
                                      .plan = plan,
                                      .keep = term_constant(plan->terms, 1)};
    struct fact *own = fields_add(fields, probe->fact_count);
    for (uint32_t i = 0; own && i < probe->fact_count; i++)
        own[i] = probe->facts[i];
    return own != NULL;
}

/*
 * Adds the wanted fields, and the updates of shadows for the stores in `slice`. Then it adds the
 * enabling to the plan.
 */
static bool finish_probe_plan(struct fields *fields, const struct wants *wants,
                              const struct slice *slice)
{
    struct probe_plan *probe_plan = fields->probe_plan;
    struct enabling *enabling = &probe_plan->enabling;
    struct buffer summary = {0};
    gather_fields(fields, wants, &summary);
    bool ok = add_savings(fields, slice, &summary) && stopwatches_plan(fields, slice);
    probe_plan->extras = fields_keep_text(fields, &summary);
    probe_plan->staged =
        keep_array(fields, fields->staged, fields->staged_count * sizeof *fields->staged);
    probe_plan->staged_count = fields->staged_count;
    enabling->facts = keep_array(fields, fields->facts, fields->count * sizeof *fields->facts);
    enabling->fact_count = fields->count;
    if (probe_plan->mark_count > 0 || probe_plan->saving_count > 0 ||
        probe_plan->stopwatch_update_count > 0)
        enabling->emit_last = shadows_emit_updates;
    if (!ok || fields->failed)
        return false;
    return (!fields->plan->terms->failed && VECTOR_PUSH(&fields->plan->enablings, enabling)) ||
           error_no_memory(fields->error);
}

bool plan_probe(struct plan *plan, const struct probe *probe, struct error *error)
{
    const struct slice_probe names = slice_probe_of(probe);
    struct slice slice;
    if (!slice_at(plan->slicer, &names, &slice, error))
        return false;
    if (slice.clause_count == 0)
        return true;
    struct fields fields = {.plan = plan, .probe = probe, .error = error};
    struct wants wants = {0};
    bool ok = start_probe_plan(&fields) && set_filter(&fields) &&
              gather_needs(&fields, &slice, &wants) && gather_extras(plan, &wants, probe, error) &&
              finish_probe_plan(&fields, &wants, &slice);
    VECTOR_FREE(&wants.list);
    return ok;
}

static bool gather_samples(struct plan *plan, const struct slice_probe *probe, struct wants *wants,
                           bool *has_any, struct error *error)
{
    struct slice slice;
    if (!slice_at(plan->slicer, probe, &slice, error))
        return false;
    for (size_t i = 0; i < slice.need_count; i++) {
        if (slice.needs[i].kind != NEED_KERNEL_MEMORY && slice.needs[i].kind != NEED_KERNEL_SYMBOL)
            continue;
        *has_any = true;
        if (!gather_need(plan, wants, &slice.needs[i], term_constant(plan->terms, 1), error))
            return false;
    }
    return true;
}

bool plan_samples(struct plan *plan, struct error *error)
{
    struct sample_schedule *schedule = ARENA_NEW(&plan->arena, struct sample_schedule);
    struct probe *probe = ARENA_NEW(&plan->arena, struct probe);
    uint64_t *periods =
        arena_array(&plan->arena, plan->selection->own_probes.count + 1, sizeof *periods);
    if (!schedule || !probe || !periods)
        return error_no_memory(error);
    schedule->periods = periods;
    *probe = sample_probe(schedule);
    struct wants wants = {0};
    bool ok = true;
    VECTOR_EACH(own, &plan->selection->own_probes) {
        bool has_any = false;
        ok = ok && gather_samples(plan, &own->names, &wants, &has_any, error);
        if (has_any && own->period > 0)
            periods[schedule->count++] = own->period;
    }
    struct fields fields = {.plan = plan, .probe = probe, .error = error};
    if (ok && wants.list.count > 0)
        ok = start_probe_plan(&fields) && finish_probe_plan(&fields, &wants, &(struct slice){0});
    VECTOR_FREE(&wants.list);
    return ok;
}
