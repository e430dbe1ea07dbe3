/*
 * A timeline in the JSON of Chrome's Trace Event Format, which Perfetto opens.
 *
 * Viewers draw nonsense from a begin without its end, and a program may well print only entries,
 * or only slow returns. So an entry is kept back on its thread's stack until its return comes, and
 * the two are written as one complete slice. Whatever finds no partner becomes an instant.
 *
 * A wake-up is kept back too, until the woken thread gets a CPU, and then becomes a flow.
 */
#include <inttypes.h>

#include "analyze/formats/formats.h"
#include "analyze/formats/switches.h"
#include "analyze/formats/values.h"
#include "analyze/linux/evidence.h"
#include "base/escape.h"
#include "base/map.h"
#include "base/units.h"
#include "format/probes.h"

enum {
    MOST_OPEN_SLICES = 512
};

/* A firing, with what it printed as members of a JSON object. */
struct mark {
    const struct capture_probe *probe;
    uint64_t time;
    struct buffer members;
};

struct track {
    uint32_t pid, tid;
    bool names_process;
    struct buffer name, process_name;
    VECTOR(struct mark) open;
    struct linux_call call; /* the latest system call that it entered */
};

struct wakeup {
    size_t waker; /* the number of a track */
    uint64_t time;
};

struct timeline {
    struct json_record record;
    struct map track_numbers;   /* by incarnation, from 1 */
    struct map process_numbers; /* what stands for a pid, where those of hosts could collide */
    VECTOR(struct track) tracks;
    struct map wakeups; /* by the woken thread's tid plus its salt */
    uint64_t flow_count;
    struct switches switches;
    struct event_evidence evidence;
    uint64_t evidence_salt;
    struct buffer members;
    bool has_heading, has_table;
};

static const struct pairing {
    const char *opens, *closes;
    const char *name; /* NULL for the probe's function */
} pairings[] = {
    {"entry", "return", NULL},
    {"off-cpu", "on-cpu", "off-cpu"},
};

static const struct pairing *pairing_of(const struct capture_probe *probe)
{
    for (const struct pairing *row = pairings; row < pairings + COUNT_OF(pairings); row++)
        if (strcmp(probe->name, row->opens) == 0 || strcmp(probe->name, row->closes) == 0)
            return row;
    return NULL;
}

static void show_heading(struct print_context *context)
{
    struct timeline *timeline = context->state;

    if (!timeline->has_heading)
        buffer_add_string(context->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n");
    timeline->has_heading = true;
}

static void add_time(const char *name, uint64_t nanoseconds, struct buffer *out)
{
    buffer_printf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, name, nanoseconds / NS_PER_US,
                  nanoseconds % NS_PER_US);
}

/* The name is what was put in the record's scratch buffer. */
static void begin_object(struct print_context *context, char phase, const struct track *track,
                         uint64_t time)
{
    uint64_t start = context->info ? context->info->start_time : 0;

    buffer_printf(context->out,
                  "{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"name\":", phase,
                  track->pid, track->tid);
    json_take(&((struct json_record *)context->state)->scratch, context->out);
    add_time("ts", time - MIN_OF(time, start), context->out);
}

static void add_members(const char *name, const struct mark *mark, struct buffer *out)
{
    buffer_printf(out, "\"%s\":{", name);
    buffer_add(out, mark->members.data, mark->members.size);
    buffer_add_char(out, '}');
    out->failed |= mark->members.failed;
}

static void write_instant(struct print_context *context, const struct track *track,
                          const struct mark *mark)
{
    const struct capture_probe *probe = mark->probe;

    buffer_printf(&((struct json_record *)context->state)->scratch, "%s%s%s", probe->function,
                  probe->function[0] ? ":" : "", probe->name);
    begin_object(context, 'i', track, mark->time);
    buffer_add_string(context->out, ",\"s\":\"t\",\"cat\":");
    json_string(probe->provider, context->out);
    buffer_add_char(context->out, ',');
    add_members("args", mark, context->out);
    buffer_add_string(context->out, "},\n");
}

static void write_slice(struct print_context *context, const struct track *track,
                        const struct mark *begin, const struct mark *end)
{
    const struct pairing *pairing = pairing_of(begin->probe);
    struct buffer *out = context->out;

    buffer_add_string(&((struct json_record *)context->state)->scratch,
                      pairing->name ? pairing->name : begin->probe->function);
    begin_object(context, 'X', track, begin->time);
    add_time("dur", end->time - begin->time, out);
    buffer_add_string(out, ",\"cat\":");
    json_string(begin->probe->provider, out);
    buffer_add_string(out, ",\"args\":{");
    add_members(pairing->opens, begin, out);
    buffer_add_char(out, ',');
    add_members(pairing->closes, end, out);
    buffer_add_string(out, "}},\n");
}

/* Gives up on all but the outermost `kept` of the open slices. */
static void abandon(struct print_context *context, struct track *track, size_t kept)
{
    while (track->open.count > kept) {
        struct mark *mark = &track->open.items[--track->open.count];
        write_instant(context, track, mark);
        buffer_free(&mark->members);
    }
}

static bool is_same_place(const struct capture_probe *a, const struct capture_probe *b)
{
    const struct pairing *pairing = pairing_of(a);

    return pairing == pairing_of(b) && strcmp(a->provider, b->provider) == 0 &&
           (pairing->name ||
            (strcmp(a->function, b->function) == 0 && strcmp(a->module, b->module) == 0));
}

/* System calls do not nest, and neither does time off the CPU. */
static bool excludes(const struct capture_probe *a, const struct capture_probe *b)
{
    return strcmp(a->provider, b->provider) == 0 &&
           (capture_probe_is(a, PROBE_IS_SYSTEM_CALL) || pairing_of(a)->name);
}

static void open_slice(struct print_context *context, struct track *track, const struct mark *mark)
{
    size_t count = track->open.count;

    if (count > 0 && track->open.items[count - 1].time == mark->time) {
        write_instant(context, track, mark); /* a further clause of the same firing */
        return;
    }
    for (size_t i = 0; i < track->open.count; i++)
        if (count == MOST_OPEN_SLICES || excludes(track->open.items[i].probe, mark->probe))
            abandon(context, track, i);

    struct mark copy = {mark->probe, mark->time, {.failed = mark->members.failed}};
    buffer_add(&copy.members, mark->members.data, mark->members.size);
    if (!VECTOR_PUSH(&track->open, copy)) {
        buffer_free(&copy.members);
        context->out->failed = true;
    }
}

static void close_slice(struct print_context *context, struct track *track, const struct mark *mark)
{
    for (size_t i = track->open.count; i-- > 0;) {
        if (!is_same_place(track->open.items[i].probe, mark->probe))
            continue;
        abandon(context, track, i + 1);
        write_slice(context, track, &track->open.items[i], mark);
        buffer_free(&track->open.items[--track->open.count].members);
        return;
    }
    write_instant(context, track, mark);
}

static bool renumber_process(struct timeline *timeline, struct track *track,
                             const struct print_event *event)
{
    struct map_entry *entry = map_insert(&timeline->process_numbers, event->salt + track->pid);

    if (!entry)
        return false;
    if (entry->number == 0)
        entry->number = timeline->process_numbers.count;
    buffer_printf(&track->name, " (%s, pid %" PRIu32 ")", event->origin->host, track->pid);
    buffer_printf(&track->process_name, " (%s, pid %" PRIu32 ")", event->origin->host, track->pid);
    track->pid = (uint32_t)entry->number;
    return true;
}

/* NULL when memory runs out. */
static struct track *find_track(struct timeline *timeline, const struct print_event *event)
{
    const struct capture_thread *thread = event->thread;
    struct map_entry *entry =
        map_insert(&timeline->track_numbers, thread->incarnation + event->salt);

    if (!entry || (entry->number == 0 && !VECTOR_PUSH(&timeline->tracks, (struct track){0})))
        return NULL;
    if (entry->number == 0)
        entry->number = timeline->tracks.count;

    struct track *track = &timeline->tracks.items[entry->number - 1];
    track->pid = thread->pid;
    track->tid = thread->tid;
    track->names_process = thread->pid == thread->tid && thread->pid != 0;
    track->name.size = track->process_name.size = 0;
    buffer_add_string(&track->process_name, thread->procname ? thread->procname : thread->execname);
    buffer_add_string(&track->name, thread->execname);
    return !event->origin || renumber_process(timeline, track, event) ? track : NULL;
}

/* Arguments */

/* Its value is what was put in the record's scratch buffer. */
static void add_text_member(struct timeline *timeline, const char *name)
{
    struct buffer *text = &timeline->record.scratch;

    if (text->size >= 2 && memcmp(text->data + text->size - 2, ", ", 2) == 0)
        text->size -= 2;
    if (text->size == 0)
        return;
    buffer_printf(&timeline->members, ",\"%s\":", name);
    json_take(text, &timeline->members);
}

static void add_system_call(struct print_context *context, struct track *track)
{
    struct timeline *timeline = context->state;
    const struct print_event *event = context->event;
    const struct capture_probe *probe = event->probe;
    struct linux_call *call = &track->call;
    bool is_entry = capture_probe_is(probe, PROBE_IS_ENTRY);
    bool resumes = !is_entry && call->name && strcmp(call->name, probe->function) == 0;
    uint64_t values[LINUX_MAX_ARGUMENTS];

    if (timeline->evidence_salt != event->salt) /* each recording numbers its own probes */
        timeline->evidence.fields.count = 0;
    timeline->evidence_salt = event->salt;
    const struct linux_evidence evidence = evidence_of_event(
        &timeline->evidence, probe, event->values, event->segment, event->thread->cwd);
    if (!resumes)
        *call = (struct linux_call){
            .name = probe->function,
            .signature = linux_signature(probe->function),
            .arguments = probe->arguments,
            .argument_count =
                is_entry ? MIN_OF(probe->argument_count, (uint32_t)LINUX_MAX_ARGUMENTS) : 0,
            .architecture =
                linux_architecture((event->origin ? event->origin : context->info)->architecture),
            .is_32_bit = event->thread->is_32_bit};
    call->evidence = &evidence;
    evidence_arguments(probe, event->values, is_entry ? call->values : values);
    if (is_entry) {
        linux_write_inputs(call, &timeline->record.scratch);
        add_text_member(timeline, "arguments");
    } else {
        call->result = (int64_t)values[0];
        call->error = evidence_error(&timeline->evidence);
        if (resumes)
            linux_write_outputs(call, &timeline->record.scratch);
        add_text_member(timeline, "outputs");
        linux_write_result(call, &timeline->record.scratch);
        add_text_member(timeline, "result");
        call->name = NULL;
    }
    call->evidence = NULL;
}

static void add_function_arguments(struct timeline *timeline, const struct print_event *event)
{
    const struct capture_probe *probe = event->probe;

    for (uint32_t i = 0; i < probe->argument_count; i++)
        if (probe->arguments[i].field != CAPTURE_NO_FIELD)
            buffer_printf(&timeline->members, ",\"arg%" PRIu32 "\":%" PRId64, i,
                          (int64_t)event->values[probe->arguments[i].field]);
}

/* Flows */

static void write_flow_end(struct print_context *context, char phase, const struct track *track,
                           uint64_t time)
{
    struct timeline *timeline = context->state;

    buffer_add_string(&timeline->record.scratch, "wakeup");
    begin_object(context, phase, track, time);
    buffer_printf(context->out, ",\"cat\":\"sched\",\"bp\":\"e\",\"id\":%" PRIu64 "},\n",
                  timeline->flow_count);
}

/* A flow joins two slices. It leaves from the wake-up's instant, and gets one to end at. */
static void write_flow(struct print_context *context, const struct track *track,
                       const struct wakeup *wakeup)
{
    static const struct capture_probe woken = {
        .provider = "sched", .function = "", .name = "woken"};
    struct timeline *timeline = context->state;

    timeline->flow_count++;
    write_flow_end(context, 's', &timeline->tracks.items[wakeup->waker], wakeup->time);
    write_instant(context, track, &(struct mark){.probe = &woken, .time = context->event->time});
    write_flow_end(context, 'f', track, context->event->time);
}

static void follow_wakeups(struct print_context *context, const struct track *track)
{
    struct timeline *timeline = context->state;
    const struct print_event *event = context->event;
    bool is_by_thread = false;
    uint32_t woken = switches_woken(event, &is_by_thread);
    uint64_t key = event->salt + (woken ? woken : event->thread->tid);
    struct map_entry *entry = map_find(&timeline->wakeups, key);

    /* A thread that is woken while it runs goes on, and its next call shows that. */
    if (entry && (woken || capture_probe_is(event->probe, PROBE_IS_ON_CPU) ||
                  capture_probe_is(event->probe, PROBE_IS_SYSTEM_CALL))) {
        if (capture_probe_is(event->probe, PROBE_IS_ON_CPU))
            write_flow(context, track, entry->pointer);
        free(entry->pointer);
        map_remove(&timeline->wakeups, key);
    }
    if (!woken || !is_by_thread)
        return;
    if ((entry = map_insert(&timeline->wakeups, key)) &&
        (entry->pointer = malloc(sizeof(struct wakeup))))
        *(struct wakeup *)entry->pointer =
            (struct wakeup){(size_t)(track - timeline->tracks.items), event->time};
    else
        context->out->failed = true;
    if (entry && !entry->pointer)
        map_remove(&timeline->wakeups, key);
}

/* Firings */

static void gather_members(struct print_context *context, struct track *track)
{
    struct timeline *timeline = context->state;
    const struct print_event *event = context->event;

    timeline->members.size = 0;
    if (event_has_cpu(context))
        buffer_printf(&timeline->members, "\"cpu\":%" PRIu32, event->cpu);
    else
        buffer_add_string(&timeline->members, "\"cpu\":null");
    json_record_take(&timeline->record, &timeline->members);
    if (event->thread && capture_probe_is(event->probe, PROBE_IS_SYSTEM_CALL))
        add_system_call(context, track);
    else if (event->thread && capture_probe_is(event->probe, PROBE_IS_IN_FUNCTION))
        add_function_arguments(timeline, event);
}

static void place_firing(struct print_context *context, struct track *track)
{
    struct timeline *timeline = context->state;
    const struct print_event *event = context->event;
    const struct pairing *pairing = pairing_of(event->probe);

    gather_members(context, track);
    const struct mark mark = {event->probe, event->time, timeline->members};
    if (!pairing || !event->thread || event->is_held)
        write_instant(context, track, &mark);
    else if (strcmp(event->probe->name, pairing->opens) == 0)
        open_slice(context, track, &mark);
    else
        close_slice(context, track, &mark);
    if (!event->thread || event->is_held)
        return;
    follow_wakeups(context, track);
    if (!event->origin && event_has_cpu(context)) /* the CPUs of several hosts would be one */
        switches_take(&timeline->switches, event);
}

static void end_clause(struct print_context *context)
{
    struct timeline *timeline = context->state;
    bool has_output = timeline->record.text.size + timeline->record.values.size > 0;

    if (has_output || !timeline->has_table) {
        struct track nobody = {0};
        struct track *track =
            context->event->thread ? find_track(timeline, context->event) : &nobody;
        if (track)
            place_firing(context, track);
        else
            context->out->failed = true;
    }
    timeline->has_table = false;
}

static void write_counter(struct print_context *context, const struct aggregate_snapshot *snapshot,
                          const uint64_t *keys, const struct aggregate_cell *cell)
{
    struct buffer *name = &((struct json_record *)context->state)->scratch;

    buffer_printf(name, "@%s", aggregation_definition(cell->aggregation)->name);
    for (uint32_t i = 0; i < snapshot->key_count; i++) {
        struct print_value key = print_key_value(snapshot->names, snapshot->key_types[i], keys[i]);
        buffer_add_string(name, i ? ", " : "[");
        value_text(snapshot->names, &key, name);
    }
    buffer_add_string(name, snapshot->key_count ? "]" : "");
    begin_object(context, 'C', &(struct track){0}, context->event->time);
    buffer_printf(context->out, ",\"args\":{\"value\":%" PRId64 "}},\n",
                  aggregate_cell_value(cell));
}

/* What is left at the end has no time, and so no place. */
static void show_table(struct print_context *context, const struct d_format *format,
                       const struct aggregate_snapshot *snapshot)
{
    (void)format;
    ((struct timeline *)context->state)->has_table = true;
    for (size_t i = 0; context->event && i < snapshot->row_count; i++) {
        for (size_t column = 0; column < snapshot->column_count; column++)
            write_counter(context, snapshot, snapshot->rows[i].keys,
                          &snapshot->rows[i].cells[column]);
        context->spill(context);
    }
}

static void write_name(const char *kind, const struct track *track, const struct buffer *name,
                       struct buffer *out)
{
    buffer_printf(out, "{\"ph\":\"M\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32, track->pid,
                  track->tid);
    buffer_printf(out, ",\"name\":\"%s_name\",\"args\":{\"name\":", kind);
    escape_json(out, name->data, name->size);
    buffer_add_string(out, "}},\n");
    out->failed |= name->failed;
}

/* A process whose main thread has no track is named by another of its threads. */
static void name_other_processes(struct print_context *context)
{
    struct timeline *timeline = context->state;
    struct map named = {0};

    VECTOR_EACH(track, &timeline->tracks)
        context->out->failed |= track->names_process && !map_insert(&named, track->pid);
    VECTOR_EACH(track, &timeline->tracks) {
        if (track->pid == 0 || map_find(&named, track->pid))
            continue;
        context->out->failed |= !map_insert(&named, track->pid);
        write_name("process", track, &track->process_name, context->out);
    }
    map_free(&named);
}

static bool finish(struct print_context *context, struct error *error)
{
    struct timeline *timeline = context->state;

    (void)error;
    show_heading(context);
    VECTOR_EACH(track, &timeline->tracks) {
        abandon(context, track, 0);
        write_name("thread", track, &track->name, context->out);
        if (track->names_process)
            write_name("process", track, &track->name, context->out);
        context->spill(context);
    }
    name_other_processes(context);
    buffer_add_string(context->out, "{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"name\":\"process_name\","
                                    "\"args\":{\"name\":\"system\"}}\n]");
    switches_write(&timeline->switches, context);
    buffer_add_string(context->out, "}\n");
    context->out->failed |= timeline->evidence.has_no_memory;
    return true;
}

static void close_timeline(struct print_context *context)
{
    struct timeline *timeline = context->state;

    VECTOR_EACH(track, &timeline->tracks) {
        VECTOR_EACH(mark, &track->open)
            buffer_free(&mark->members);
        VECTOR_FREE(&track->open);
        buffer_free(&track->name);
        buffer_free(&track->process_name);
    }
    for (struct map_entry *entry = NULL; (entry = map_next(&timeline->wakeups, entry));)
        free(entry->pointer);
    map_free(&timeline->wakeups);
    switches_free(&timeline->switches);
    VECTOR_FREE(&timeline->evidence.fields);
    VECTOR_FREE(&timeline->tracks);
    map_free(&timeline->track_numbers);
    map_free(&timeline->process_numbers);
    buffer_free(&timeline->members);
    json_record_free(&timeline->record);
}

const struct print_style format_timeline_style = {
    .state_size = sizeof(struct timeline),
    .reads_fields = true,
    .heading = show_heading,
    .end_clause = end_clause,
    .formatted = json_record_formatted,
    .value = json_record_value,
    .memory = json_record_memory,
    .typed = json_record_typed,
    .table = show_table,
    .finish = finish,
    .close = close_timeline,
};
