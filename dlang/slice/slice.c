#include "base/glob.h"
#include "base/probe_names.h"
#include "base/units.h"
#include "dlang/slice/slicer.h"

struct slicer *slicer_open(const struct d_program *program, struct error *error)
{
    struct slicer *s = calloc(1, sizeof *s);
    bool ok = s != NULL;
    for (int storage = 0; ok && storage < D_STORAGE_COUNT; storage++) {
        uint32_t count = program->variable_counts[storage];
        s->tracked[storage] = calloc(count + 1, sizeof(struct tracked));
        ok = s->tracked[storage] != NULL;
        for (uint32_t i = 0; ok && i < count; i++)
            s->tracked[storage][i].variable = program->variables[storage][i];
    }
    if (!ok) {
        slicer_close(s);
        error_begin_no_memory(error);
        return NULL;
    }
    s->program = program;
    variables_survey(s);
    nulls_survey(s);
    return s;
}

void slicer_close(struct slicer *s)
{
    if (!s)
        return;
    for (int storage = 0; storage < D_STORAGE_COUNT; storage++)
        free(s->tracked[storage]);
    VECTOR_FREE(&s->predicates);
    VECTOR_FREE(&s->needs);
    VECTOR_FREE(&s->stores);
    VECTOR_FREE(&s->assigned);
    VECTOR_FREE(&s->filled);
    map_free(&s->never_null);
    terms_free(&s->terms);
    free(s);
}

void slicer_limit_faults(struct slicer *s, const bool *has_faulted)
{
    s->has_faulted = has_faulted;
}

struct terms *slicer_terms(struct slicer *s)
{
    return &s->terms;
}

uint32_t slicer_mark_number(const struct slicer *s, const struct d_variable *variable)
{
    return slicer_tracked(s, variable)->mark;
}

const struct slice_probe slice_unfinished_probe = {3899, "census", "", "", .name = "unfinished"};

bool slice_has_unfinished(const struct d_program *program)
{
    for (uint32_t i = 0; i < program->clause_count; i++)
        if (slice_clause_matches(&program->clauses[i], &slice_unfinished_probe))
            return true;
    return false;
}

bool slice_description_matches(const struct d_description *description,
                               const struct slice_probe *probe)
{
    if (description->id != 0)
        return description->id == probe->id;
    /* Only its name finds it, so that wildcards match what they did before it existed. */
    if (probe->id == slice_unfinished_probe.id && strcmp(probe->provider, "census") == 0 &&
        strcmp(description->name, probe->name) != 0)
        return false;
    return glob_matches(description->function, probe->function) &&
           glob_matches(description->name, probe->name) &&
           glob_matches(description->provider, probe->provider) &&
           probe_module_matches(description->module, probe->provider, probe->module);
}

bool slice_clause_matches(const struct d_clause *clause, const struct slice_probe *probe)
{
    for (uint32_t i = 0; i < clause->description_count; i++) {
        const struct d_description *description = &clause->descriptions[i];
        if (!glob_starts_otherwise(description->name, probe->name) &&
            !glob_starts_otherwise(description->function, probe->function) &&
            !glob_starts_otherwise(description->provider, probe->provider) &&
            slice_description_matches(description, probe))
            return true;
    }
    return false;
}

uint64_t slice_tick_period(const struct d_description *description)
{
    static const char prefix[] = "tick-";
    const struct slice_probe tick = {SLICE_ANY_PROBE, "profile", "", "", .name = description->name};
    uint64_t period;
    bool is_tick = strncmp(tick.name, prefix, strlen(prefix)) == 0 &&
                   units_parse_period(tick.name + strlen(prefix), &period) &&
                   slice_description_matches(description, &tick);
    return is_tick ? period : 0;
}

bool slice_clause_set(const struct d_program *program, const struct slice_probe *probe,
                      uint64_t *set)
{
    *set = 0;
    if (program->clause_count > 64)
        return false;
    for (uint32_t i = 0; i < program->clause_count; i++)
        *set |= (uint64_t)slice_clause_matches(&program->clauses[i], probe) << i;
    return true;
}

void slicer_start_probe(struct slicer *s, const struct slice_probe *probe)
{
    VECTOR_EACH(tracked, &s->assigned)
        (*tracked)->value = NULL;
    s->predicates.count = s->needs.count = s->stores.count = 0;
    s->assigned.count = s->filled.count = 0;
    s->has_written = false;
    s->probe = probe;
}

/* `seen` is what the clauses learn of the probe. */
static bool follow_matches(struct slicer *s, const struct slice_probe *probe,
                           const struct slice_probe *seen, struct slice *slice, struct error *error)
{
    slicer_start_probe(s, seen);
    for (uint32_t i = 0; i < s->program->clause_count; i++) {
        if (slice_clause_matches(&s->program->clauses[i], probe))
            follow_clause(s, &s->program->clauses[i]);
    }
    s->probe = NULL;
    *slice = (struct slice){.clause_count = (uint32_t)s->predicates.count,
                            .needs = s->needs.items,
                            .need_count = s->needs.count,
                            .stores = s->stores.items,
                            .store_count = s->stores.count};
    return !s->terms.failed || error_no_memory(error);
}

bool slice_at(struct slicer *s, const struct slice_probe *probe, struct slice *slice,
              struct error *error)
{
    return follow_matches(s, probe, probe, slice, error);
}

bool slice_at_any_like(struct slicer *s, const struct slice_probe *probe, struct slice *slice,
                       struct error *error)
{
    struct slice_probe any = *probe;
    any.id = SLICE_ANY_PROBE;
    return follow_matches(s, probe, &any, slice, error);
}
