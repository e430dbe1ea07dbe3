/*
 * Fires the events of many recordings in one engine, in the order of their wall clocks. Each
 * recording holds one round at a time, and a heap has the one with the next event on top. Ticks and
 * the replay's window are on the earliest recording's clock; each recording also keeps the window
 * as it falls on its own.
 */
#include "analyze/engine/origins.h"
#include "analyze/fleet/play.h"
#include "analyze/replay/state.h"
#include "base/heap.h"
#include "format/lacks.h"

struct recording {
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
    struct recording *recordings, **heap;
    size_t count, live_count;
};

static void write_named(void *context, const char *text)
{
    const struct recording *recording = context;
    note(&recording->replay->notes, "%s: %s", recording->member->name, text);
}

static bool place_window(struct recording *recording, struct error *error)
{
    const struct replay_setup *setup = &recording->replay->setup;
    const struct catalog *catalog = recording->member->catalog;
    const struct capture_status *span = capture_reader_status(catalog->reader);
    int64_t offset = catalog->info->wall_offset;
    recording->gaps.start_time = span->start_time;
    recording->to = TIME_NEVER;
    if ((setup->from.kind != MOMENT_UNSET &&
         !moment_resolve(&setup->from, catalog->info, span, offset, &recording->from, error)) ||
        (setup->to.kind != MOMENT_UNSET &&
         !moment_resolve(&setup->to, catalog->info, span, offset, &recording->to, error)))
        return false;
    return setup->from.kind == MOMENT_UNSET || recording->from < recording->to ||
           recording->to == 0 || error_set(error, "--from must come before --to");
}

static bool check_honesty(struct recording *recording, struct error *error)
{
    struct honesty *honesty = &recording->honesty;
    *honesty = (struct honesty){.program = recording->replay->setup.program,
                                .catalog = recording->member->catalog,
                                .notes = &recording->notes,
                                .from = recording->from};
    if (!honesty_check_descriptions(honesty, error) || !honesty_check_facts(honesty, error) ||
        !honesty_check_redaction(honesty, error))
        return false;
    honesty_note_for_share(honesty);
    honesty->is_incomplete |=
        derivations_note(&honesty->catalog->derivations, recording->replay->setup.tuning.explains,
                         &recording->notes);
    if (capture_lacks(honesty->catalog->info, LACKS_WALL_CLOCK)) {
        note(&recording->notes,
             "perf did not record the wall clock, so its place in time is a guess");
        honesty->is_incomplete = true;
    }
    return honesty_note_undercounts(honesty, true, error);
}

/* Samples are left out: BEGIN, END and ticks belong to no one host's kernel. */
static bool select_events(struct recording *recording, struct error *error)
{
    const struct catalog *catalog = recording->member->catalog;
    uint32_t count = catalog_probe_count(catalog);
    if (!(recording->needs = calloc(count + 1, sizeof *recording->needs)))
        return error_no_memory(error);
    engine_visit(recording->replay->engine, recording->origin);
    for (uint32_t i = 0; i < count; i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        if (!engine_is_sample_probe(probe) &&
            !engine_bind(recording->replay->engine, probe, &recording->needs[i], error))
            return false;
    }
    if (derivations_exist(&catalog->derivations) &&
        !(recording->deriver = deriver_open(&catalog->derivations, recording->replay->engine,
                                            recording->needs, error)))
        return false;
    recording->selection = (struct capture_selection){recording->needs, count};
    feed_stay_in_line(recording->member->feed);
    feed_select(recording->member->feed, &recording->selection);
    return narrowing_open(&recording->narrowing, &recording->replay->setup.narrowing,
                          recording->replay->setup.program, catalog->reader, recording->needs,
                          error);
}

static bool open_recording(const struct kway_merge *merge, struct recording *recording,
                           struct error *error)
{
    const struct capture_info *info = recording->member->catalog->info;
    uint64_t shift = (uint64_t)info->wall_offset - (uint64_t)merge->partial->earliest.wall_offset;
    recording->notes = (struct notes){write_named, recording};
    recording->gaps.notes = &recording->notes;
    return place_window(recording, error) && check_honesty(recording, error) &&
           (recording->origin = engine_add_origin(merge->replay->engine, info, shift, error)) &&
           select_events(recording, error);
}

static bool next_round(struct recording *recording, struct error *error)
{
    const struct feed_round *fed = recording->fed = feed_next(recording->member->feed, error);
    if (!fed)
        return false;
    VECTOR_EACH(damage, &fed->damage) {
        bool is_outside = damage->kind != DAMAGE_CUT_SHORT &&
                          (damage->until < recording->from || damage->from > recording->to);
        if (!gaps_add_damage(&recording->gaps, damage, !is_outside))
            return error_no_memory(error);
    }
    if (fed->round && !gaps_add_losses(&recording->gaps, fed->round, recording->member->catalog,
                                       recording->replay->setup.program))
        return error_no_memory(error);
    recording->replay->tick_allowance += TICKS_PER_ROUND;
    return engine_enter_round(recording->replay->engine, fed->round, error) &&
           (!fed->round || feed_load(recording->member->feed, error));
}

static bool pass_gaps(struct recording *recording, uint64_t time, struct error *error)
{
    while (gaps_next_time(&recording->gaps) <= MIN_OF(time, recording->to - (recording->to > 0))) {
        struct capture_loss loss = gaps_take(&recording->gaps);
        engine_note_loss(recording->replay->engine, &loss);
        if (loss.until >= recording->from && !gaps_count(&recording->gaps, &loss))
            return error_no_memory(error);
    }
    return true;
}

/* The engine must be visiting the recording. */
static bool advance(const struct kway_merge *merge, struct recording *recording,
                    struct error *error)
{
    recording->event = recording->fed ? capture_merge_next(recording->fed->events) : NULL;
    while (!recording->event &&
           !(recording->fed && recording->fed->round->watermark >= recording->to)) {
        if (!next_round(recording, error))
            return false;
        recording->event =
            recording->fed->round ? capture_merge_next(recording->fed->events) : NULL;
        if (!recording->fed->round)
            break;
    }
    if (recording->event && recording->event->time >= recording->to)
        recording->event = NULL;
    if (!recording->event) {
        const struct capture_status *span =
            capture_reader_status(feed_reader(recording->member->feed));
        engine_fire_unfinished(recording->replay->engine, MIN_OF(span->end_time, recording->to));
        return pass_gaps(recording, TIME_NEVER, error);
    }
    recording->due = partial_common_time(merge->partial, recording->fed->round->wall_offset,
                                         recording->event->time);
    return pass_gaps(recording, recording->event->time, error);
}

static bool comes_first(struct recording *const *one, struct recording *const *other)
{
    return (*one)->due != (*other)->due ? (*one)->due < (*other)->due : *one < *other;
}

HEAP_DEFINE(recordings, struct recording *, comes_first)

/* The replay's window is the least that holds every recording's. */
static void widen_window(const struct kway_merge *merge, const struct recording *recording)
{
    struct replay *replay = merge->replay;
    int64_t offset = recording->member->catalog->info->wall_offset;
    if (replay->from.is_ahead)
        replay->from.time =
            MIN_OF(replay->from.time, partial_common_time(merge->partial, offset, recording->from));
    if (replay->to.is_ahead && recording->to > 0)
        replay->to.time =
            MAX_OF(replay->to.time, partial_common_time(merge->partial, offset, recording->to));
}

static bool open_recordings(struct kway_merge *merge, const struct fleet_input *input,
                            struct error *error)
{
    struct replay *replay = merge->replay;
    replay->tick_allowance = TICKS_AT_FIRST;
    if (replay->setup.from.kind != MOMENT_UNSET)
        replay->from = (struct edge){&replay->setup.from, TIME_NEVER, true};
    replay->to = (struct edge){&replay->setup.to, 0, replay->setup.to.kind != MOMENT_UNSET};
    for (size_t i = 0; i < input->member_count; i++) {
        struct recording *recording = &merge->recordings[merge->count++];
        *recording = (struct recording){.member = &input->members[i], .replay = replay};
        if (!open_recording(merge, recording, error) || !advance(merge, recording, error))
            return error_wrap(error, "%s", recording->member->name);
        widen_window(merge, recording);
        if (recording->event)
            merge->heap[merge->live_count++] = recording;
    }
    recordings_build(merge->heap, merge->live_count);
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
    struct recording *recording = merge->heap[0];
    if ((recording->due >= replay->ticks.next || replay->from.is_ahead) &&
        !run_until(replay, recording->due, error))
        return false;
    if (replay->is_over || replay_is_interrupted(replay))
        return true;
    replay->now = MAX_OF(replay->now, recording->due);
    engine_visit(replay->engine, recording->origin);
    engine_mute(replay->engine, recording->event->time < recording->from);
    const struct capture_segment *segment = recording->fed->round->segment;
    bool is_wanted = narrowing_takes(&recording->narrowing, segment, recording->event);
    replay->is_over = !replay_fire(replay->engine, recording->deriver, segment, recording->event,
                                   is_wanted ? DERIVER_FIRES : DERIVER_WATCHES);
    if (!replay->is_over && !advance(merge, recording, error))
        return error_wrap(error, "%s", recording->member->name);
    if (recording->event)
        recordings_sift_down(merge->heap, merge->live_count, 0);
    else
        recordings_pop(merge->heap, &merge->live_count);
    return true;
}

static bool play_carried(struct recording *recording, struct error *error)
{
    struct replay *replay = recording->replay;
    const struct carrier window = {replay, recording->member->catalog->reader,
                                   &recording->selection, &recording->narrowing,
                                   recording->deriver};
    const struct capture_status *span = capture_reader_status(window.reader);
    engine_visit(replay->engine, recording->origin);
    if (!carried_play(&window, recording->fed->round, error))
        return error_wrap(error, "%s", recording->member->name);
    /* A hung process may have no events but the carried ones. */
    if (!recording->event && span->carried_size > 0) {
        engine_mute(replay->engine, false);
        engine_fire_unfinished(replay->engine, MIN_OF(span->end_time, recording->to));
    }
    return true;
}

static bool run(struct kway_merge *merge, struct error *error)
{
    struct replay *replay = merge->replay;
    engine_visit(replay->engine, NULL);
    timeline_begin(replay);
    for (size_t i = 0; i < merge->count; i++)
        if (!play_carried(&merge->recordings[i], error))
            return false;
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
                               .recordings = calloc(input->member_count, sizeof(struct recording)),
                               .heap = calloc(input->member_count, sizeof(void *))};
    bool ok = merge.recordings && merge.heap
                  ? open_recordings(&merge, input, error) && run(&merge, error)
                  : error_no_memory(error);
    engine_visit(replay->engine, NULL);
    for (struct recording *recording = merge.recordings; recording < merge.recordings + merge.count;
         recording++) {
        gaps_finish(&recording->gaps);
        replay->honesty.is_incomplete |= recording->honesty.is_incomplete || recording->gaps.any;
        feed_stop(recording->member->feed);
        gaps_free(&recording->gaps);
        ok = ok && narrowing_finish(&recording->narrowing, &recording->notes, error);
        narrowing_free(&recording->narrowing);
        deriver_close(recording->deriver);
        free(recording->needs);
    }
    free(merge.recordings);
    free(merge.heap);
    return ok;
}
