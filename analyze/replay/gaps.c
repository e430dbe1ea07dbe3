#include "analyze/replay/gaps.h"

#include <inttypes.h>
#include <stdio.h>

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

bool gaps_count(struct gaps *gaps, const struct capture_loss *loss)
{
    if (loss->count == 0 && loss->cause != LOSS_DAMAGED)
        return true;
    struct map_entry *entry =
        map_insert(&gaps->total_index, (uint64_t)loss->cause << 32 | loss->cpu);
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
             "the capture is damaged in %" PRIu64 " more places; dttool verify lists them",
             gaps->damage_count - MOST_DAMAGE_LINES);
}

void gaps_free(struct gaps *gaps)
{
    VECTOR_FREE(&gaps->ahead);
    VECTOR_FREE(&gaps->totals);
    map_free(&gaps->total_index);
}
