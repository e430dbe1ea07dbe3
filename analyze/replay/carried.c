/*
 * A flight recorder's window carries the earlier events that its open intervals began with. They
 * run as events before --from do: they set variables, and print and aggregate nothing.
 */
#include "analyze/engine/share.h"
#include "analyze/replay/state.h"
#include "analyze/replay/traits.h"
#include "format/probes.h"

/* The carried events are a capture of their own, and as untrusted as the one around them. */
static bool have_same_fields(const struct capture_probe *a, const struct capture_probe *b)
{
    bool is_same = a->field_count == b->field_count;
    for (uint32_t i = 0; is_same && i < a->field_count; i++)
        is_same = a->fields[i].kind == b->fields[i].kind;
    return is_same;
}

/* A view follows only calls from before the window: it would list an old fork as a new one. */
static bool fire_event(const struct carrier *window, const struct capture_round *round,
                       struct capture_event event, struct error *error)
{
    const struct capture_probe *own = event.probe;
    const struct capture_reader *reader = window->reader;
    struct replay *replay = window->replay;
    if (own->index >= window->selection->probe_count ||
        !window->selection->probes[own->index].events)
        return true;
    event.probe = capture_reader_probe(reader, own->index);
    if (!have_same_fields(event.probe, own) ||
        event.time >= capture_reader_status(reader)->start_time ||
        event.cpu >= capture_reader_info(reader)->cpu_count ||
        (replay->setup.view.visit && !capture_probe_is(event.probe, PROBE_IS_SYSTEM_CALL)))
        return true;
    bool is_for_engine;
    if (!timeline_sift_event(replay, window->narrowing, round, &event, &is_for_engine, error))
        return false;
    replay->is_over |= is_for_engine && !replay_fire(replay->engine, window->deriver,
                                                     round->segment, &event, DERIVER_CARRIES);
    return true;
}

static bool fire_round(const struct carrier *window, const struct capture_round *round,
                       struct capture_merge *events, struct error *error)
{
    const struct replay *replay = window->replay;
    /* The engine caches by a segment's serial, and the window's own segments count from 1 too. */
    struct capture_segment segment = *round->segment;
    struct capture_round renumbered = *round;
    segment.serial = UINT64_MAX - segment.serial;
    renumbered.segment = &segment;
    if (!capture_merge_load(events, round, NULL, error) ||
        !engine_enter_round(replay->engine, &renumbered, error))
        return false;
    for (const struct capture_event *event; (event = capture_merge_next(events));)
        if (!fire_event(window, &renumbered, *event, error))
            return false;
    return engine_enter_round(replay->engine, NULL, error);
}

static bool fire_rounds(const struct carrier *window, struct capture_reader *reader,
                        struct error *error)
{
    struct capture_merge *events = capture_merge_open(error);
    const struct capture_round *round;
    bool ok = events != NULL;
    while (ok && (ok = capture_reader_next(reader, &round, error)) && round) {
        ok = fire_round(window, round, events, error);
        capture_round_release(round);
    }
    capture_merge_close(events);
    return ok;
}

struct tally {
    const struct d_variable *variable;
    uint64_t word;
};

struct tallies {
    const struct d_program *program;
    const struct engine *engine;
    VECTOR(struct tally) list;
};

static bool is_other_variable(void *variable, const struct d_node *node)
{
    return node->kind != D_NODE_VARIABLE || node->variable != variable;
}

static bool never_subtracts(void *variable, const struct d_node *node)
{
    return node->kind != D_NODE_UPDATE || node->operation != D_OP_SUBTRACT ||
           replay_assigned_variable(node) != variable;
}

static bool only_grows(const struct d_program *program, const struct d_variable *variable)
{
    for (uint32_t i = 0; i < program->clause_count; i++)
        if (!replay_walk_clause(&program->clauses[i], never_subtracts, (void *)variable))
            return false;
    return true;
}

/*
 * A global that counts or adds up is about the window's own events, so it is put back afterwards.
 * One that also goes down follows what is under way, and needs the carried events.
 */
static bool note_tally(void *context, const struct d_node *node)
{
    struct tallies *tallies = context;
    const struct d_variable *variable = replay_assigned_variable(node);
    if (!variable || variable->storage != D_GLOBAL || variable->key_count > 0 ||
        !d_type_is_scalar(variable->type) ||
        (node->kind == D_NODE_ASSIGN &&
         d_node_walk(node->children[1], is_other_variable, (void *)variable)))
        return true;
    if (!only_grows(tallies->program, variable))
        return true;
    struct tally tally = {variable, engine_global(tallies->engine, variable)};
    return VECTOR_PUSH(&tallies->list, tally);
}

bool carried_play(const struct carrier *window, const struct capture_round *first,
                  struct error *error)
{
    struct replay *replay = window->replay;
    const struct capture_status *status = capture_reader_status(window->reader);
    const struct d_program *program = replay->setup.program;
    if (status->carried_size == 0 || !status->is_seekable || replay->is_stateless ||
        replay->is_over)
        return true;
    struct tallies tallies = {program, .engine = replay->engine};
    struct capture_reader *reader = NULL;
    bool ok = true;
    for (uint32_t i = 0; ok && i < program->clause_count; i++)
        ok = replay_walk_clause(&program->clauses[i], note_tally, &tallies) ||
             error_no_memory(error);
    engine_mute(replay->engine, true);
    ok =
        ok &&
        (reader = capture_reader_open_memory(status->carried, status->carried_size, NULL, error)) &&
        fire_rounds(window, reader, error) && engine_enter_round(replay->engine, first, error);
    engine_mute(replay->engine, replay->setup.purpose == REPLAY_DECISIONS || replay->from.is_ahead);
    VECTOR_EACH(tally, &tallies.list)
        engine_set_global(replay->engine, tally->variable, tally->word);
    VECTOR_FREE(&tallies.list);
    if (reader)
        capture_reader_close(reader);
    return ok || error_wrap(error, "the events that the window carries");
}

static bool find_wanted(const struct d_program *program, const struct capture_status *status,
                        bool *is_wanted, struct error *error)
{
    struct capture_reader *reader =
        capture_reader_open_memory(status->carried, status->carried_size, NULL, error);
    const struct capture_round *round;
    bool ok = reader != NULL;
    while (ok && (ok = capture_reader_next(reader, &round, error)) && round) {
        for (size_t i = 0; i < round->chunk_count; i++)
            for (uint32_t j = 0; j < round->chunks[i].group_count; j++)
                *is_wanted |= engine_wants(program, round->chunks[i].groups[j].probe);
        capture_round_release(round);
    }
    capture_reader_close(reader);
    return ok || error_wrap(error, "the events that the window carries");
}

bool carried_note_missed(struct replay *replay, struct error *error)
{
    const struct catalog *catalog = replay->setup.catalog;
    if (!replay->setup.feed || replay->span.is_seekable || replay->is_stateless)
        return true;
    const struct capture_status *status = capture_reader_status(catalog->reader);
    bool has_missed = capture_may_carry_more(catalog->info, status);
    if (status->carried_size > 0 && !find_wanted(replay->setup.program, status, &has_missed, error))
        return false;
    if (has_missed)
        note(&replay->notes,
             "results may undercount: a pipe gives too late the events that a window's open calls "
             "and waits began with\nsave it to a file, and name that");
    replay->honesty.is_incomplete |= has_missed;
    return true;
}
