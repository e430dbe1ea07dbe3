#include "record/plan/selection.h"

#include "base/glob.h"
#include "dlang/hints.h"
#include "record/plan/language.h"

struct selector {
    struct selection *selection;
    const struct d_program *program;
    struct registry *registry;
};

/* The analyzer makes these, so nothing is attached for them. */
static const struct slice_probe fixed_probes[] = {
    {1, "dtrace", "", "", .name = "BEGIN"},
    {2, "dtrace", "", "", .name = "END"},
    {3, "dtrace", "", "", .name = "ERROR"},
};

static bool add_own(struct selection *selection, const struct slice_probe *probe, uint64_t period)
{
    VECTOR_EACH(known, &selection->own_probes) {
        if (strcmp(known->names.name, probe->name) == 0)
            return true;
    }
    return VECTOR_PUSH(&selection->own_probes, ((struct selected_own){*probe, period}));
}

static bool match_own(struct selection *selection, const struct d_description *description,
                      size_t *count)
{
    const struct slice_probe tick = {SLICE_ANY_PROBE, "profile", "", "", .name = description->name};
    uint64_t period = slice_tick_period(description);
    if (period > 0) {
        ++*count;
        return add_own(selection, &tick, period);
    }
    *count += slice_description_matches(description, &slice_unfinished_probe);
    for (size_t i = 0; i < COUNT_OF(fixed_probes); i++) {
        if (!slice_description_matches(description, &fixed_probes[i]))
            continue;
        ++*count;
        if (!add_own(selection, &fixed_probes[i], 0))
            return false;
    }
    return true;
}

/* `*count` starts at 0. */
static bool find_matches(const struct selector *selector, const struct d_description *description,
                         size_t *count, struct error *error)
{
    struct probe_list *probes = &selector->selection->probes;
    if (!match_own(selector->selection, description, count))
        return error_no_memory(error);
    if (*count > 0 &&
        (description->id != 0 || (*description->name && glob_is_literal(description->name))))
        return true;
    size_t before = probes->count;
    if (!registry_match_description(selector->registry, description, probes, error)) {
        d_error_add_excerpt(error, description->where);
        return false;
    }
    *count += probes->count - before;
    return true;
}

static bool take_unmatched(const struct selector *selector, const struct d_description *description,
                           struct error *error)
{
    const struct slice_probe future = {.id = SLICE_ANY_PROBE,
                                       .provider = description->provider,
                                       .module = description->module,
                                       .function = description->function,
                                       .name = description->name};
    if (selector->program->options.values[D_OPTION_ZDEFS])
        return VECTOR_PUSH(&selector->selection->future_probes, future) || error_no_memory(error);
    d_error_begin(error, description->where, d_program_tag(selector->program, "D_PDESC_ZERO"),
                  "probe description %s does not match any probes", description->text);
    const struct d_catalog catalog = registry_as_catalog(selector->registry);
    d_hint_unmatched(description, &catalog, error);
    return false;
}

static bool match_clause(const struct selector *selector, const struct d_clause *clause,
                         struct error *error)
{
    uint32_t source = MIN_OF(clause->source, selector->program->source_count);
    for (uint32_t i = 0; i < clause->description_count; i++) {
        size_t count = 0;
        if (!find_matches(selector, &clause->descriptions[i], &count, error) ||
            (count == 0 && !take_unmatched(selector, &clause->descriptions[i], error)))
            return false;
        selector->selection->match_counts[source] += count;
    }
    return true;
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

bool selection_open(struct selection *selection, const struct d_program *program,
                    struct registry *registry, struct error *error)
{
    const struct selector selector = {selection, program, registry};
    *selection = (struct selection){
        .match_counts = calloc(program->source_count + 1, sizeof *selection->match_counts)};
    if (!selection->match_counts)
        return error_no_memory(error);
    size_t distinct = 0;
    for (uint32_t i = 0; i < program->clause_count; i++) {
        if (!match_clause(&selector, &program->clauses[i], error))
            return false;
        if (selection->probes.count > 2 * distinct) {
            drop_repeats(&selection->probes);
            distinct = selection->probes.count;
        }
    }
    drop_repeats(&selection->probes);
    return true;
}

void selection_close(struct selection *selection)
{
    VECTOR_FREE(&selection->probes);
    VECTOR_FREE(&selection->own_probes);
    VECTOR_FREE(&selection->future_probes);
    free(selection->match_counts);
}
