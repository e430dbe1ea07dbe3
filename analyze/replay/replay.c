#include <inttypes.h>

#include "analyze/print/style.h"
#include "analyze/replay/state.h"
#include "dlang/warnings.h"
#include "format/lacks.h"
#include "format/outdated.h"

/* A capture's own program is a stranger's, so its state is bounded by the capture's size. */
#define OWN_MEMORY_AT_FIRST (256 * MIB)
#define OWN_MEMORY_PER_BYTE 256

/* A failed flush is sticky, and is reported where the printer is next used. */
static void write_note(void *context, const char *text)
{
    const struct replay *replay = context;
    struct error ignored;
    if (replay->printer)
        printer_flush(replay->printer, &ignored);
    if (replay->setup.notes.write)
        replay->setup.notes.write(replay->setup.notes.context, text);
}

static bool run_command(void *context, const char *command, struct error *error)
{
    const struct replay *replay = context;
    const struct analyze_hooks *hooks = &replay->setup.hooks;
    return printer_flush(replay->printer, error) &&
           hooks->run_command(hooks->context, command, error);
}

static bool reopen_output(void *context, const char *path, struct error *error)
{
    const struct replay *replay = context;
    const struct analyze_hooks *hooks = &replay->setup.hooks;
    struct print_sink sink;
    return printer_flush(replay->printer, error) &&
           hooks->reopen_output(hooks->context, path, &sink, error) &&
           printer_redirect(replay->printer, sink, error);
}

static bool truncate_output(void *context, struct error *error)
{
    const struct replay *replay = context;
    const struct analyze_hooks *hooks = &replay->setup.hooks;
    return printer_flush(replay->printer, error) && hooks->truncate_output(hooks->context, error);
}

static void snapshot(void *context, uint64_t time)
{
    const struct analyze_observer *observer = &((const struct replay *)context)->setup.observer;
    observer->snapshot(observer->context, time);
}

void replay_update_memory_limit(struct replay *replay)
{
    const struct replay_setup *setup = &replay->setup;
    uint64_t size = setup->feed ? capture_reader_status(feed_reader(setup->feed))->size : 0;
    replay->budget.limit = setup->tuning.memory_limit
                               ? setup->tuning.memory_limit
                               : OWN_MEMORY_AT_FIRST + OWN_MEMORY_PER_BYTE * size;
}

/* Whatever the budget refused has reported that memory ran out, which this puts right. */
static void explain_failure(const struct replay *replay, struct error *error)
{
    if (!replay->budget.is_exceeded)
        return;
    uint64_t limit = replay->budget.limit;
    if (replay->setup.tuning.memory_limit)
        error_begin(error, 0, "the program's state needs more than the %s that it was given",
                    units_size_text(limit).text);
    else
        error_begin(error, 0,
                    "the capture's own program needs more than the %s of memory that a capture of "
                    "this size is given",
                    units_size_text(limit).text);
    error_hint(error, "to allow more, give --memory-limit, as in --memory-limit %" PRIu64 "g",
               limit / (256 * MIB) + 1);
}

static bool open_engine(struct replay *replay, struct error *error)
{
    const struct replay_setup *setup = &replay->setup;
    replay->options = setup->program->options;
    if (!(replay->names = names_open(error)))
        return false;
    replay_update_memory_limit(replay);
    if (setup->is_untrusted || setup->tuning.memory_limit)
        names_use_budget(replay->names, &replay->budget);
    if (!(replay->aggregates = aggregates_open(setup->program, replay->names, error)))
        return false;
    names_use_debug_files(replay->names, setup->debug_files);
    struct printer_setup printer = {setup->sink, setup->style, replay->names, &replay->options,
                                    setup->catalog->info};
    if (!(replay->printer = printer_open(&printer, error)))
        return false;
    struct engine_setup engine = {
        .program = setup->program,
        .info = setup->catalog->info,
        .names = replay->names,
        .aggregates = replay->aggregates,
        .options = &replay->options,
        .first_tick_id = setup->feed || setup->player ? CAPTURE_FIRST_TICK_ID : 0,
        .printer = replay->printer,
        .notes = &replay->notes,
        .hooks = {.run_command = setup->hooks.run_command ? run_command : NULL,
                  .reopen_output = setup->hooks.reopen_output ? reopen_output : NULL,
                  .truncate_output = setup->hooks.truncate_output ? truncate_output : NULL,
                  .snapshot = setup->observer.snapshot ? snapshot : NULL,
                  .context = replay},
    };
    return (replay->engine = engine_open(&engine, error)) != NULL;
}

static bool check_window(const struct replay *replay, struct error *error)
{
    const struct capture_status *span = &replay->span;
    const struct edge *from = &replay->from, *to = &replay->to;
    if (from->is_ahead && to->is_ahead && from->time >= to->time)
        return error_set(error, "--from must come before --to");
    if (replay->setup.purpose == REPLAY_SHARE)
        return true;
    struct unit_text length = moment_offset_text(span->end_time, span->start_time);
    if (from->is_ahead && span->is_seekable && from->time > span->end_time)
        return error_set(error, "--from is %s after the end of the capture, which lasts %s",
                         units_duration_text(from->time - span->end_time).text, length.text);
    if (to->is_ahead && to->time < span->start_time)
        return error_set(error, "--to is before the start of the capture");
    return true;
}

static bool open_window(struct replay *replay, int64_t *wall_offset, struct error *error)
{
    const struct replay_setup *setup = &replay->setup;
    if (setup->feed) {
        replay->span = *capture_reader_status(setup->catalog->reader);
        *wall_offset = setup->catalog->info->wall_offset;
    } else {
        *wall_offset = virtual_clock_start(&replay->span);
    }
    replay->now = replay->gaps.start_time = replay->span.start_time;
    replay->from = (struct edge){&setup->from, 0, setup->from.kind != MOMENT_UNSET};
    replay->to = (struct edge){&setup->to, TIME_NEVER, setup->to.kind != MOMENT_UNSET};
    if (!timeline_place_edges(replay, *wall_offset, error))
        return false;
    /* The wall clock may have jumped ahead meanwhile, as it does over a suspend. */
    if (replay->span.is_seekable && moment_is_wall_clock(&setup->from) &&
        replay->from.time > replay->span.end_time &&
        !timeline_place_edges(replay, feed_last_wall_offset(setup->feed), error))
        return false;
    replay->honesty.from = replay->from.time;
    if (replay->from.is_ahead && replay->from.time < replay->span.start_time)
        replay->time_before_start = replay->span.start_time - replay->from.time;
    return check_window(replay, error);
}

/* Wall-clock edges move with the rounds, so the reader is told only of offsets. */
static void limit_reading(struct replay *replay)
{
    const struct replay_setup *setup = &replay->setup;
    bool skips_start =
        replay->is_stateless && !replay->has_samples && !moment_is_wall_clock(&setup->from);
    uint64_t from = skips_start ? replay->from.time : 0;
    uint64_t until = moment_is_wall_clock(&setup->to) ? TIME_NEVER : replay->to.time;
    if (from > 0 || until < TIME_NEVER)
        capture_reader_limit_time(feed_reader(setup->feed), from, until);
}

static bool select_events(struct replay *replay, struct error *error)
{
    const struct catalog *catalog = replay->setup.catalog;
    uint32_t count = catalog_probe_count(catalog);
    if (!(replay->needs = calloc(count + 1, sizeof *replay->needs)))
        return error_no_memory(error);
    replay->reads_events = !replay->span.is_seekable;
    bool wants_events = replay->setup.purpose != REPLAY_DECISIONS ||
                        replay_decides_by_events(replay->setup.program, catalog);
    for (uint32_t i = 0; i < count; i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        replay->needs[i].events = (wants_events || engine_is_sample_probe(probe)) &&
                                  engine_wants(replay->setup.program, probe);
        replay->reads_events |= replay->needs[i].events;
        replay->has_samples |= replay->needs[i].events && engine_is_sample_probe(probe);
    }
    replay->selection = (struct capture_selection){replay->needs, count};
    feed_select(replay->setup.feed, &replay->selection);
    limit_reading(replay);
    return true;
}

/* On the columnar path few rounds run in order, so their probes are bound when they do. */
static bool bind_probes(struct replay *replay, struct error *error)
{
    for (uint32_t i = 0; !replay->batches.columnar && i < replay->selection.probe_count; i++)
        if (replay->needs[i].events &&
            !engine_bind(replay->engine, catalog_probe(replay->setup.catalog, i), &replay->needs[i],
                         error))
            return false;
    return true;
}

static bool open_deriver(struct replay *replay, struct error *error)
{
    const struct derivations *derivations = &replay->setup.catalog->derivations;
    return !derivations_exist(derivations) ||
           (replay->deriver = deriver_open(derivations, replay->engine, replay->needs, error));
}

static bool choose_audience(struct replay *replay, struct error *error)
{
    const struct replay_setup *setup = &replay->setup;
    for (size_t i = 0; setup->view.visit && i < replay->selection.probe_count; i++)
        if (replay->needs[i].events)
            setup->view.choose_fields(
                setup->view.context, catalog_probe(setup->catalog, (uint32_t)i), &replay->needs[i]);
    return narrowing_open(&replay->narrowing, &setup->narrowing, setup->program,
                          setup->catalog->reader, replay->needs, error);
}

static void widen_for_style(struct replay *replay)
{
    const struct print_style *style = replay->setup.style;
    for (size_t i = 0; style && style->reads_fields && i < replay->selection.probe_count; i++)
        if (replay->needs[i].events)
            replay->needs[i] = capture_need_all;
}

static bool find_outdated(struct replay *replay, struct error *error)
{
    const struct replay_setup *setup = &replay->setup;
    const struct capture_info *info = setup->catalog->info;
    if (!setup->feed || !replay->span.is_seekable ||
        (setup->purpose != REPLAY_ANSWER && setup->purpose != REPLAY_SHARE) || setup->is_own ||
        setup->view.visit)
        return true;
    uint32_t wanted = 0;
    if (d_program_reads(setup->program, D_VAR_PSARGS) && !info->watches_psargs)
        wanted |= OUTDATED_PSARGS;
    if (d_program_reads(setup->program, D_VAR_CWD) && !info->watches_cwd)
        wanted |= OUTDATED_CWD;
    return wanted == 0 || feed_find_outdated(setup->feed, wanted, error);
}

static bool prepare_for_player(struct replay *replay, struct error *error)
{
    const struct replay_player *player = replay->setup.player;
    replay->span = (struct capture_status){
        .is_seekable = true, .start_time = player->start_time, .end_time = player->end_time};
    replay->now = player->start_time;
    if (!open_engine(replay, error))
        return false;
    engine_set_wall_offset(replay->engine, player->wall_offset);
    return ticks_open(&replay->ticks, replay->engine, player->start_time, error);
}

static bool prepare(struct replay *replay, struct error *error)
{
    const struct replay_setup *setup = &replay->setup;
    replay->notes = (struct notes){write_note, replay};
    replay->gaps.notes = &replay->notes;
    replay->honesty = (struct honesty){.program = setup->program,
                                       .catalog = setup->catalog,
                                       .notes = &replay->notes,
                                       .is_live = setup->purpose == REPLAY_LIVE ||
                                                  setup->purpose == REPLAY_DECISIONS,
                                       .is_own = setup->is_own};
    replay->is_stateless = replay_is_stateless(setup->program) &&
                           !derivations_exist(&setup->catalog->derivations) && !setup->view.visit &&
                           !narrowing_is_set(&setup->narrowing);
    if (setup->player)
        return prepare_for_player(replay, error);
    int64_t wall_offset;
    if (!open_window(replay, &wall_offset, error) || !find_outdated(replay, error) ||
        !honesty_check_descriptions(&replay->honesty, error) ||
        !honesty_check_facts(&replay->honesty, error) ||
        !honesty_check_redaction(&replay->honesty, error) || !open_engine(replay, error))
        return false;
    engine_set_wall_offset(replay->engine, wall_offset);
    if (!ticks_open(&replay->ticks, replay->engine, replay->span.start_time, error) ||
        (setup->feed && !select_events(replay, error)) || !batches_open(replay, error) ||
        !bind_probes(replay, error))
        return false;
    widen_for_style(replay);
    return open_deriver(replay, error) && choose_audience(replay, error);
}

struct replay *replay_open(const struct replay_setup *setup, struct error *error)
{
    struct replay *replay = calloc(1, sizeof *replay);
    if (!replay) {
        error_begin_no_memory(error);
        return NULL;
    }
    replay->setup = *setup;
    if (prepare(replay, error))
        return replay;
    explain_failure(replay, error);
    replay_close(replay);
    return NULL;
}

static bool introduce(struct replay *replay, struct error *error)
{
    const struct replay_setup *setup = &replay->setup;
    if (!setup->player)
        replay->honesty.is_incomplete |=
            derivations_note(&setup->catalog->derivations, setup->tuning.explains, &replay->notes);
    if (setup->purpose == REPLAY_SHARE) {
        honesty_note_for_share(&replay->honesty);
        return honesty_note_undercounts(&replay->honesty, true, error);
    }
    if (setup->player)
        d_note_warnings(setup->program, &replay->notes);
    if (setup->purpose != REPLAY_ANSWER || setup->player)
        return true;
    if (!setup->view.visit)
        honesty_note_matches(&replay->honesty);
    if (setup->feed && !setup->is_own && !setup->view.visit)
        d_note_warnings(setup->program, &replay->notes);
    honesty_note_absent_arguments(&replay->honesty);
    return honesty_note_undercounts(&replay->honesty, replay->span.is_seekable, error);
}

static void note_early_end(struct replay *replay)
{
    struct unit_text now = moment_offset_text(replay->now, replay->span.start_time);
    if (replay->was_interrupted && replay->span.is_seekable)
        note(&replay->notes, "interrupted at %s of %s: the results cover only that part", now.text,
             moment_offset_text(replay->span.end_time, replay->span.start_time).text);
    else if (replay->from.is_ahead && replay->from.time > replay->now &&
             replay->setup.purpose != REPLAY_SHARE)
        note(&replay->notes, "%s at %s, before --from",
             replay->is_over ? "the program stopped" : "the events ended", now.text);
    else
        return;
    replay->honesty.is_incomplete = true;
}

/* A window that reaches past an end of the capture is answered only for the part inside it. */
static void note_uncovered(struct replay *replay)
{
    const struct replay_setup *setup = &replay->setup;
    if (!setup->feed || setup->purpose != REPLAY_ANSWER || replay->was_interrupted)
        return;
    uint64_t start = replay->span.start_time;
    if (replay->time_before_start > 0)
        note(&replay->notes, "the capture starts %s after --from: the results lack that time",
             units_duration_text(replay->time_before_start).text);
    bool ends_early = replay->to.is_ahead && !replay->is_over && replay->to.time > replay->now;
    if (ends_early)
        note(&replay->notes, "the capture ends at %s, %s before --to: the results lack that time",
             moment_offset_text(replay->now, start).text,
             units_duration_text(replay->to.time - replay->now).text);
    replay->honesty.is_incomplete |= ends_early || replay->time_before_start > 0;
}

static bool finish(struct replay *replay, struct error *error)
{
    engine_fire_unfinished(replay->engine, replay->now);
    if (replay->setup.purpose == REPLAY_SHARE || replay->setup.view.visit)
        return engine_stop(replay->engine, error);
    return engine_end(replay->engine, replay->now, error) &&
           printer_finish(replay->printer, replay->aggregates, error);
}

static bool conclude(struct replay *replay, struct error *error)
{
    const struct analyze_observer *observer = &replay->setup.observer;
    int status;
    if (observer->exit && engine_has_exited(replay->engine, &status))
        observer->exit(observer->context);
    if (!finish(replay, error) || !narrowing_finish(&replay->narrowing, &replay->notes, error) ||
        !carried_note_missed(replay, error))
        return false;
    batches_report(replay);
    note_early_end(replay);
    note_uncovered(replay);
    if (names_met_replaced_code(replay->names))
        note(&replay->notes,
             "some frames of generated code are bare addresses: other code was put there within "
             "moments of them, and a perf map has no times to tell which ran");
    gaps_finish(&replay->gaps);
    honesty_note_counts(&replay->honesty, replay->engine);
    if (!honesty_note_faults(&replay->honesty, replay->engine, error))
        return false;
    return replay->span.is_seekable || replay->setup.purpose != REPLAY_ANSWER ||
           honesty_note_undercounts(&replay->honesty, true, error);
}

static bool play(struct replay *replay, struct error *error)
{
    const struct replay_player *player = replay->setup.player;
    if (player)
        return player->play(player->context, replay, error);
    return replay->setup.feed ? timeline_play_capture(replay, error)
                              : timeline_play_virtual(replay, error);
}

bool replay_run(struct replay *replay, struct analyze_result *result, struct error *error)
{
    *result = (struct analyze_result){0};
    bool ok = introduce(replay, error) && play(replay, error) && conclude(replay, error);
    if (!ok) {
        struct error ignored;
        printer_flush(replay->printer, &ignored);
        explain_failure(replay, error);
    }
    result->has_exited = engine_has_exited(replay->engine, &result->exit_status);
    result->is_incomplete = replay->honesty.is_incomplete || replay->gaps.any;
    result->until = replay->now;
    result->from = MIN_OF(MAX_OF(replay->from.time, replay->span.start_time), replay->now);
    return ok;
}

bool replay_check(struct replay *replay, struct analyze_result *result, struct error *error)
{
    bool ok = honesty_note_undercounts(&replay->honesty, true, error);
    *result = (struct analyze_result){.is_incomplete = replay->honesty.is_incomplete,
                                      .from = MAX_OF(replay->from.time, replay->span.start_time),
                                      .until = MIN_OF(replay->to.time, replay->span.end_time)};
    return ok;
}

struct aggregates *replay_aggregates(const struct replay *replay)
{
    return replay->aggregates;
}

void replay_close(struct replay *replay)
{
    if (!replay)
        return;
    batches_close(&replay->batches);
    if (replay->setup.feed)
        feed_stop(replay->setup.feed);
    deriver_close(replay->deriver);
    if (replay->engine)
        engine_close(replay->engine);
    if (replay->printer)
        printer_close(replay->printer);
    if (replay->aggregates)
        aggregates_close(replay->aggregates);
    if (replay->names)
        names_close(replay->names);
    narrowing_free(&replay->narrowing);
    ticks_close(&replay->ticks);
    gaps_free(&replay->gaps);
    free(replay->needs);
    free(replay);
}
