/* From the program's descriptions to probes. */
#include "base/glob.h"
#include "dlang/hints.h"
#include "record/language.h"
#include "record/plan/state.h"

/* The analyzer makes these, so nothing is attached for them. */
static const struct slice_probe fixed_probes[] = {
    {1, "dtrace", "", "", "BEGIN", "", ""},
    {2, "dtrace", "", "", "END", "", ""},
    {3, "dtrace", "", "", "ERROR", "", ""},
};

static bool add_own(struct plan *plan, const struct slice_probe *probe, uint64_t period)
{
    VECTOR_EACH(known, &plan->own_probes) {
        if (strcmp(known->names.name, probe->name) == 0)
            return true;
    }
    return VECTOR_PUSH(&plan->own_probes, ((struct selected_own){*probe, period}));
}

static bool match_own(struct plan *plan, const struct d_description *description, bool *matches)
{
    const struct slice_probe tick = {SLICE_ANY_PROBE, "profile", "", "", description->name, "", ""};
    uint64_t period = slice_tick_period(description);
    if (period > 0) {
        *matches = true;
        return add_own(plan, &tick, period);
    }
    for (size_t i = 0; i < COUNT_OF(fixed_probes); i++) {
        if (!slice_description_matches(description, &fixed_probes[i]))
            continue;
        *matches = true;
        if (!add_own(plan, &fixed_probes[i], 0))
            return false;
    }
    return true;
}

static bool refuse_unmatched(struct plan *plan, const struct d_description *description,
                             struct error *error)
{
    d_error_begin(error, description->where, d_program_tag(plan->program, "D_PDESC_ZERO"),
                  "probe description %s does not match any probes", description->text);
    const struct d_catalog catalog = registry_as_catalog(plan->registry);
    d_hint_unmatched(description, &catalog, error);
    return false;
}

static bool match_description(struct plan *plan, const struct d_description *description,
                              struct probe_list *probes, struct error *error)
{
    bool is_own = false;
    if (!match_own(plan, description, &is_own))
        return error_no_memory(error);
    if (is_own &&
        (description->id != 0 || (*description->name && glob_is_literal(description->name))))
        return true;
    size_t before = probes->count;
    if (!registry_match_description(plan->registry, description, probes, error))
        return false;
    if (is_own || probes->count > before)
        return true;
    if (!plan->program->options.values[D_OPTION_ZDEFS])
        return refuse_unmatched(plan, description, error);
    const struct slice_probe future = {.id = SLICE_ANY_PROBE,
                                       .provider = description->provider,
                                       .module = description->module,
                                       .function = description->function,
                                       .name = description->name};
    return VECTOR_PUSH(&plan->future_probes, future) || error_no_memory(error);
}

static int compare_ids(const void *a, const void *b)
{
    const struct probe *const *left = a, *const *right = b;
    return COMPARE((*left)->id, (*right)->id);
}

static void drop_repeats(struct probe_list *probes)
{
    VECTOR_SORT(probes, compare_ids);
    size_t kept = 0;
    for (size_t i = 0; i < probes->count; i++) {
        if (kept == 0 || probes->items[kept - 1] != probes->items[i])
            probes->items[kept++] = probes->items[i];
    }
    probes->count = kept;
}

bool plan_match(struct plan *plan, struct probe_list *probes, struct error *error)
{
    size_t distinct = 0;
    for (uint32_t i = 0; i < plan->program->clause_count; i++) {
        const struct d_clause *clause = &plan->program->clauses[i];
        for (uint32_t k = 0; k < clause->description_count; k++) {
            if (!match_description(plan, &clause->descriptions[k], probes, error))
                return false;
        }
        if (probes->count > 2 * distinct) {
            drop_repeats(probes);
            distinct = probes->count;
        }
    }
    drop_repeats(probes);
    return true;
}
