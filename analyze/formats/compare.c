#include "analyze/formats/compare.h"

#include "analyze/formats/measures.h"
#include "analyze/formats/values.h"
#include "base/units.h"
#include "format/probes.h"

/* A probe's name, without the rate of a sampling one. */
static void add_identity(const struct capture_probe *probe, struct buffer *out)
{
    out->size = 0;
    if (capture_probe_is(probe, PROBE_IS_TIMED))
        buffer_add_string(out, "profile");
    else
        value_probe(probe, out);
}

/* The probes of one capture that its program uses, by name. */
struct roster {
    struct interner names;
    VECTOR(const struct capture_probe *) probes;
};

static bool fill_roster(struct roster *roster, const struct compared *side)
{
    struct buffer name = {0};
    bool ok = true;

    for (uint32_t i = 0; ok && i < catalog_probe_count(side->catalog); i++) {
        const struct capture_probe *probe = catalog_probe(side->catalog, i);
        if (!catalog_program_matches(side->program, probe))
            continue;
        add_identity(probe, &name);
        uint32_t number = interner_add(&roster->names, name.data, name.size);
        ok = !name.failed && number != INTERNER_NONE &&
             (number < roster->probes.count || VECTOR_PUSH(&roster->probes, probe));
    }
    buffer_free(&name);
    return ok;
}

static const struct capture_probe *counterpart_of(const struct roster *roster, size_t index,
                                                  const struct roster *other)
{
    const struct interned *name = &roster->names.entries.items[index];
    uint32_t number = interner_find(&other->names, name->bytes, name->size);

    return number < other->probes.count ? other->probes.items[number] : NULL;
}

static bool note_missing(const struct roster *roster, const struct roster *other, const char *name,
                         const struct notes *notes)
{
    const struct capture_probe *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < roster->probes.count; i++)
        if (!counterpart_of(roster, i, other) && count++ == 0)
            first = roster->probes.items[i];
    if (first)
        note(notes, "the probes differ: only %s has %zu of them, such as " PROBE_NAME_FORMAT, name,
             count, PROBE_NAME(first));
    return first != NULL;
}

static bool note_filters(const struct roster *before, const struct roster *after,
                         const struct notes *notes)
{
    for (size_t i = 0; i < before->probes.count; i++) {
        const struct capture_probe *a = before->probes.items[i],
                                   *b = counterpart_of(before, i, after);
        if (!b || strcmp(a->filter, b->filter) == 0)
            continue;
        note(notes,
             "the filters differ, so the same events may not have been kept: " PROBE_NAME_FORMAT
             " had /%.200s/ before and /%.200s/ after",
             PROBE_NAME(a), a->filter[0] ? a->filter : "1", b->filter[0] ? b->filter : "1");
        return true;
    }
    return false;
}

static bool note_scopes(const char *before, const char *after, const struct notes *notes)
{
    if (strcmp(before, after) == 0)
        return false;
    note(notes, "the scopes differ: %.200s before and %.200s after",
         before[0] ? before : "the whole system", after[0] ? after : "the whole system");
    return true;
}

static bool note_differences(const struct compared *before, const struct compared *after,
                             const struct notes *notes, bool *is_unlike)
{
    struct roster rosters[2] = {0};
    bool ok = fill_roster(&rosters[0], before) && fill_roster(&rosters[1], after);

    if (ok) {
        *is_unlike = note_scopes(before->catalog->info->scope, after->catalog->info->scope, notes);
        *is_unlike |= note_filters(&rosters[0], &rosters[1], notes);
        *is_unlike |= note_missing(&rosters[0], &rosters[1], before->name, notes);
        *is_unlike |= note_missing(&rosters[1], &rosters[0], after->name, notes);
    }
    for (size_t i = 0; i < COUNT_OF(rosters); i++) {
        interner_free(&rosters[i].names);
        VECTOR_FREE(&rosters[i].probes);
    }
    return ok;
}

static void scale_table(struct result_table *table, const struct compared *before,
                        const struct compared *after, const struct notes *notes)
{
    const struct result_table *counterpart = results_counterpart(after->results, table);
    uint64_t from = before->results->duration, to = after->results->duration;
    double old_rate = measure_sample_rate(before->program, before->catalog, table->definition);
    double new_rate = measure_sample_rate(after->program, after->catalog, counterpart->definition);
    struct buffer rates = {0};

    if (from > 0 && to > 0)
        table->scale = (double)to / (double)from;
    if (old_rate > 0 && new_rate > 0 && old_rate != new_rate) {
        table->scale *= new_rate / old_rate;
        buffer_printf(&rates, " and from %.5g to %.5g Hz", old_rate, new_rate);
    }
    if (table->scale != 1)
        note(notes, "@%s of %s is multiplied by %.4g, to go from %s to %s%s (see --no-scale)",
             table->definition->name, before->name, table->scale, units_duration_text(from).text,
             units_duration_text(to).text, buffer_text(&rates));
    buffer_free(&rates);
}

static uint32_t count_shared(const struct compared *side, const struct compared *other,
                             const struct notes *notes)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < side->results->table_count; i++) {
        const struct result_table *table = &side->results->tables[i];
        if (results_counterpart(other->results, table))
            count++;
        else
            note(notes, "@%s of %s is left out: the program of %s has none like it",
                 table->definition->name, side->name, other->name);
    }
    return count;
}

bool compare_prepare(const struct compared *before, const struct compared *after, bool scales,
                     const struct notes *notes, bool *is_unlike, struct error *error)
{
    if (count_shared(before, after, notes) + count_shared(after, before, notes) == 0) {
        error_begin(error, 0, "the programs of the two captures have no aggregation in common");
        return error_hint(error, "give one program for both, with -n or -s");
    }
    if (!note_differences(before, after, notes, is_unlike))
        return error_no_memory(error);
    for (uint32_t i = 0; scales && i < before->results->table_count; i++) {
        struct result_table *table = &before->results->tables[i];
        if (result_adds_up(table->definition->function) &&
            results_counterpart(after->results, table))
            scale_table(table, before, after, notes);
    }
    return true;
}
