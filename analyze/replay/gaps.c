#include "analyze/replay/gaps.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyze/binding.h"
#include "base/glob.h"
#include "base/hash.h"
#include "base/probe_names.h"
#include "format/moment.h"

enum {
    MOST_DAMAGE_LINES = 20
};

static const char *const causes[] = {
    [LOSS_RING_FULL] = "the ring was full (dtrec -b makes it larger)",
    [LOSS_SKIPPED] = "the kernel skipped probes that fired inside another",
    [LOSS_THROTTLED] = "the kernel throttled sampling (sample less often)",
    [LOSS_DAMAGED] = "that part of the capture was damaged",
};

bool gaps_add_loss(struct gaps *gaps, const struct capture_loss *loss)
{
    gaps->is_unsorted = true;
    return VECTOR_PUSH(&gaps->ahead, *loss);
}

static bool depends_on(const struct d_program *program, const struct capture_probe *probe)
{
    for (enum derivation kind = DERIVATION_NONE + 1; kind < DERIVATION_COUNT; kind++)
        if (derivation_is_fed_by(kind, program, probe))
            return true;
    return engine_wants(program, probe);
}

static uint64_t name_key(const struct capture_probe *probe)
{
    return hash_bytes(probe->name, strlen(probe->name), 0);
}

/* A provider with a fixed name that does not end in a pid is the kernel's, or the analyzer's. */
static bool may_want_processes(const struct d_program *program)
{
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        for (uint32_t at = 0; at < clause->description_count; at++) {
            const struct d_description *description = &clause->descriptions[at];
            bool is_built_in = false;
            for (size_t n = 0; n < CATALOG_BUILTIN_COUNT && glob_is_literal(description->name); n++)
                is_built_in |= catalog_matches(description, &catalog_builtin_probes[n]);
            const char *provider = description->provider;
            if (!is_built_in &&
                (!*provider || !glob_is_literal(provider) || probe_is_in_process(provider)))
                return true;
        }
    }
    return false;
}

static bool judge_new_probes(struct gaps *gaps, const struct catalog *catalog,
                             const struct d_program *program)
{
    if (gaps->wanted_before.count == 0) {
        gaps->may_want_processes = may_want_processes(program);
        if (!VECTOR_PUSH(&gaps->wanted_before, 0))
            return false;
    }
    for (uint32_t i = (uint32_t)gaps->wanted_before.count - 1; i < catalog_probe_count(catalog);
         i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        bool is_wanted = depends_on(program, probe) || map_find(&catalog->derivations.sources, i);
        uint32_t count = gaps->wanted_before.items[i] + is_wanted;
        if (!VECTOR_PUSH(&gaps->wanted_before, count) ||
            (is_wanted && probe_is_in_process(probe->provider) &&
             !map_insert(&gaps->wanted_names, name_key(probe))))
            return false;
    }
    return true;
}

static bool can_touch(const struct gaps *gaps, const struct catalog *catalog,
                      const struct capture_loss *loss)
{
    const uint32_t *before = gaps->wanted_before.items;
    if (loss->flags & LOSS_UNATTACHED)
        return gaps->may_want_processes;
    if (!capture_loss_names_probes(loss, gaps->wanted_before.count - 1) ||
        before[loss->first_probe + loss->probe_count] > before[loss->first_probe])
        return true;
    if (!(loss->flags & LOSS_IN_ANY_PROCESS))
        return false;
    return loss->probe_count > 1 ||
           map_find(&gaps->wanted_names, name_key(catalog_probe(catalog, loss->first_probe)));
}

bool gaps_add_losses(struct gaps *gaps, const struct capture_round *round,
                     const struct catalog *catalog, const struct d_program *program)
{
    if (round->loss_count > 0 && !judge_new_probes(gaps, catalog, program))
        return false;
    for (size_t i = 0; i < round->loss_count; i++)
        if (can_touch(gaps, catalog, &round->losses[i]) && !gaps_add_loss(gaps, &round->losses[i]))
            return false;
    return true;
}

bool gaps_add_damage(struct gaps *gaps, const struct capture_damage *damage, bool in_window)
{
    if (in_window && gaps->damage_count++ < MOST_DAMAGE_LINES)
        note(gaps->notes, "%s", damage->text);
    gaps->any |= in_window;
    struct capture_loss loss = {
        .cpu = CAPTURE_ANY_CPU, .from = damage->from, .until = damage->until};
    return damage->kind == DAMAGE_HARMLESS || gaps_add_loss(gaps, &loss);
}

static int latest_first(const void *left, const void *right)
{
    const struct capture_loss *a = left, *b = right;
    return COMPARE(b->from, a->from);
}

uint64_t gaps_next_time(struct gaps *gaps)
{
    if (gaps->is_unsorted)
        VECTOR_SORT(&gaps->ahead, latest_first);
    gaps->is_unsorted = false;
    return gaps->ahead.count ? gaps->ahead.items[gaps->ahead.count - 1].from : UINT64_MAX;
}

struct capture_loss gaps_take(struct gaps *gaps)
{
    return gaps->ahead.items[--gaps->ahead.count];
}

static void note_copied_gap(struct gaps *gaps, const struct capture_loss *loss)
{
    gaps->any = true;
    if (gaps->damage_count++ < MOST_DAMAGE_LINES)
        note(gaps->notes, "there is a gap from %s to %s, which none of the copied files covered",
             moment_offset_text(loss->from, gaps->start_time).text,
             moment_offset_text(loss->until, gaps->start_time).text);
}

bool gaps_count(struct gaps *gaps, const struct capture_loss *loss)
{
    if (loss->flags & LOSS_IS_GAP) {
        note_copied_gap(gaps, loss);
        return true;
    }
    uint64_t uncounted = loss->flags & (LOSS_UNATTACHED | LOSS_SHED);
    if (loss->count == 0 && loss->cause != LOSS_DAMAGED && !uncounted)
        return true;
    struct map_entry *entry =
        map_insert(&gaps->total_index, uncounted << 60 | (uint64_t)loss->cause << 32 | loss->cpu);
    if (!entry)
        return false;
    if (entry->number == 0) {
        if (!VECTOR_PUSH(&gaps->totals, *loss))
            return false;
        entry->number = gaps->totals.count;
        return true;
    }
    struct capture_loss *total = &gaps->totals.items[entry->number - 1];
    total->count += MIN_OF(loss->count, UINT64_MAX - total->count);
    total->from = MIN_OF(total->from, loss->from);
    total->until = MAX_OF(total->until, loss->until);
    return true;
}

static int by_cpu(const void *left, const void *right)
{
    const struct capture_loss *a = left, *b = right;
    return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(a->cause, b->cause);
}

static void report_loss(const struct gaps *gaps, const struct capture_loss *loss)
{
    if (loss->flags & LOSS_UNATTACHED) {
        note(gaps->notes, "the recorder never got to the probes of some new processes, so their "
                          "events are missing");
        return;
    }
    if (loss->flags & LOSS_SHED) {
        note(gaps->notes,
             "to keep within --overhead, probes that this needs were off for all or part of the "
             "time from %s to %s; dttool info says which and when",
             moment_offset_text(loss->from, gaps->start_time).text,
             moment_offset_text(loss->until, gaps->start_time).text);
        return;
    }
    char cpu[32] = "some CPU";
    if (loss->cpu != CAPTURE_ANY_CPU)
        snprintf(cpu, sizeof cpu, "CPU %" PRIu32, loss->cpu);
    char count[32] = "some";
    if (loss->count > 0)
        snprintf(count, sizeof count, "%" PRIu64, loss->count);
    note(gaps->notes, "%s event%s lost on %s between %s and %s: %s", count,
         loss->count == 1 ? "" : "s", cpu, moment_offset_text(loss->from, gaps->start_time).text,
         moment_offset_text(loss->until, gaps->start_time).text,
         (size_t)loss->cause < COUNT_OF(causes) && causes[loss->cause] ? causes[loss->cause]
                                                                       : "the cause is unknown");
}

void gaps_report(struct gaps *gaps)
{
    VECTOR_SORT(&gaps->totals, by_cpu);
    VECTOR_EACH(loss, &gaps->totals)
        report_loss(gaps, loss);
    gaps->any |= gaps->totals.count > 0;
    gaps->totals.count = 0;
    map_free(&gaps->total_index);
}

void gaps_finish(struct gaps *gaps)
{
    gaps_report(gaps);
    if (gaps->damage_count > MOST_DAMAGE_LINES)
        note(gaps->notes,
             "the capture has gaps or damage in %" PRIu64 " more places; dttool verify lists them",
             gaps->damage_count - MOST_DAMAGE_LINES);
}

void gaps_free(struct gaps *gaps)
{
    VECTOR_FREE(&gaps->wanted_before);
    map_free(&gaps->wanted_names);
    VECTOR_FREE(&gaps->ahead);
    VECTOR_FREE(&gaps->totals);
    map_free(&gaps->total_index);
}
