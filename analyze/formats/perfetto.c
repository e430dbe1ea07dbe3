/*
 * A timeline in the JSON of Chrome's Trace Event Format, which Perfetto opens.
 *
 * Viewers draw nonsense from a begin without its end, and a program may well print only entries,
 * or only slow returns. So an entry is kept back on its thread's stack until its return comes, and
 * the two are written as one complete slice. Whatever finds no partner becomes an instant.
 */
#include <inttypes.h>

#include "analyze/formats/formats.h"
#include "analyze/formats/values.h"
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
    struct buffer name;
    VECTOR(struct mark) open;
};

struct timeline {
    struct json_record record;
    struct map track_numbers;   /* by incarnation, from 1 */
    struct map process_numbers; /* what stands for a pid, where those of hosts could collide */
    VECTOR(struct track) tracks;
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
    track->name.size = 0;
    buffer_add_string(&track->name, thread->execname);
    return !event->origin || renumber_process(timeline, track, event) ? track : NULL;
}

static void place_mark(struct print_context *context, const struct mark *mark)
{
    const struct print_event *event = context->event;
    const struct pairing *pairing = pairing_of(event->probe);
    struct track nobody = {0};
    struct track *track = event->thread ? find_track(context->state, event) : &nobody;

    if (!track)
        context->out->failed = true;
    else if (!pairing || !event->thread || event->is_held)
        write_instant(context, track, mark);
    else if (strcmp(event->probe->name, pairing->opens) == 0)
        open_slice(context, track, mark);
    else
        close_slice(context, track, mark);
}

static void end_clause(struct print_context *context)
{
    struct timeline *timeline = context->state;
    bool has_output = timeline->record.text.size + timeline->record.values.size > 0;

    if (has_output || !timeline->has_table) {
        timeline->members.size = 0;
        if (event_has_cpu(context))
            buffer_printf(&timeline->members, "\"cpu\":%" PRIu32, context->event->cpu);
        else
            buffer_add_string(&timeline->members, "\"cpu\":null");
        json_record_take(&timeline->record, &timeline->members);
        place_mark(context,
                   &(struct mark){context->event->probe, context->event->time, timeline->members});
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

static void write_name(const char *kind, const struct track *track, struct buffer *out)
{
    buffer_printf(out, "{\"ph\":\"M\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32, track->pid,
                  track->tid);
    buffer_printf(out, ",\"name\":\"%s_name\",\"args\":{\"name\":", kind);
    escape_json(out, track->name.data, track->name.size);
    buffer_add_string(out, "}},\n");
    out->failed |= track->name.failed;
}

static bool finish(struct print_context *context, struct error *error)
{
    struct timeline *timeline = context->state;

    (void)error;
    show_heading(context);
    VECTOR_EACH(track, &timeline->tracks) {
        abandon(context, track, 0);
        write_name("thread", track, context->out);
        if (track->names_process)
            write_name("process", track, context->out);
        context->spill(context);
    }
    buffer_add_string(context->out, "{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"name\":\"process_name\","
                                    "\"args\":{\"name\":\"system\"}}\n]}\n");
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
    }
    VECTOR_FREE(&timeline->tracks);
    map_free(&timeline->track_numbers);
    map_free(&timeline->process_numbers);
    buffer_free(&timeline->members);
    json_record_free(&timeline->record);
}

const struct print_style format_timeline_style = {
    .state_size = sizeof(struct timeline),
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
