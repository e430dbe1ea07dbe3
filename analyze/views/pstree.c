/* --pstree: who started whom, with each process's arguments, times and ending. */
#include <inttypes.h>
#include <stdio.h>

#include "analyze/formats/values.h"
#include "analyze/linux/signals.h"
#include "analyze/linux/states.h"
#include "analyze/replay/narrowing.h"
#include "analyze/views/view.h"
#include "base/escape.h"
#include "format/probes.h"

enum {
    DEEPEST_INDENT = 32,
    NOBODY = 0, /* process 0 is the root of the tree, and stands for none */
};

struct process {
    uint32_t pid, ppid;
    uint32_t parent, first_child, next_sibling;
    uint32_t reached_from, depth;
    uint32_t name, command; /* numbers of texts */
    uint64_t start, end;    /* `end` is 0 while it lives */
    int64_t wall_offset;
    uint64_t cpu_time;
    uint64_t ending, status;
    bool is_older; /* than the capture */
    bool has_run_exec, is_wanted, is_shown;
};

struct pstree {
    const struct analyze_options *options;
    const struct analyze_narrowing *wanted;
    const struct capture_info *info;
    uint64_t start_time, from, until;
    bool has_cpu_time;

    VECTOR(struct process) processes; /* in the order that they were met */
    struct map by_pid;                /* the latest with each pid */
    struct map running_since;         /* by tid; 0 once a thread has left its CPU */
    struct map owners;                /* each of those threads' process */
    struct interner texts;
    struct buffer *out;
};

static void name_process(struct pstree *tree, struct process *process,
                         const struct capture_thread *thread)
{
    const char *name = thread->procname ? thread->procname : thread->execname;
    const char *command = thread->psargs ? thread->psargs : "";
    process->name = interner_add(&tree->texts, name, strlen(name));
    process->command = interner_add(&tree->texts, command, strlen(command));
    tree->out->failed |= process->name == INTERNER_NONE || process->command == INTERNER_NONE;
}

static struct process *add_process(struct pstree *tree, struct process process)
{
    struct map_entry *entry = map_insert(&tree->by_pid, process.pid);
    if (!entry || !VECTOR_PUSH(&tree->processes, process)) {
        tree->out->failed = true;
        return NULL;
    }
    entry->number = tree->processes.count - 1;
    return &tree->processes.items[entry->number];
}

static struct process *find_process(struct pstree *tree, const struct capture_thread *thread,
                                    const struct replay_event *event)
{
    const struct map_entry *entry = map_find(&tree->by_pid, thread->pid);
    if (entry)
        return &tree->processes.items[entry->number];
    struct process process = {.pid = thread->pid,
                              .ppid = thread->ppid,
                              .start = MAX_OF(thread->start_time, tree->start_time),
                              .wall_offset = event->round->wall_offset,
                              .is_older = thread->start_time < tree->start_time};
    name_process(tree, &process, thread);
    return add_process(tree, process);
}

static void charge(struct pstree *tree, struct process *process, uint64_t since, uint64_t until)
{
    since = MAX_OF(since, tree->from);
    process->cpu_time += until > since ? until - since : 0;
}

/* A thread whose first switch takes it off a CPU has run since the capture, or it, began. */
static void switch_thread(struct pstree *tree, struct process *process,
                          const struct capture_thread *thread, uint64_t time, bool comes_on)
{
    bool is_first = !map_find(&tree->running_since, thread->tid);
    struct map_entry *entry = map_insert(&tree->running_since, thread->tid);
    if (!entry) {
        tree->out->failed = true;
        return;
    }
    if (is_first)
        entry->number = MAX_OF(thread->start_time, tree->start_time);
    if (!comes_on && entry->number)
        charge(tree, process, entry->number, time);
    entry->number = comes_on ? time : 0;
}

static void take_process_event(struct pstree *tree, struct process *process,
                               const struct capture_thread *thread,
                               const struct replay_event *event)
{
    const char *name = event->event->probe->name;
    if (strcmp(name, "exec-success") == 0) {
        name_process(tree, process, thread);
        process->has_run_exec = true;
    } else if (strcmp(name, "exit") == 0) {
        process->end = event->event->time;
        process->ending = view_number(event->event, "arg0");
        process->status = view_number(event->event, "arg1");
    } else if (strcmp(name, "create") == 0) {
        add_process(tree,
                    (struct process){.pid = (uint32_t)view_number(event->event, "args[0]->pr_pid"),
                                     .ppid = process->pid,
                                     .parent = (uint32_t)(process - tree->processes.items),
                                     .name = process->name,
                                     .command = process->command,
                                     .start = event->event->time,
                                     .wall_offset = event->round->wall_offset});
    }
}

static void follow_cpu(struct pstree *tree, struct process *process,
                       const struct capture_thread *thread, const struct capture_event *event)
{
    if (strcmp(event->probe->provider, "sched") == 0)
        switch_thread(tree, process, thread, event->time,
                      capture_probe_is(event->probe, PROBE_IS_ON_CPU));
    else if (!map_find(&tree->running_since, thread->tid) &&
             view_number(event, "args[0]->cs_state") == SONPROC)
        switch_thread(tree, process, thread, MAX_OF(thread->start_time, tree->start_time), true);
    else
        return;
    struct map_entry *owner = map_insert(&tree->owners, thread->tid);
    tree->out->failed |= !owner;
    if (owner)
        owner->number = (uint64_t)(process - tree->processes.items);
}

static void visit(void *context, const struct replay_event *event)
{
    struct pstree *tree = context;
    const struct capture_thread *thread = event->thread;
    struct process *process = thread->pid ? find_process(tree, thread, event) : NULL;
    tree->from = event->from;
    if (process) {
        process->is_wanted |= narrowing_takes_thread(tree->wanted, thread);
        if (strcmp(event->event->probe->provider, "proc") == 0)
            take_process_event(tree, process, thread, event);
        else
            follow_cpu(tree, process, thread, event->event);
    }
}

/* Arranging */

static void charge_running_threads(struct pstree *tree)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&tree->running_since, entry));)
        if (entry->number)
            charge(tree, &tree->processes.items[map_find(&tree->owners, entry->key)->number],
                   entry->number, tree->until);
}

/* A process whose creation was not recorded goes under the first that had its parent's pid. */
static void find_parents(struct pstree *tree)
{
    struct process *all = tree->processes.items;
    for (size_t i = tree->processes.count; i-- > 1;)
        map_find(&tree->by_pid, all[i].pid)->number = i;
    for (size_t i = 1; i < tree->processes.count; i++) {
        const struct map_entry *parent = map_find(&tree->by_pid, all[i].ppid);
        if (all[i].parent == NOBODY && parent && all[parent->number].start <= all[i].start)
            all[i].parent = (uint32_t)parent->number;
    }
}

/* Only a crafted capture has a circle of parents. One of its members becomes a root. */
static void break_circles(struct pstree *tree)
{
    struct process *all = tree->processes.items;
    for (uint32_t i = 1; i < tree->processes.count; i++) {
        uint32_t at = i;
        for (; at != NOBODY && !all[at].reached_from; at = all[at].parent)
            all[at].reached_from = i;
        if (at != NOBODY && all[at].reached_from == i)
            all[at].parent = NOBODY;
    }
}

static void link_children(struct pstree *tree)
{
    struct process *all = tree->processes.items;
    for (size_t i = tree->processes.count; i-- > 1;) {
        all[i].next_sibling = all[all[i].parent].first_child;
        all[all[i].parent].first_child = (uint32_t)i;
    }
}

/* Writing */

static const struct interned *text_of(const struct pstree *tree, uint32_t number)
{
    return &tree->texts.entries.items[number];
}

static uint64_t wall_time(const struct pstree *tree, const struct process *process)
{
    uint64_t end = process->end ? process->end : tree->until;
    return end > process->start ? end - process->start : 0;
}

static void write_row(const struct pstree *tree, const struct process *process, uint32_t depth,
                      struct buffer *out)
{
    const struct interned *command = text_of(tree, process->command);
    char wall[48], ending[48] = "unfinished";
    snprintf(wall, sizeof wall, "%s%s", process->is_older || !process->end ? ">" : "",
             units_duration_text(wall_time(tree, process)).text);
    if (process->end && process->ending == ENDING_EXITED)
        snprintf(ending, sizeof ending, "exit %" PRIu64, process->status);
    else if (process->end)
        snprintf(ending, sizeof ending, "%s%s", linux_signal_name(process->status).text,
                 process->ending == ENDING_DUMPED ? ", core" : "");
    buffer_printf(out, "%-15s %9s %9s  %-13s %7" PRIu32 "  ",
                  process->is_older
                      ? "earlier"
                      : moment_clock_text(process->start, process->wall_offset, tree->info).text,
                  wall, tree->has_cpu_time ? units_duration_text(process->cpu_time).text : "-",
                  ending, process->pid);
    buffer_fill(out, ' ', 2 * (size_t)MIN_OF(depth, (uint32_t)DEEPEST_INDENT));
    if (command->size == 0)
        command = text_of(tree, process->name);
    escape_line(out, command->bytes, command->size);
    buffer_add_string(out, process->is_older || process->has_run_exec ? "\n" : " (forked)\n");
}

static void write_object(const struct pstree *tree, const struct process *process, uint32_t depth,
                         struct buffer *out)
{
    buffer_printf(out, "{\"pid\":%" PRIu32 ",\"ppid\":%" PRIu32 ",\"depth\":%" PRIu32 ",\"name\":",
                  process->pid, process->ppid, depth);
    json_string(text_of(tree, process->name)->bytes, out);
    buffer_add_string(out, ",\"command\":");
    json_string(text_of(tree, process->command)->bytes, out);
    if (!process->is_older)
        buffer_printf(out, ",\"start\":\"%s\",\"start_ns\":%" PRIu64 ",\"exec\":%s",
                      moment_clock_text(process->start, process->wall_offset, tree->info).text,
                      process->start - tree->start_time, process->has_run_exec ? "true" : "false");
    buffer_printf(out, ",\"wall_ns\":%" PRIu64, wall_time(tree, process));
    if (tree->has_cpu_time)
        buffer_printf(out, ",\"cpu_ns\":%" PRIu64, process->cpu_time);
    if (process->end && process->ending == ENDING_EXITED)
        buffer_printf(out, ",\"exit\":%" PRIu64, process->status);
    else if (process->end)
        buffer_printf(out, ",\"signal\":\"%s\",\"core\":%s",
                      linux_signal_name(process->status).text,
                      process->ending == ENDING_DUMPED ? "true" : "false");
    buffer_add_string(out, "}\n");
}

/* Parents come before their children. Gives the number of processes that it wrote. */
static size_t write_tree(struct pstree *tree, bool is_text, struct buffer *out)
{
    struct process *all = tree->processes.items;
    size_t count = 0;
    if (is_text)
        buffer_printf(out, "%-15s %9s %9s  %-13s %7s  %s\n", "START", "WALL", "CPU", "END", "PID",
                      "COMMAND");
    for (uint32_t at = all->first_child; at != NOBODY;) {
        struct process *process = &all[at];
        const struct process *parent = &all[process->parent];
        process->is_wanted |= parent->is_wanted || !narrowing_is_set(tree->wanted);
        process->is_shown = process->is_wanted && (!process->end || process->end >= tree->from);
        process->depth = parent->depth + parent->is_shown;
        if (process->is_shown)
            (is_text ? write_row : write_object)(tree, process, process->depth, out);
        count += process->is_shown;
        if (process->first_child != NOBODY) {
            at = process->first_child;
            continue;
        }
        while (at != NOBODY && all[at].next_sibling == NOBODY)
            at = all[at].parent;
        at = all[at].next_sibling;
    }
    return count;
}

static void finish(void *context, const struct analyze_result *result)
{
    struct pstree *tree = context;
    tree->from = result->from;
    tree->until = result->until;
    charge_running_threads(tree);
    find_parents(tree);
    break_circles(tree);
    link_children(tree);
    if (write_tree(tree, analyze_format_traits(tree->options->format).is_text, tree->out) == 0)
        note(&tree->options->notes, "the capture has no such process");
    if (!tree->has_cpu_time)
        note(&tree->options->notes, "for CPU times, record sched:::on-cpu and sched:::off-cpu too");
}

bool analyze_pstree(struct analyze_capture *capture, const struct analyze_options *options,
                    struct analyze_result *result, struct error *error)
{
    static const char *const optional[][2] = {{"sched", "on-cpu"},
                                              {"sched", "off-cpu"},
                                              {"census", "opening"},
                                              {"census", "rotation"},
                                              {"census", "window"},
                                              {"census", "closing"},
                                              {0}};
    struct pstree tree = {.options = options, .wanted = &options->narrowing};
    struct event_view view = {.flag = "--pstree",
                              .needed = "proc:::create, proc:::exec-success, proc:::exit",
                              .optional = optional,
                              .visit = visit,
                              .finish = finish,
                              .context = &tree};
    struct analyze_options whole = *options; /* the wanted processes' descendants are shown too */
    whole.narrowing = (struct analyze_narrowing){0};
    if (!view_check(&view, capture, error))
        return false;
    tree.out = &view.out;
    tree.info = capture_reader_info(analyze_reader(capture));
    tree.start_time = capture_reader_status(analyze_reader(capture))->start_time;
    tree.has_cpu_time = view_is_recorded(capture, "sched", "on-cpu") &&
                        view_is_recorded(capture, "sched", "off-cpu");
    bool ok = (VECTOR_PUSH(&tree.processes, (struct process){0}) || error_no_memory(error)) &&
              narrowing_check(tree.wanted, tree.info, error) &&
              view_run(&view, capture, &whole, result, error);
    VECTOR_FREE(&tree.processes);
    map_free(&tree.by_pid);
    map_free(&tree.running_since);
    map_free(&tree.owners);
    interner_free(&tree.texts);
    return ok;
}
