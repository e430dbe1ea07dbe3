/*
 * --strace: system calls, signals and exits, as `strace -f -tt -T -y -o FILE` writes them.
 *
 * A call's line is begun at its entry and left open. If its return is the next thing to be shown,
 * the line is finished. Otherwise it is marked as unfinished, and the return gets a line of its
 * own.
 */
#include <inttypes.h>
#include <stdio.h>

#include "analyze/formats/values.h"
#include "analyze/linux/calls.h"
#include "analyze/linux/errors.h"
#include "analyze/linux/evidence.h"
#include "analyze/linux/signals.h"
#include "analyze/views/view.h"
#include "base/escape.h"
#include "base/map.h"
#include "format/probes.h"

enum {
    RESULT_COLUMN = 39,
    SIGNAL_KILL = 9, /* no thread sees this one, so only the exit shows it */
    SIGNAL_SEGV = 11,
    SIGNAL_CHLD = 17,
};

struct traced_thread {
    uint32_t pid, tid;
    uint64_t incarnation;
    struct traced_thread *next; /* of the same process */

    bool has_exited;
    bool is_in_call, is_begun; /* the call's line has been written */
    bool has_entry_time;       /* not if a census found it in the call */
    uint64_t time;
    int64_t wall_offset;
    struct linux_call call;
    struct buffer inputs;
};

struct strace {
    const struct capture_reader *reader;
    const struct capture_info *info;
    uint64_t start_time;
    bool is_text;
    struct buffer *out, scratch;
    size_t line_width;

    struct map threads;               /* by incarnation */
    struct map processes;             /* by pid: the first of its threads */
    struct traced_thread *open_line;  /* whose line lacks its end */
    const struct replay_event *event; /* the one in hand */
    struct event_evidence evidence;
};

/* What the event in hand holds */

static const char *text_in(const struct replay_event *event, uint32_t field)
{
    uint64_t id = field == CAPTURE_NO_FIELD ? 0 : event->event->values[field];
    return id >= FACT_FIRST_ID ? event->round->segment->blobs[id].bytes : NULL;
}

static struct linux_evidence evidence_of(struct strace *strace)
{
    const struct replay_event *event = strace->event;
    return evidence_of_event(&strace->evidence, event->event->probe, event->event->values,
                             event->round->segment, event->thread->cwd);
}

/* Lines */

static void close_line(struct strace *strace)
{
    if (strace->open_line)
        buffer_add_string(strace->out, " <unfinished ...>\n");
    strace->open_line = NULL;
}

static void begin_line(struct strace *strace, const struct traced_thread *thread, uint64_t time,
                       int64_t wall_offset)
{
    struct unit_text clock = moment_clock_text(time, wall_offset, strace->info);
    close_line(strace);
    size_t start = strace->out->size;
    if (strace->is_text)
        buffer_printf(strace->out, "%-5" PRIu32 " %s ", thread->tid, clock.text);
    else
        buffer_printf(strace->out,
                      "{\"time\":\"%s\",\"time_ns\":%" PRId64 ",\"pid\":%" PRIu32
                      ",\"tid\":%" PRIu32,
                      clock.text, (int64_t)(time - strace->start_time), thread->pid, thread->tid);
    strace->line_width = strace->out->size - start;
}

static void begin_event_line(struct strace *strace, const struct traced_thread *thread)
{
    begin_line(strace, thread, strace->event->event->time, strace->event->round->wall_offset);
}

/* A capture's names for its calls are untrusted too. */
static void add_to_line(struct strace *strace, const char *text)
{
    size_t start = strace->out->size;
    escape_line(strace->out, text, strlen(text));
    strace->line_width += strace->out->size - start;
}

static void begin_call(struct strace *strace, struct traced_thread *thread)
{
    begin_line(strace, thread, thread->time, thread->wall_offset);
    thread->is_begun = true;
    if (!strace->is_text) {
        buffer_add_string(strace->out, ",\"call\":");
        json_string(thread->call.name, strace->out);
        return;
    }
    add_to_line(strace, thread->call.name);
    add_to_line(strace, "(");
    add_to_line(strace, buffer_text(&thread->inputs));
    strace->open_line = thread;
}

static void end_call_text(struct strace *strace, struct traced_thread *thread, bool has_returned)
{
    struct buffer *out = strace->out;
    if (!thread->is_begun && thread->is_in_call) {
        begin_call(strace, thread);
    } else if (strace->open_line != thread) {
        begin_event_line(strace, thread);
        add_to_line(strace, "<... ");
        add_to_line(strace, thread->call.name);
        add_to_line(strace, " resumed>");
    }
    strace->open_line = NULL;
    add_to_line(strace, buffer_text(&strace->scratch));
    add_to_line(strace, ") ");
    buffer_fill(out, ' ',
                RESULT_COLUMN + 1 - MIN_OF(strace->line_width, (size_t)RESULT_COLUMN + 1));
    buffer_add_string(out, has_returned ? "= " : "= ?");
    if (has_returned)
        linux_write_result(&thread->call, out);
    uint64_t microseconds = (strace->event->event->time - thread->time) / NS_PER_US;
    if (has_returned && thread->has_entry_time)
        buffer_printf(out, " <%" PRIu64 ".%06" PRIu64 ">", microseconds / 1000000,
                      microseconds % 1000000);
    buffer_add_char(out, '\n');
}

static void end_call_json(struct strace *strace, struct traced_thread *thread, bool has_returned)
{
    const struct linux_error *error = linux_error(thread->call.error);
    struct buffer *out = strace->out;
    begin_call(strace, thread);
    if (thread->is_in_call) {
        buffer_add_string(&thread->inputs, buffer_text(&strace->scratch));
        buffer_add_string(out, ",\"arguments\":");
        json_string(buffer_text(&thread->inputs), out);
    }
    if (!has_returned)
        buffer_add_string(out, ",\"unfinished\":true");
    else
        buffer_printf(out, ",\"result\":%" PRId64, thread->call.result);
    if (has_returned && error)
        buffer_printf(out, ",\"error\":\"%s\"", error->name);
    if (has_returned && thread->has_entry_time)
        buffer_printf(out, ",\"ns\":%" PRIu64, strace->event->event->time - thread->time);
    buffer_add_string(out, "}\n");
}

static void end_call(struct strace *strace, struct traced_thread *thread, bool has_returned)
{
    const struct linux_evidence evidence = evidence_of(strace);
    thread->call.evidence = &evidence;
    strace->scratch.size = 0;
    if (has_returned)
        linux_write_outputs(&thread->call, &strace->scratch);
    if (strace->event->event->time >= strace->event->from)
        (strace->is_text ? end_call_text : end_call_json)(strace, thread, has_returned);
    thread->call.evidence = NULL;
    thread->is_in_call = false;
}

/* A call that will have no return: the capture, or the part of it that was asked for, ends first.
 */
static void abandon_call(struct strace *strace, struct traced_thread *thread)
{
    strace->scratch.size = 0;
    if (!strace->is_text)
        end_call_json(strace, thread, false);
    else if (!thread->is_begun)
        begin_call(strace, thread);
    close_line(strace);
    thread->is_in_call = false;
}

/* Threads */

static struct traced_thread *find_thread(struct strace *strace, const struct capture_thread *record)
{
    struct map_entry *process = map_insert(&strace->processes, record->pid);
    struct map_entry *entry = process ? map_insert(&strace->threads, record->incarnation) : NULL;
    if (entry && !entry->pointer && (entry->pointer = calloc(1, sizeof(struct traced_thread)))) {
        *(struct traced_thread *)entry->pointer = (struct traced_thread){
            .pid = record->pid, .incarnation = record->incarnation, .next = process->pointer};
        process->pointer = entry->pointer;
    }
    struct traced_thread *thread = entry ? entry->pointer : NULL;
    if (thread)
        thread->tid = record->tid;
    strace->out->failed |= !thread;
    return thread;
}

static void write_exit(struct strace *strace, struct traced_thread *thread, uint64_t ending,
                       uint64_t status)
{
    bool has_dumped = ending == ENDING_DUMPED;
    if (thread->is_in_call)
        end_call(strace, thread, false);
    if (thread->has_exited || strace->event->event->time < strace->event->from)
        return;
    thread->has_exited = true;
    begin_event_line(strace, thread);
    if (ending == ENDING_EXITED)
        buffer_printf(strace->out,
                      strace->is_text ? "+++ exited with %" PRIu64 " +++\n"
                                      : ",\"exit\":%" PRIu64 "}\n",
                      status);
    else if (strace->is_text)
        buffer_printf(strace->out, "+++ killed by %s %s+++\n", linux_signal_name(status).text,
                      has_dumped ? "(core dumped) " : "");
    else
        buffer_printf(strace->out, ",\"killed_by\":\"%s\",\"core\":%s}\n",
                      linux_signal_name(status).text, has_dumped ? "true" : "false");
}

static void end_process(struct strace *strace, uint32_t pid, const struct capture_event *event)
{
    struct map_entry *process = map_find(&strace->processes, pid);
    for (struct traced_thread *thread = process ? process->pointer : NULL, *next; thread;
         thread = next) {
        next = thread->next;
        write_exit(strace, thread, view_number(event, "arg0"), view_number(event, "arg1"));
        map_remove(&strace->threads, thread->incarnation);
        buffer_free(&thread->inputs);
        free(thread);
    }
    map_remove(&strace->processes, pid);
}

/* Events */

static struct linux_call call_of(const struct strace *strace, const struct capture_probe *probe)
{
    return (struct linux_call){.name = probe->function,
                               .signature = linux_signature(probe->function),
                               .architecture = linux_architecture(strace->info->architecture),
                               .is_32_bit = strace->event->thread->is_32_bit};
}

static void enter_call(struct strace *strace, struct traced_thread *thread,
                       const struct capture_probe *probe, const uint64_t *values, bool has_time)
{
    const struct replay_event *event = strace->event;
    const struct linux_evidence evidence = evidence_of(strace);
    bool is_shown = event->event->time >= event->from;
    if (thread->is_in_call && is_shown)
        abandon_call(strace, thread);
    thread->call = call_of(strace, probe);
    thread->call.arguments = probe->arguments;
    thread->call.argument_count = MIN_OF(probe->argument_count, (uint32_t)LINUX_MAX_ARGUMENTS);
    memcpy(thread->call.values, values, sizeof thread->call.values);
    thread->call.evidence = &evidence;
    thread->inputs.size = 0;
    linux_write_inputs(&thread->call, &thread->inputs);
    thread->call.evidence = NULL;
    strace->out->failed |= thread->inputs.failed;
    thread->is_in_call = true;
    thread->is_begun = false;
    thread->has_entry_time = has_time;
    thread->time = event->event->time;
    thread->wall_offset = event->round->wall_offset;
    if (is_shown && strace->is_text)
        begin_call(strace, thread);
}

static void take_entry(struct strace *strace, struct traced_thread *thread,
                       const struct capture_event *event)
{
    const struct capture_probe *probe = event->probe;
    uint64_t values[LINUX_MAX_ARGUMENTS];
    evidence_arguments(probe, event->values, values);
    enter_call(strace, thread, probe, values, true);
    if (!linux_call_never_returns(&thread->call))
        return;
    end_call(strace, thread, false);
    if (strcmp(probe->function, "exit") == 0 && thread->tid != thread->pid)
        write_exit(strace, thread, ENDING_EXITED, values[0] & 0xff);
}

static void take_return(struct strace *strace, struct traced_thread *thread,
                        const struct capture_event *event)
{
    const struct capture_probe *probe = event->probe;
    /* Across a gap, a return may be that of a later call with the same name. */
    bool is_paired = thread->is_in_call && strcmp(thread->call.name, probe->function) == 0 &&
                     thread->time >= strace->event->gap_end;
    if (thread->is_in_call && !is_paired && event->time >= strace->event->from)
        abandon_call(strace, thread);
    if (!is_paired) {
        thread->call = call_of(strace, probe);
        thread->is_in_call = thread->has_entry_time = false;
        thread->time = event->time;
        thread->wall_offset = strace->event->round->wall_offset;
    }
    thread->call.result = (int64_t)view_number(event, "arg0");
    evidence_of(strace);
    thread->call.error = evidence_error(&strace->evidence);
    if (thread->is_in_call || !linux_call_forks(&thread->call) || thread->call.result != 0)
        end_call(strace, thread, true);
}

/* A thread that was in a call before the capture began shows it as unfinished from there on. */
static void take_census(struct strace *strace, struct traced_thread *thread,
                        const struct capture_event *event)
{
    const char *name =
        text_in(strace->event, capture_find_field(event->probe, "args[0]->cs_call", FIELD_STRING));
    uint64_t values[LINUX_MAX_ARGUMENTS];
    if (thread->time != 0 || !name || !*name)
        return;
    for (int i = 0; i < LINUX_MAX_ARGUMENTS; i++) {
        char field[32];
        snprintf(field, sizeof field, "args[0]->cs_arg%d", i);
        values[i] = view_number(event, field);
    }
    for (uint32_t i = 0; i < capture_reader_probe_count(strace->reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(strace->reader, i);
        if (capture_probe_is(probe, PROBE_IS_SYSTEM_CALL | PROBE_IS_ENTRY) &&
            strcmp(probe->function, name) == 0) {
            enter_call(strace, thread, probe, values, false);
            return;
        }
    }
}

static void take_signal(struct strace *strace, struct traced_thread *thread,
                        const struct capture_event *event)
{
    uint64_t number = view_number(event, "arg0");
    int32_t code = (int32_t)view_number(event, "args[1]->si_code");
    struct unit_text name = linux_signal_name(number);
    struct buffer *out = strace->out;
    if (event->time < strace->event->from || number == SIGNAL_KILL)
        return;
    begin_event_line(strace, thread);
    if (strace->is_text)
        buffer_printf(out, "--- %s {si_signo=%s, si_code=", name.text, name.text);
    else
        buffer_printf(out, ",\"signal\":\"%s\",\"code\":\"", name.text);
    linux_write_constant(number == SIGNAL_CHLD   ? SET_SIGNAL_CODE_CHILD
                         : number == SIGNAL_SEGV ? SET_SIGNAL_CODE_SEGV
                                                 : SET_SIGNAL_CODE,
                         LINUX_X86, (uint32_t)code, out);
    uint64_t sender = view_number(event, "args[1]->si_pid");
    uint64_t address = view_number(event, "args[1]->si_addr");
    if (!strace->is_text)
        buffer_printf(out, "\",\"sender\":%" PRIu64 ",\"address\":%" PRIu64 "}\n", sender, address);
    else if (number == SIGNAL_SEGV && code > 0)
        buffer_printf(out, address ? ", si_addr=%#" PRIx64 "} ---\n" : ", si_addr=NULL} ---\n",
                      address);
    else if (sender)
        buffer_printf(out, ", si_pid=%" PRIu64 ", si_uid=%" PRIu64 "%s} ---\n", sender,
                      view_number(event, "args[1]->si_uid"), code > 0 ? ", ..." : "");
    else
        buffer_add_string(out, ", ...} ---\n");
}

static void visit(void *context, const struct replay_event *replayed)
{
    struct strace *strace = context;
    const struct capture_event *event = replayed->event;
    struct traced_thread *thread = find_thread(strace, replayed->thread);
    strace->event = replayed;
    if (!thread)
        return;
    if (capture_probe_is(event->probe, PROBE_IS_SYSTEM_CALL))
        (capture_probe_is(event->probe, PROBE_IS_ENTRY) ? take_entry : take_return)(strace, thread,
                                                                                    event);
    else if (strcmp(event->probe->provider, "census") == 0)
        take_census(strace, thread, event);
    else if (strcmp(event->probe->name, "exit") == 0)
        end_process(strace, thread->pid, event);
    else
        take_signal(strace, thread, event);
}

static int by_entry_time(const void *left, const void *right)
{
    const struct traced_thread *const *a = left, *const *b = right;
    return (*a)->time != (*b)->time ? COMPARE((*a)->time, (*b)->time)
                                    : COMPARE((*a)->tid, (*b)->tid);
}

static void finish(void *context, const struct analyze_result *result)
{
    struct strace *strace = context;
    VECTOR(struct traced_thread *) waiting = {0};
    (void)result;
    for (struct map_entry *entry = NULL; (entry = map_next(&strace->threads, entry));)
        if (entry->pointer && ((struct traced_thread *)entry->pointer)->is_in_call)
            strace->out->failed |= !VECTOR_PUSH(&waiting, entry->pointer);
    VECTOR_SORT(&waiting, by_entry_time);
    VECTOR_EACH(thread, &waiting)
        abandon_call(strace, *thread);
    VECTOR_FREE(&waiting);
}

static void free_threads(struct strace *strace)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&strace->threads, entry));) {
        if (entry->pointer)
            buffer_free(&((struct traced_thread *)entry->pointer)->inputs);
        free(entry->pointer);
    }
    map_free(&strace->threads);
    map_free(&strace->processes);
}

bool analyze_strace(struct analyze_capture *capture, const struct analyze_options *options,
                    struct analyze_result *result, struct error *error)
{
    static const char *const optional[][2] = {{"proc", "signal-handle"}, {"proc", "exit"},
                                              {"census", "opening"},     {"census", "rotation"},
                                              {"census", "window"},      {0}};
    struct strace strace = {.reader = analyze_reader(capture),
                            .is_text = analyze_format_traits(options->format).is_text};
    struct event_view view = {.flag = "--strace",
                              .needed = "syscall:::entry, syscall:::return",
                              .optional = optional,
                              .visit = visit,
                              .finish = finish,
                              .context = &strace};
    if (!view_check(&view, capture, error))
        return false;
    strace.info = capture_reader_info(strace.reader);
    strace.start_time = capture_reader_status(strace.reader)->start_time;
    strace.out = &view.out;
    if (!view_is_recorded(capture, "proc", "exit") ||
        !view_is_recorded(capture, "proc", "signal-handle"))
        note(&options->notes, "signals and exits are shown only where proc:::signal-handle and "
                              "proc:::exit were recorded");
    bool ok = view_run(&view, capture, options, result, error) &&
              (!(strace.scratch.failed || strace.evidence.has_no_memory) || error_no_memory(error));
    free_threads(&strace);
    VECTOR_FREE(&strace.evidence.fields);
    buffer_free(&strace.scratch);
    return ok;
}
