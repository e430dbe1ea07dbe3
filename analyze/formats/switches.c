/*
 * A capture may hold only some threads, so each switch is written as two: from its thread to the
 * idle task, and from the idle task to the next. A CPU that ran an unrecorded thread stays blank.
 */
#include "analyze/formats/switches.h"

#include <inttypes.h>

#include "analyze/linux/states.h"
#include "base/escape.h"
#include "base/units.h"
#include "format/probes.h"

/* The kind of a line is one of these or, for a departure, the letter of the thread's new state. */
enum {
    ARRIVES = 'a',
    WAKES = 'w',
    DROPPED = '-', /* an arrival whose departure is not shown, and which would never end */
};

static bool is_sched(const struct print_event *event, const char *name)
{
    return strcmp(event->probe->provider, "sched") == 0 && strcmp(event->probe->name, name) == 0;
}

static uint64_t number_of(const struct print_event *event, const char *field)
{
    uint32_t index = capture_find_field(event->probe, field, FIELD_INTEGER);

    return index == CAPTURE_NO_FIELD ? 0 : event->values[index];
}

uint32_t switches_woken(const struct print_event *event, bool *is_by_thread)
{
    if (!is_sched(event, "wakeup"))
        return 0;
    *is_by_thread = event->thread->tid != 0 && number_of(event, "arg2") <= WAKE_THREAD;
    return (uint32_t)number_of(event, "args[0]->pr_lwpid");
}

static char state_letter(const struct print_event *event)
{
    uint64_t state = number_of(event, "curlwpsinfo->pr_state");

    if (state == SSLEEP && number_of(event, "curlwpsinfo->pr_sname") == 'D')
        return 'D';
    return (char)(state == SRUN ? 'R' : state == SZOMB ? 'X' : state == SSTOP ? 'T' : 'S');
}

static struct switch_line *latest_line(const struct switches *switches, uint32_t tid)
{
    const struct map_entry *entry = map_find(&switches->threads, tid);

    return entry ? &switches->lines.items[entry->number - 1] : NULL;
}

/* `subject` is the thread whose state it changes. */
static void add_line(struct switches *switches, struct switch_line line, uint32_t subject)
{
    struct map_entry *entry = NULL;

    if (line.name != INTERNER_NONE && VECTOR_PUSH(&switches->lines, line) &&
        (entry = map_insert(&switches->threads, subject)))
        entry->number = switches->lines.count;
    switches->has_no_memory |= !entry;
}

static struct switch_line line_of(struct switches *switches, const struct print_event *event,
                                  char kind)
{
    const struct capture_thread *thread = event->thread;
    uint32_t name = interner_add(&switches->names, thread->execname, strlen(thread->execname));

    return (struct switch_line){event->time, event->cpu, thread->pid, thread->tid, name, 0, kind};
}

static void take_wakeup(struct switches *switches, const struct print_event *event, uint32_t woken,
                        bool is_by_thread)
{
    const struct switch_line *latest = latest_line(switches, woken);
    struct switch_line line = line_of(switches, event, WAKES);

    if (latest && (latest->kind == ARRIVES || latest->kind == WAKES || latest->kind == 'R'))
        return;
    line.woken = woken;
    if (!is_by_thread)
        line.pid = line.tid = 0;
    add_line(switches, line, woken);
}

/* Several clauses may print for one firing. */
static void take_switch(struct switches *switches, const struct print_event *event, char kind)
{
    struct switch_line *latest = latest_line(switches, event->thread->tid);

    if (latest && latest->time == event->time && latest->kind == kind)
        return;
    if (latest && latest->kind == ARRIVES && (kind == ARRIVES || latest->cpu != event->cpu))
        latest->kind = DROPPED;
    *(kind == ARRIVES ? &switches->has_arrival : &switches->has_departure) = true;
    add_line(switches, line_of(switches, event, kind), event->thread->tid);
}

void switches_take(struct switches *switches, const struct print_event *event)
{
    bool is_by_thread = false;
    uint32_t woken = switches_woken(event, &is_by_thread), tid = event->thread->tid;

    if (woken != 0)
        take_wakeup(switches, event, woken, is_by_thread);
    else if (tid != 0 && is_sched(event, "enqueue"))
        take_wakeup(switches, event, tid, false);
    else if (tid != 0 && is_sched(event, "on-cpu"))
        take_switch(switches, event, ARRIVES);
    else if (tid != 0 && is_sched(event, "off-cpu"))
        take_switch(switches, event, state_letter(event));
}

/* Perfetto splits a line at spaces and equals signs, so a name gets look-alikes for those. */
static void add_name(const struct switches *switches, const struct switch_line *line,
                     struct buffer *out)
{
    const char *name = line->tid ? switches->names.entries.items[line->name].bytes : "swapper";

    while (*name) {
        size_t size = strcspn(name, " =");
        escape_line(out, name, size);
        name += size;
        if (*name)
            buffer_add_string(out, *name++ == ' ' ? "\u00a0" : "\uff1d");
    }
}

static void add_thread(const struct switches *switches, const char *side,
                       const struct switch_line *line, struct buffer *out)
{
    buffer_printf(out, " %scomm=", side);
    add_name(switches, line, out);
    buffer_printf(out, " %spid=%" PRIu32 " %sprio=120", side, line->tid, side);
}

/* Each mention of a thread renames it, so a woken one is named as in its own latest line. */
static void add_line_text(const struct switches *switches, const struct switch_line *line,
                          uint64_t start, struct buffer *out)
{
    static const struct switch_line idle;
    const struct switch_line *current = line->kind == ARRIVES ? &idle : line;
    uint64_t time = line->time - MIN_OF(line->time, start);

    add_name(switches, current, out);
    buffer_printf(out, "-%" PRIu32 " (%" PRIu32 ") [%03" PRIu32 "] .... %" PRIu64 ".%09" PRIu64,
                  current->tid, current->pid, line->cpu, time / NS_PER_SECOND,
                  time % NS_PER_SECOND);
    if (line->kind == WAKES) {
        buffer_add_string(out, ": sched_waking:");
        add_thread(switches, "", latest_line(switches, line->woken), out);
    } else {
        buffer_add_string(out, ": sched_switch:");
        add_thread(switches, "prev_", current, out);
        buffer_printf(out, " prev_state=%c ==>", line->kind == ARRIVES ? 'R' : line->kind);
        add_thread(switches, "next_", line->kind == ARRIVES ? line : &idle, out);
    }
    buffer_add_char(out, '\n');
}

/* Leaves in `threads` only those that switch. Any other would wait for a CPU for ever. */
static void index_switching_threads(struct switches *switches)
{
    map_free(&switches->threads);
    for (size_t i = 0; i < switches->lines.count; i++) {
        if (switches->lines.items[i].kind == WAKES)
            continue;
        struct map_entry *entry = map_insert(&switches->threads, switches->lines.items[i].tid);
        if (entry)
            entry->number = i + 1;
        switches->has_no_memory |= !entry;
    }
}

void switches_write(struct switches *switches, struct print_context *context)
{
    struct buffer text = {0}, quoted = {0};

    index_switching_threads(switches);
    context->out->failed |= switches->has_no_memory;
    if (!switches->has_arrival || !switches->has_departure || switches->has_no_memory)
        return;
    buffer_add_string(context->out, ",\n\"systemTraceEvents\":\"# tracer: nop\\n");
    VECTOR_EACH(line, &switches->lines) {
        if (line->kind == DROPPED || (line->kind == WAKES && !latest_line(switches, line->woken)))
            continue;
        text.size = quoted.size = 0;
        add_line_text(switches, line, context->info->start_time, &text);
        escape_json(&quoted, text.data, text.size);
        if ((context->out->failed |= text.failed || quoted.failed))
            break;
        buffer_add(context->out, quoted.data + 1, quoted.size - 2);
        context->spill(context);
    }
    buffer_add_char(context->out, '"');
    buffer_free(&text);
    buffer_free(&quoted);
}

void switches_free(struct switches *switches)
{
    VECTOR_FREE(&switches->lines);
    map_free(&switches->threads);
    interner_free(&switches->names);
}
