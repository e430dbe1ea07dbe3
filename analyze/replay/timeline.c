/*
 * Puts a capture's events in order with everything else that has a time: ticks, the edges of the
 * window, and gaps. At equal times ticks come first, then the edges, then events. So a window
 * counts the events in [from, to) and the ticks in (from, to], and adjacent windows add up.
 *
 * The loop over events compares each time with one number, the next time at which anything else
 * is due.
 */
#include <inttypes.h>

#include "analyze/replay/state.h"

static bool place_edge(const struct replay *replay, struct edge *edge, int64_t wall_offset,
                       struct error *error)
{
    static const struct capture_info no_capture;
    const struct capture_info *info = replay->setup.catalog->info;
    return !edge->is_ahead || moment_resolve(edge->moment, info ? info : &no_capture, &replay->span,
                                             wall_offset, &edge->time, error);
}

bool timeline_place_edges(struct replay *replay, int64_t wall_offset, struct error *error)
{
    return (place_edge(replay, &replay->from, wall_offset, error) || error_wrap(error, "--from")) &&
           (place_edge(replay, &replay->to, wall_offset, error) || error_wrap(error, "--to"));
}

static uint64_t edge_time(const struct edge *edge)
{
    return edge->is_ahead ? edge->time : TIME_NEVER;
}

static uint64_t next_due(struct replay *replay)
{
    uint64_t edge = MIN_OF(edge_time(&replay->from), edge_time(&replay->to));
    uint64_t gap = gaps_next_time(&replay->gaps);
    return MIN_OF(MIN_OF(edge, gap), replay->ticks.next);
}

static bool pass_gap(struct replay *replay, struct error *error)
{
    struct capture_loss loss = gaps_take(&replay->gaps);
    engine_note_loss(replay->engine, &loss);
    replay->gap_end = MAX_OF(replay->gap_end, loss.until);
    bool is_before_window = replay->from.is_ahead && loss.until < replay->from.time;
    const struct replay_view *view = &replay->setup.view;
    if (view->visit && !is_before_window)
        view->lose(view->context, &loss);
    return is_before_window || gaps_count(&replay->gaps, &loss) || error_no_memory(error);
}

bool timeline_run_until(struct replay *replay, uint64_t time, struct error *error)
{
    while (!replay->is_over && !replay_is_interrupted(replay)) {
        uint64_t due = next_due(replay);
        if (due > time || due == TIME_NEVER)
            break;
        replay->now = MAX_OF(replay->now, due);
        if (due == replay->ticks.next) {
            replay->is_over = !ticks_fire(&replay->ticks, replay->engine);
        } else if (due == edge_time(&replay->from)) {
            replay->from.is_ahead = false;
            engine_mute(replay->engine, false);
        } else if (due == edge_time(&replay->to)) {
            replay->is_over = true;
        } else if (!pass_gap(replay, error)) {
            return false;
        }
    }
    return true;
}

bool timeline_allow_ticks(struct replay *replay, uint64_t until, struct error *error)
{
    uint64_t due = ticks_due(&replay->ticks, MIN_OF(until, edge_time(&replay->to)));
    if (due <= replay->tick_allowance) {
        replay->tick_allowance -= due;
        return true;
    }
    error_begin(error, 0,
                "ticks would fire %" PRIu64 " times in the %s after %s, where the capture "
                "has next to nothing",
                due, units_duration_text(until - replay->now).text,
                moment_offset_text(replay->now, replay->span.start_time).text);
    return error_hint(error, "use a slower tick, or stop earlier with --to");
}

static bool take_damage(struct replay *replay, const struct feed_round *fed, struct error *error)
{
    VECTOR_EACH(damage, &fed->damage) {
        bool is_outside = damage->kind != DAMAGE_CUT_SHORT &&
                          ((replay->from.is_ahead && damage->until < replay->from.time) ||
                           damage->from > edge_time(&replay->to));
        if (!gaps_add_damage(&replay->gaps, damage, !is_outside))
            return error_no_memory(error);
    }
    return true;
}

static bool enter_round(struct replay *replay, const struct capture_round *round,
                        struct error *error)
{
    if (replay->reads_events &&
        !gaps_add_losses(&replay->gaps, round, replay->setup.catalog, replay->setup.program))
        return error_no_memory(error);
    return timeline_place_edges(replay, round->wall_offset, error);
}

bool timeline_sift_event(struct replay *replay, struct narrowing *narrowing,
                         const struct capture_round *round, const struct capture_event *event,
                         bool *is_for_engine, struct error *error)
{
    const struct replay_view *view = &replay->setup.view;
    bool is_wanted = narrowing_takes(narrowing, round->segment, event);
    const struct replay_event seen = {event, &round->segment->threads[event->thread], round,
                                      MAX_OF(replay->from.time, replay->span.start_time),
                                      replay->gap_end};
    *is_for_engine = is_wanted && !view->visit;
    return !is_wanted || !view->visit || view->visit(view->context, &seen, error);
}

static bool play_events(struct replay *replay, const struct feed_round *fed, struct error *error)
{
    struct capture_merge *events = fed->events;
    const bool sifts =
        replay->narrowing.is_set || replay->narrowing.shortest_wait > 0 || replay->setup.view.visit;
    uint64_t due = next_due(replay);
    const struct capture_event *event =
        replay->peeked ? replay->peeked : capture_merge_next(events);
    for (replay->peeked = NULL; event; event = capture_merge_next(events)) {
        if (UNLIKELY(event->time >= due)) {
            if (!timeline_run_until(replay, event->time, error))
                return false;
            if (replay->is_over)
                break;
            due = next_due(replay);
        }
        replay->now = event->time;
        bool is_for_engine = true;
        if (UNLIKELY(sifts) && !timeline_sift_event(replay, &replay->narrowing, fed->round, event,
                                                    &is_for_engine, error))
            return false;
        if (UNLIKELY(!replay_fire(replay->engine, replay->deriver, fed->round->segment, event,
                                  is_for_engine ? DERIVER_FIRES : DERIVER_WATCHES) ||
                     replay_is_interrupted(replay))) {
            replay->is_over = true;
            break;
        }
    }
    return true;
}

/* Someone may be watching a pipe, so all that is known goes out before the wait for more. */
static bool publish(struct replay *replay, struct error *error)
{
    if (!replay->span.is_seekable)
        gaps_report(&replay->gaps);
    if (!replay->batches.is_busy && !printer_flush(replay->printer, error))
        return false;
    const struct replay_view *view = &replay->setup.view;
    if (view->visit && !view->flush(view->context, error))
        return false;
    const struct analyze_observer *observer = &replay->setup.observer;
    if (observer->progress)
        observer->progress(observer->context, replay->now);
    return true;
}

/* Gaps need their place among the events only where they make self-> variables stale. */
static bool may_run_in_batches(struct replay *replay, const struct feed_round *fed)
{
    if (!replay->batches.columnar || fed->is_loaded)
        return false;
    struct columnar_summary summary = columnar_plan_summary(replay->batches.plan);
    uint64_t due = summary.keeps_state ? next_due(replay) : replay->ticks.next;
    if (!columnar_only_aggregates(summary))
        due = MIN_OF(due, MIN_OF(edge_time(&replay->from), edge_time(&replay->to)));
    return due > fed->round->watermark;
}

/* The workers cut their rounds at the window's edges themselves, and need not stop for those. */
static bool is_engine_needed(struct replay *replay, uint64_t until)
{
    return MIN_OF(replay->ticks.next, gaps_next_time(&replay->gaps)) <= until;
}

static bool load_events(struct replay *replay, const struct feed_round *fed, struct error *error)
{
    return batches_bind(replay, fed->round, error) && feed_load(replay->setup.feed, error);
}

static bool run_round(struct replay *replay, const struct feed_round *fed, struct error *error)
{
    replay->batches.round_count += fed->round->chunk_count > 0;
    if (may_run_in_batches(replay, fed))
        return batches_submit(replay, fed->round, error) &&
               (!is_engine_needed(replay, fed->round->watermark) || batches_settle(replay, error));
    return batches_settle(replay, error) && engine_enter_round(replay->engine, fed->round, error) &&
           load_events(replay, fed, error) && play_events(replay, fed, error);
}

static bool play_round(struct replay *replay, const struct feed_round *fed, struct error *error)
{
    uint64_t watermark = fed->round->watermark;
    if (replay->is_stateless && replay->from.is_ahead)
        ticks_skip(&replay->ticks, MIN_OF(replay->from.time, watermark));
    replay->tick_allowance += TICKS_PER_ROUND;
    replay_update_memory_limit(replay);
    if (!timeline_allow_ticks(replay, watermark, error) || !run_round(replay, fed, error) ||
        !timeline_run_until(replay, watermark, error))
        return false;
    if (!replay->is_over)
        replay->now = MAX_OF(replay->now, watermark);
    return publish(replay, error);
}

void timeline_begin(struct replay *replay)
{
    bool is_silent = replay->setup.purpose == REPLAY_DECISIONS;
    engine_mute(replay->engine, is_silent || replay->setup.purpose == REPLAY_SHARE);
    replay->is_over = !engine_begin(replay->engine, replay->now);
    engine_mute(replay->engine, is_silent || replay->from.is_ahead);
}

static const struct feed_round *next_round(struct replay *replay, struct error *error)
{
    const struct feed_round *fed = feed_next(replay->setup.feed, error);
    if (!fed || (!fed->round && replay_is_interrupted(replay)))
        return fed;
    if ((fed->damage.count > 0 && !batches_settle(replay, error)) ||
        !take_damage(replay, fed, error) || (fed->round && !enter_round(replay, fed->round, error)))
        return NULL;
    return fed;
}

/* The kernel memory that BEGIN reads is in a sample that comes before any other event. */
static void fire_first_sample(struct replay *replay, struct capture_merge *events)
{
    if (!replay->has_samples || !(replay->peeked = capture_merge_next(events)) ||
        !engine_is_sample_probe(replay->peeked->probe))
        return;
    engine_fire(replay->engine, replay->peeked);
    replay->peeked = NULL;
}

static bool play_rounds(struct replay *replay, struct error *error)
{
    replay->tick_allowance = TICKS_AT_FIRST;
    const struct feed_round *fed = next_round(replay, error);
    if (!fed || (fed->round && !engine_enter_round(replay->engine, fed->round, error)) ||
        (fed->round && replay->has_samples && !load_events(replay, fed, error)))
        return false;
    if (fed->round)
        fire_first_sample(replay, fed->events);
    timeline_begin(replay);
    const struct carrier window = {replay, replay->setup.catalog->reader, &replay->selection,
                                   &replay->narrowing, replay->deriver};
    if (fed->round && !carried_play(&window, fed->round, error))
        return false;
    while (fed->round && !replay->is_over) {
        if (!play_round(replay, fed, error))
            return false;
        if (!replay->is_over && !(fed = next_round(replay, error)))
            return false;
    }
    return true;
}

/* Even after a failure, the workers must have let go of the engine. */
bool timeline_play_capture(struct replay *replay, struct error *error)
{
    struct error later;
    bool ok = play_rounds(replay, error);
    return batches_settle(replay, ok ? error : &later) && ok;
}
