/*
 * Fires the events of many recordings in one engine, in the order of their wall clocks. Each
 * recording is a strand that holds one round, and a heap has the strand with the next event on top.
 * Ticks and the replay's window are on the earliest recording's clock; each strand also keeps the
 * window as it falls on its own.
 */
#include "analyze/engine/origins.h"
#include "analyze/fleet/play.h"
#include "analyze/replay/state.h"
#include "base/heap.h"
#include "format/lacks.h"

struct strand {
    const struct fleet_member *member;
    struct replay *replay;
    struct notes notes; /* the replay's, after the member's name */
    struct honesty honesty;
    struct gaps gaps;
    struct narrowing narrowing;
    struct engine_origin *origin;
    struct deriver *deriver; /* NULL if nothing is derived */
    struct capture_need *needs;
    struct capture_selection selection;
    uint64_t from, to; /* on its own clock */

    const struct feed_round *fed;
    const struct capture_event *event; /* the next; NULL after the last */
    uint64_t due;                      /* its time on the common clock */
};

struct kway_merge {
    const struct partial *partial;
    struct replay *replay;
    struct strand *strands, **heap;
    size_t count, live_count;
};

static void write_named(void *context, const char *text)
{
    const struct strand *strand = context;
    note(&strand->replay->notes, "%s: %s", strand->member->name, text);
}

static bool place_window(struct strand *strand, struct error *error)
{
    const struct replay_setup *setup = &strand->replay->setup;
    const struct catalog *catalog = strand->member->catalog;
    const struct capture_status *span = capture_reader_status(catalog->reader);
    int64_t offset = catalog->info->wall_offset;
    strand->gaps.start_time = span->start_time;
    strand->to = TIME_NEVER;
    if ((setup->from.kind != MOMENT_UNSET &&
         !moment_resolve(&setup->from, catalog->info, span, offset, &strand->from, error)) ||
        (setup->to.kind != MOMENT_UNSET &&
         !moment_resolve(&setup->to, catalog->info, span, offset, &strand->to, error)))
        return false;
    return setup->from.kind == MOMENT_UNSET || strand->from < strand->to || strand->to == 0 ||
           error_set(error, "--from must come before --to");
}

static bool check_honesty(struct strand *strand, struct error *error)
{
    struct honesty *honesty = &strand->honesty;
    *honesty = (struct honesty){.program = strand->replay->setup.program,
                                .catalog = strand->member->catalog,
                                .notes = &strand->notes,
                                .from = strand->from};
    if (!honesty_check_descriptions(honesty, error) || !honesty_check_facts(honesty, error) ||
        !honesty_check_redaction(honesty, error))
        return false;
    honesty_note_for_share(honesty);
    honesty->is_incomplete |= derivations_note(
        &honesty->catalog->derivations, strand->replay->setup.tuning.explains, &strand->notes);
    if (capture_lacks(honesty->catalog->info, LACKS_WALL_CLOCK)) {
        note(&strand->notes, "perf did not record the wall clock, so its place in time is a guess");
        honesty->is_incomplete = true;
    }
    return honesty_note_undercounts(honesty, true, error);
}

/* Samples are left out: BEGIN, END and ticks belong to no one host's kernel. */
static bool select_events(struct strand *strand, struct error *error)
{
    const struct catalog *catalog = strand->member->catalog;
    uint32_t count = catalog_probe_count(catalog);
    if (!(strand->needs = calloc(count + 1, sizeof *strand->needs)))
        return error_no_memory(error);
    engine_visit(strand->replay->engine, strand->origin);
    for (uint32_t i = 0; i < count; i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        if (!engine_is_sample_probe(probe) &&
            !engine_bind(strand->replay->engine, probe, &strand->needs[i], error))
            return false;
    }
    if (derivations_exist(&catalog->derivations) &&
        !(strand->deriver =
              deriver_open(&catalog->derivations, strand->replay->engine, strand->needs, error)))
        return false;
    strand->selection = (struct capture_selection){strand->needs, count};
    feed_stay_in_line(strand->member->feed);
    feed_select(strand->member->feed, &strand->selection);
    return narrowing_open(&strand->narrowing, &strand->replay->setup.narrowing, catalog->reader,
                          strand->needs, error);
}

static bool open_strand(const struct kway_merge *merge, struct strand *strand, struct error *error)
{
    const struct capture_info *info = strand->member->catalog->info;
    uint64_t shift = (uint64_t)info->wall_offset - (uint64_t)merge->partial->earliest.wall_offset;
    strand->notes = (struct notes){write_named, strand};
    strand->gaps.notes = &strand->notes;
    return place_window(strand, error) && check_honesty(strand, error) &&
           (strand->origin = engine_add_origin(merge->replay->engine, info, shift, error)) &&
           select_events(strand, error);
}

static bool next_round(struct strand *strand, struct error *error)
{
    const struct feed_round *fed = strand->fed = feed_next(strand->member->feed, error);
    if (!fed)
        return false;
    VECTOR_EACH(damage, &fed->damage) {
        bool is_outside = damage->kind != DAMAGE_CUT_SHORT &&
                          (damage->until < strand->from || damage->from > strand->to);
        if (!gaps_add_damage(&strand->gaps, damage, !is_outside))
            return error_no_memory(error);
    }
    if (fed->round && !gaps_add_losses(&strand->gaps, fed->round, strand->member->catalog,
                                       strand->replay->setup.program))
        return error_no_memory(error);
    strand->replay->tick_allowance += TICKS_PER_ROUND;
    return engine_enter_round(strand->replay->engine, fed->round, error) &&
           (!fed->round || feed_load(strand->member->feed, error));
}

static bool pass_gaps(struct strand *strand, uint64_t time, struct error *error)
{
    while (gaps_next_time(&strand->gaps) <= MIN_OF(time, strand->to - (strand->to > 0))) {
        struct capture_loss loss = gaps_take(&strand->gaps);
        engine_note_loss(strand->replay->engine, &loss);
        if (loss.until >= strand->from && !gaps_count(&strand->gaps, &loss))
            return error_no_memory(error);
    }
    return true;
}

/* The engine must be visiting the strand. */
static bool advance(const struct kway_merge *merge, struct strand *strand, struct error *error)
{
    strand->event = strand->fed ? capture_merge_next(strand->fed->events) : NULL;
    while (!strand->event && !(strand->fed && strand->fed->round->watermark >= strand->to)) {
        if (!next_round(strand, error))
            return false;
        if (!strand->fed->round)
            break;
        strand->event = capture_merge_next(strand->fed->events);
    }
    if (strand->event && strand->event->time >= strand->to)
        strand->event = NULL;
    if (!strand->event) {
        const struct capture_status *span =
            capture_reader_status(feed_reader(strand->member->feed));
        engine_fire_unfinished(strand->replay->engine, MIN_OF(span->end_time, strand->to));
        return pass_gaps(strand, TIME_NEVER, error);
    }
    strand->due =
        partial_common_time(merge->partial, strand->fed->round->wall_offset, strand->event->time);
    return pass_gaps(strand, strand->event->time, error);
}

static bool comes_first(struct strand *const *one, struct strand *const *other)
{
    return (*one)->due != (*other)->due ? (*one)->due < (*other)->due : *one < *other;
}

HEAP_DEFINE(strands, struct strand *, comes_first)

/* The replay's window is the least that holds every strand's. */
static void widen_window(const struct kway_merge *merge, const struct strand *strand)
{
    struct replay *replay = merge->replay;
    int64_t offset = strand->member->catalog->info->wall_offset;
    if (replay->from.is_ahead)
        replay->from.time =
            MIN_OF(replay->from.time, partial_common_time(merge->partial, offset, strand->from));
    if (replay->to.is_ahead && strand->to > 0)
        replay->to.time =
            MAX_OF(replay->to.time, partial_common_time(merge->partial, offset, strand->to));
}

static bool open_strands(struct kway_merge *merge, const struct fleet_input *input,
                         struct error *error)
{
    struct replay *replay = merge->replay;
    replay->tick_allowance = TICKS_AT_FIRST;
    if (replay->setup.from.kind != MOMENT_UNSET)
        replay->from = (struct edge){&replay->setup.from, TIME_NEVER, true};
    replay->to = (struct edge){&replay->setup.to, 0, replay->setup.to.kind != MOMENT_UNSET};
    for (size_t i = 0; i < input->member_count; i++) {
        struct strand *strand = &merge->strands[merge->count++];
        *strand = (struct strand){.member = &input->members[i], .replay = replay};
        if (!open_strand(merge, strand, error) || !advance(merge, strand, error))
            return error_wrap(error, "%s", strand->member->name);
        widen_window(merge, strand);
        if (strand->event)
            merge->heap[merge->live_count++] = strand;
    }
    strands_build(merge->heap, merge->live_count);
    return true;
}

static bool run_until(struct replay *replay, uint64_t time, struct error *error)
{
    engine_visit(replay->engine, NULL);
    engine_mute(replay->engine, replay->from.is_ahead);
    return timeline_allow_ticks(replay, time, error) && timeline_run_until(replay, time, error);
}

static bool fire_next(struct kway_merge *merge, struct error *error)
{
    struct replay *replay = merge->replay;
    struct strand *strand = merge->heap[0];
    if ((strand->due >= replay->ticks.next || replay->from.is_ahead) &&
        !run_until(replay, strand->due, error))
        return false;
    if (replay->is_over || replay_is_interrupted(replay))
        return true;
    replay->now = MAX_OF(replay->now, strand->due);
    engine_visit(replay->engine, strand->origin);
    engine_mute(replay->engine, strand->event->time < strand->from);
    const struct capture_segment *segment = strand->fed->round->segment;
    bool is_wanted = narrowing_takes(&strand->narrowing, segment, strand->event);
    replay->is_over = !replay_fire(replay->engine, strand->deriver, segment, strand->event,
                                   is_wanted ? DERIVER_FIRES : DERIVER_WATCHES);
    if (!replay->is_over && !advance(merge, strand, error))
        return error_wrap(error, "%s", strand->member->name);
    if (strand->event)
        strands_sift_down(merge->heap, merge->live_count, 0);
    else
        strands_pop(merge->heap, &merge->live_count);
    return true;
}

static bool run(struct kway_merge *merge, struct error *error)
{
    struct replay *replay = merge->replay;
    engine_visit(replay->engine, NULL);
    timeline_begin(replay);
    while (merge->live_count > 0 && !replay->is_over)
        if (!fire_next(merge, error))
            return false;
    if (!replay->is_over && !run_until(replay, replay->span.end_time, error))
        return false;
    if (!replay->is_over)
        replay->now = MAX_OF(replay->now, replay->span.end_time);
    return true;
}

bool fleet_interleave(const struct fleet_input *input, struct replay *replay, struct error *error)
{
    struct kway_merge merge = {.partial = input->partial,
                               .replay = replay,
                               .strands = calloc(input->member_count, sizeof(struct strand)),
                               .heap = calloc(input->member_count, sizeof(void *))};
    bool ok = merge.strands && merge.heap ? open_strands(&merge, input, error) && run(&merge, error)
                                          : error_no_memory(error);
    engine_visit(replay->engine, NULL);
    for (struct strand *strand = merge.strands; strand < merge.strands + merge.count; strand++) {
        gaps_finish(&strand->gaps);
        replay->honesty.is_incomplete |= strand->honesty.is_incomplete || strand->gaps.any;
        feed_stop(strand->member->feed);
        gaps_free(&strand->gaps);
        ok = ok && narrowing_finish(&strand->narrowing, &strand->notes, error);
        narrowing_free(&strand->narrowing);
        deriver_close(strand->deriver);
        free(strand->needs);
    }
    free(merge.strands);
    free(merge.heap);
    return ok;
}
