/*
 * --timeline: what each thread did when. A thread has three lanes: its states, from context
 * switches and wake-ups; its system calls; and who woke it. A capture with neither switches nor
 * calls gets a mark for each event in place of the calls. docs/explore.md describes the JSON.
 */
#include <inttypes.h>
#include <stdio.h>

#include "analyze/linux/errors.h"
#include "analyze/linux/states.h"
#include "analyze/print/text.h"
#include "analyze/views/spans.h"
#include "analyze/views/view.h"
#include "base/escape.h"
#include "base/map.h"
#include "format/probes.h"

enum state {
    STATE_UNKNOWN,
    STATE_RUNNING,
    STATE_QUEUED,
    STATE_BLOCKED,
    STATE_GONE,
};

enum lane {
    LANE_STATES, /* nanoseconds running, and queued */
    LANE_CALLS,  /* the call's name, and its error's */
    LANE_WAKES,  /* the waker's tid, and the cause */
    LANE_COUNT,
};

/* Names are numbers of the interner, in which 0 is "". */
struct track {
    uint32_t pid, tid, name, process;
    uint64_t incarnation, birth;
    bool is_known; /* not while only a wake-up has named its tid */
    uint64_t named_serial;
    uint32_t named_id; /* the definition in that segment from which the names are */
    size_t first_lane;

    enum state state;
    uint64_t since;
    uint32_t call;
    uint64_t call_since;
};

struct threads;
struct role;
typedef void event_taker(struct threads *threads, struct track *track, const struct role *role,
                         const struct replay_event *event);

struct role {
    event_taker *take;
    uint32_t fields[2];
    uint32_t name;
};

struct threads {
    const struct capture_reader *reader;
    struct buffer *out;
    uint64_t start_time, from;
    bool has_switches, has_wakeups;
    VECTOR(struct role) roles; /* by probe index */
    struct map returning;      /* the names of the calls whose every return was recorded */
    VECTOR(struct track) tracks;
    struct map by_tid; /* the latest track's index, plus 1 */
    size_t latest;     /* likewise, of the last event: a thread's events come in runs */
    struct span_lanes lanes;
    size_t lost_lane;
    struct interner names;
};

static uint32_t name_of(struct threads *threads, const char *text)
{
    uint32_t name = interner_add(&threads->names, text, strlen(text));
    threads->lanes.has_no_memory |= name == INTERNER_NONE;
    return name == INTERNER_NONE ? 0 : name;
}

static uint64_t field_of(const struct role *role, const struct replay_event *event, size_t index)
{
    return role->fields[index] == CAPTURE_NO_FIELD ? 0 : event->event->values[role->fields[index]];
}

/* Lanes */

static void end_state(struct threads *threads, struct track *track, enum state next, uint64_t time)
{
    uint64_t from = MAX_OF(track->since, threads->from);
    enum state state = track->state;
    if (state != STATE_UNKNOWN && state != STATE_GONE && from < time)
        spans_add(&threads->lanes, track->first_lane + LANE_STATES, from, time,
                  state == STATE_RUNNING ? time - from : 0,
                  state == STATE_QUEUED ? time - from : 0);
    track->state = next;
    track->since = time;
}

/* The first event that tells a thread's state tells it since the thread was first there. */
static void assume_state(const struct threads *threads, struct track *track, enum state state)
{
    if (track->state == STATE_UNKNOWN && threads->has_switches) {
        track->state = state;
        track->since = track->birth;
    }
}

/* An entry whose return was not recorded is a mark without a length. */
static void end_call(struct threads *threads, struct track *track, uint64_t time, uint32_t outcome)
{
    if (track->call != 0 && time >= threads->from)
        spans_add(&threads->lanes, track->first_lane + LANE_CALLS,
                  MAX_OF(track->call_since, threads->from), time, track->call, outcome);
    track->call = 0;
}

static void begin_call(struct threads *threads, struct track *track, uint32_t name, uint64_t time)
{
    end_call(threads, track, track->call_since, 0);
    track->call = name;
    track->call_since = time;
}

/* Tracks */

static struct track *add_track(struct threads *threads, struct map_entry *entry)
{
    struct track track = {.tid = (uint32_t)entry->key, .first_lane = threads->lanes.lanes.count};
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        spans_add_lane(&threads->lanes, lane == LANE_STATES);
    if (!VECTOR_PUSH(&threads->tracks, track))
        return NULL;
    entry->number = threads->tracks.count;
    return &threads->tracks.items[threads->tracks.count - 1];
}

/* Without `thread`, the tid has been woken. NULL when memory runs out. */
static struct track *find_track(struct threads *threads, uint32_t tid,
                                const struct capture_thread *thread, uint64_t time)
{
    struct map_entry *entry = map_insert(&threads->by_tid, tid);
    struct track *track =
        entry && entry->number > 0 ? &threads->tracks.items[entry->number - 1] : NULL;
    if (track && track->is_known &&
        (thread ? track->incarnation != thread->incarnation : track->state == STATE_GONE)) {
        end_state(threads, track, STATE_GONE, time);
        end_call(threads, track, track->call_since, 0);
        track = NULL;
    }
    if (entry && !track)
        track = add_track(threads, entry);
    threads->lanes.has_no_memory |= !track;
    return track;
}

/* An old thread that was woken before it was first seen had been blocked until then. */
static void meet(struct threads *threads, struct track *track, const struct replay_event *event)
{
    const struct capture_thread *thread = event->thread;
    track->is_known = true;
    track->incarnation = thread->incarnation;
    track->birth = MIN_OF(MAX_OF(thread->start_time, threads->start_time), event->event->time);
    if (track->state == STATE_QUEUED && track->birth == threads->start_time) {
        uint64_t woken = track->since;
        track->state = STATE_BLOCKED;
        track->since = track->birth;
        end_state(threads, track, STATE_QUEUED, woken);
    }
}

static void take_names(struct threads *threads, struct track *track,
                       const struct replay_event *event)
{
    const struct capture_thread *thread = event->thread;
    track->named_serial = event->round->segment->serial;
    track->named_id = event->event->thread;
    track->pid = thread->pid;
    track->name = name_of(threads, thread->execname);
    track->process = thread->procname ? name_of(threads, thread->procname) : track->name;
}

/* Events */

static void take_off_cpu(struct threads *threads, struct track *track, const struct role *role,
                         const struct replay_event *event)
{
    uint64_t state = field_of(role, event, 0);
    assume_state(threads, track, STATE_RUNNING);
    end_state(threads, track,
              state == SZOMB  ? STATE_GONE
              : state == SRUN ? STATE_QUEUED
                              : STATE_BLOCKED,
              event->event->time);
    if (state == SZOMB)
        end_call(threads, track, event->event->time, 0);
}

static void take_on_cpu(struct threads *threads, struct track *track, const struct role *role,
                        const struct replay_event *event)
{
    (void)role;
    end_state(threads, track, STATE_RUNNING, event->event->time);
}

/* A capture without causes cannot tell an interrupt from the thread that it found running. */
static void take_wakeup(struct threads *threads, struct track *unused, const struct role *role,
                        const struct replay_event *event)
{
    (void)unused;
    uint64_t time = event->event->time, cause = field_of(role, event, 1);
    struct track *track = find_track(threads, (uint32_t)field_of(role, event, 0), NULL, time);
    if (!track || (track->state != STATE_BLOCKED && track->state != STATE_UNKNOWN))
        return;
    end_state(threads, track, STATE_QUEUED, time);
    if (time >= threads->from)
        spans_add(&threads->lanes, track->first_lane + LANE_WAKES, time, time,
                  cause <= WAKE_THREAD ? event->thread->tid : 0, cause);
}

static void take_census(struct threads *threads, struct track *track, const struct role *role,
                        const struct replay_event *event)
{
    uint64_t state = field_of(role, event, 0), call = field_of(role, event, 1);
    if (track->state != STATE_UNKNOWN || state == SZOMB)
        return;
    assume_state(threads, track,
                 state == SONPROC ? STATE_RUNNING
                 : state == SRUN  ? STATE_QUEUED
                                  : STATE_BLOCKED);
    if (call >= FACT_FIRST_ID && track->call_since == 0)
        begin_call(threads, track, name_of(threads, event->round->segment->blobs[call].bytes),
                   track->birth);
}

static void take_entry(struct threads *threads, struct track *track, const struct role *role,
                       const struct replay_event *event)
{
    assume_state(threads, track, STATE_RUNNING);
    begin_call(threads, track, role->name, event->event->time);
}

static void take_return(struct threads *threads, struct track *track, const struct role *role,
                        const struct replay_event *event)
{
    const struct linux_error *error = linux_error(field_of(role, event, 0));
    assume_state(threads, track, STATE_RUNNING);
    if (track->call != role->name)
        begin_call(threads, track, role->name, event->event->time);
    end_call(threads, track, event->event->time, error ? name_of(threads, error->name) : 0);
}

static void take_mark(struct threads *threads, struct track *track, const struct role *role,
                      const struct replay_event *event)
{
    begin_call(threads, track, role->name, event->event->time);
}

static const struct role_row {
    const char *provider, *name;
    event_taker *take;
    const char *number, *other;
} role_rows[] = {
    {"sched", "off-cpu", take_off_cpu, "curlwpsinfo->pr_state", NULL},
    {"sched", "on-cpu", take_on_cpu, NULL, NULL},
    {"sched", "wakeup", take_wakeup, "args[0]->pr_lwpid", "arg2"},
    {"syscall", "entry", take_entry, NULL, NULL},
    {"syscall", "return", take_return, FIELD_NAME_ERRNO, NULL},
    {"census", "opening", take_census, "args[0]->cs_state", "args[0]->cs_call"},
    {"census", "rotation", take_census, "args[0]->cs_state", "args[0]->cs_call"},
    {"census", "closing", take_census, "args[0]->cs_state", "args[0]->cs_call"},
    {"census", "window", take_census, "args[0]->cs_state", "args[0]->cs_call"},
};

static bool is_named_by(const struct track *track, const struct replay_event *event)
{
    return track->name != 0 && track->named_id == event->event->thread &&
           track->named_serial == event->round->segment->serial;
}

/* NULL for the idle task, and when memory runs out. */
static struct track *track_of(struct threads *threads, const struct replay_event *event)
{
    struct track *track = threads->latest ? &threads->tracks.items[threads->latest - 1] : NULL;
    if (track && is_named_by(track, event) && track->state != STATE_GONE)
        return track;
    if (event->thread->tid == 0 ||
        !(track = find_track(threads, event->thread->tid, event->thread, event->event->time)))
        return NULL;
    if (!track->is_known)
        meet(threads, track, event);
    if (!is_named_by(track, event))
        take_names(threads, track, event);
    threads->latest = (size_t)(track - threads->tracks.items) + 1;
    return track;
}

static void visit(void *context, const struct replay_event *event)
{
    struct threads *threads = context;
    const struct role *role = &threads->roles.items[event->event->probe->index];
    struct track *track = NULL;
    threads->from = MAX_OF(event->from, threads->start_time);
    if (role->take == take_wakeup || (track = track_of(threads, event)))
        role->take(threads, track, role, event);
}

/* Losses come in the order of their starts, and those of several CPUs overlap. */
static void lose(void *context, const struct capture_loss *loss)
{
    struct threads *threads = context;
    if (threads->lanes.has_no_memory)
        return;
    const struct span_lane *lane = &threads->lanes.lanes.items[threads->lost_lane];
    uint64_t covered = lane->spans.count > 0 ? lane->spans.items[lane->spans.count - 1].until : 0;
    uint64_t from = MAX_OF(MAX_OF(loss->from, covered), threads->start_time);
    spans_add(&threads->lanes, threads->lost_lane, from, MAX_OF(loss->until, from), loss->count, 0);
}

static void choose_fields(void *context, const struct capture_probe *probe,
                          struct capture_need *need)
{
    const struct role *role = &((struct threads *)context)->roles.items[probe->index];
    *need = (struct capture_need){.events = true, .time = true, .thread = true};
    for (size_t i = 0; i < COUNT_OF(role->fields); i++)
        if (role->fields[i] != CAPTURE_NO_FIELD)
            capture_need_field(need, role->fields[i]);
}

/* JSON */

static void write_lane(const struct threads *threads, const char *name, size_t number)
{
    const struct span_lane *lane = &threads->lanes.lanes.items[number];
    buffer_printf(threads->out, ",\"%s\":[", name);
    VECTOR_EACH(span, &lane->spans) {
        const uint64_t numbers[] = {span->from - threads->start_time, span->until - span->from,
                                    span->count, span->values[0], span->values[1]};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            if (i > 0 || span > lane->spans.items)
                buffer_add_char(threads->out, ',');
            text_unsigned(threads->out, numbers[i], 'u', text_left(0));
        }
    }
    buffer_add_char(threads->out, ']');
}

static void write_tracks(const struct threads *threads)
{
    static const char *const lane_names[] = {"states", "calls", "wakes"};
    const char *separator = "";
    VECTOR_EACH(track, &threads->tracks) {
        const struct span_lane *lanes = &threads->lanes.lanes.items[track->first_lane];
        if (!track->is_known || lanes[LANE_STATES].spans.count + lanes[LANE_CALLS].spans.count == 0)
            continue;
        buffer_printf(threads->out,
                      "%s\n{\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"name\":%" PRIu32
                      ",\"process\":%" PRIu32,
                      separator, track->pid, track->tid, track->name, track->process);
        for (enum lane lane = 0; lane < LANE_COUNT; lane++)
            write_lane(threads, lane_names[lane], track->first_lane + lane);
        buffer_add_char(threads->out, '}');
        separator = ",";
    }
}

static void finish(void *context, const struct analyze_result *result)
{
    struct threads *threads = context;
    struct buffer *out = threads->out;
    threads->from = MAX_OF(result->from, threads->start_time);
    uint64_t until = MAX_OF(result->until, threads->from);
    VECTOR_EACH(track, &threads->tracks) {
        end_state(threads, track, STATE_GONE, until);
        if (map_find(&threads->returning, track->call))
            end_call(threads, track, until, name_of(threads, "unfinished"));
        end_call(threads, track, track->call_since, 0);
    }
    if ((out->failed |= threads->lanes.has_no_memory))
        return;
    buffer_printf(out,
                  "{\"from\":%" PRIu64 ",\"until\":%" PRIu64 ",\"resolution\":%" PRIu64
                  ",\"switches\":%s,\"wakeups\":%s,\"names\":[",
                  threads->from - threads->start_time, until - threads->start_time,
                  threads->lanes.resolution, threads->has_switches ? "true" : "false",
                  threads->has_wakeups ? "true" : "false");
    VECTOR_EACH(name, &threads->names.entries) {
        buffer_add_string(out, name > threads->names.entries.items ? "," : "");
        escape_json(out, name->bytes, name->size);
    }
    buffer_add_char(out, ']');
    write_lane(threads, "lost", threads->lost_lane);
    buffer_add_string(out, ",\"threads\":[");
    write_tracks(threads);
    buffer_add_string(out, "]}\n");
}

/* Setting up */

static uint32_t find_field(const struct capture_probe *probe, const char *name,
                           enum capture_field_kind kind)
{
    return name ? capture_find_field(probe, name, kind) : CAPTURE_NO_FIELD;
}

static struct role role_of(struct threads *threads, const struct capture_probe *probe)
{
    char name[256];
    for (const struct role_row *row = role_rows; row < role_rows + COUNT_OF(role_rows); row++)
        if (strcmp(row->provider, probe->provider) == 0 && strcmp(row->name, probe->name) == 0)
            return (struct role){
                row->take,
                {find_field(probe, row->number, FIELD_INTEGER),
                 find_field(probe, row->other,
                            row->take == take_census ? FIELD_STRING : FIELD_INTEGER)},
                name_of(threads, probe->function)};
    snprintf(name, sizeof name, "%s::%s:%s", probe->provider, probe->function, probe->name);
    return (struct role){take_mark, {CAPTURE_NO_FIELD, CAPTURE_NO_FIELD}, name_of(threads, name)};
}

static bool assign_roles(struct threads *threads, struct error *error)
{
    name_of(threads, "");
    threads->lost_lane = spans_add_lane(&threads->lanes, true);
    for (uint32_t i = 0; i < capture_reader_probe_count(threads->reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(threads->reader, i);
        struct role role = role_of(threads, probe);
        bool returns = role.take == take_return && !probe->filter[0] &&
                       strncmp(probe->function, "exit", strlen("exit")) != 0;
        if (!VECTOR_PUSH(&threads->roles, role) ||
            (returns && !map_insert(&threads->returning, role.name)))
            return error_no_memory(error);
    }
    return true;
}

/*
 * Half of the switches would show threads that never stop, or never run. The predicate is for the
 * warnings: no track is the idle task's, so a filter that drops it loses nothing but wake-ups.
 */
static void write_program(const struct threads *threads, const struct analyze_capture *capture,
                          struct buffer *text)
{
    const char *separator = NULL;
    buffer_add_string(text, "#pragma D option quiet\n");
    if (threads->has_switches && threads->has_wakeups)
        buffer_add_string(text, "sched:::wakeup {} ");
    for (const struct role_row *row = role_rows; row < role_rows + COUNT_OF(role_rows); row++) {
        if (view_is_recorded(capture, row->provider, row->name) && row->take != take_wakeup &&
            (threads->has_switches || strcmp(row->provider, "sched") != 0) &&
            (separator || row->take != take_census)) {
            buffer_printf(text, "%s%s:::%s", separator ? separator : "", row->provider, row->name);
            separator = ", ";
        }
    }
    buffer_printf(text, "%s /pid != 0/ {}", separator ? "" : ":::");
}

bool analyze_timeline(struct analyze_capture *capture, const struct analyze_options *options,
                      struct analyze_result *result, struct error *error)
{
    static const char *const nothing_optional[][2] = {{0}};
    if (!analyze_is_repeatable(capture)) {
        error_begin(error, 0, "--timeline must know all of a capture's probes, so not from a pipe");
        return error_hint(error, "save it to a file, and name that");
    }
    struct threads threads = {.reader = analyze_reader(capture),
                              .start_time =
                                  capture_reader_status(analyze_reader(capture))->start_time,
                              .has_switches = view_is_recorded(capture, "sched", "off-cpu") &&
                                              view_is_recorded(capture, "sched", "on-cpu"),
                              .has_wakeups = view_is_recorded(capture, "sched", "wakeup")};
    struct buffer program = {0};
    write_program(&threads, capture, &program);
    struct event_view view = {.flag = "--timeline",
                              .needed = buffer_text(&program),
                              .optional = nothing_optional,
                              .visit = visit,
                              .finish = finish,
                              .context = &threads,
                              .choose_fields = choose_fields,
                              .lose = lose};
    threads.out = &view.out;
    bool ok = assign_roles(&threads, error) && view_run(&view, capture, options, result, error);
    buffer_free(&program);
    VECTOR_FREE(&threads.roles);
    VECTOR_FREE(&threads.tracks);
    map_free(&threads.returning);
    map_free(&threads.by_tid);
    spans_free(&threads.lanes);
    interner_free(&threads.names);
    return ok;
}
