#include "base/glob.h"
#include "base/probe_names.h"
#include "base/units.h"
#include "edit/copy.h"
#include "format/lacks.h"
#include "format/probes.h"

struct pattern {
    const char *text;
    const char *parts[4]; /* provider, module, function, name */
};

struct cut {
    struct edit_selection wanted;
    VECTOR(struct pattern) patterns;
    VECTOR(const char *) other_probes, processes;
    struct arena arena;
    const struct notes *notes;
    bool has_noted_doubt; /* that a thread which is left out may have been wanted */
};

/* BEGIN, END and ticks read kernel memory from its events, whatever else is kept. */
static bool is_sample_probe(const struct capture_probe *probe)
{
    return capture_probe_is(probe, PROBE_IS_MEMORY_SAMPLE);
}

static bool pattern_matches(const struct pattern *pattern, const struct capture_probe *probe)
{
    return glob_matches(pattern->parts[0], probe->provider) &&
           probe_module_matches(pattern->parts[1], probe->provider, probe->module) &&
           glob_matches(pattern->parts[2], probe->function) &&
           glob_matches(pattern->parts[3], probe->name);
}

static bool keeps_probe(void *context, const struct capture_probe *probe)
{
    const struct cut *cut = context;
    VECTOR_EACH(pattern, &cut->patterns)
        if (pattern_matches(pattern, probe))
            return true;
    return is_sample_probe(probe);
}

static bool has_pid(const struct edit_pids *list, uint32_t pid)
{
    VECTOR_EACH(item, list)
        if (*item == pid)
            return true;
    return false;
}

static bool has_name(const struct capture_strings *globs, const char *name)
{
    VECTOR_EACH(glob, globs)
        if (name && glob_matches(*glob, name))
            return true;
    return false;
}

static bool keeps_thread(const struct cut *cut, const struct capture_thread *thread)
{
    if (has_pid(&cut->wanted.pids, thread->pid) || has_pid(&cut->wanted.trees, thread->pid) ||
        has_pid(&cut->wanted.trees, thread->ppid))
        return true;
    for (uint32_t i = 0; cut->wanted.trees.count > 0 && i < thread->ancestor_count; i++)
        if (has_pid(&cut->wanted.trees, thread->ancestors[i]))
            return true;
    return has_name(&cut->wanted.execnames, thread->execname) ||
           has_name(&cut->wanted.procnames, thread->procname);
}

static void note_doubt(struct cut *cut, const struct capture_thread *dropped)
{
    if (cut->has_noted_doubt)
        return;
    if (has_name(&cut->wanted.execnames, dropped->procname))
        note(cut->notes,
             "--execname leaves out threads of %s that have other names, such as %s\n"
             "to keep the whole process, use --process",
             dropped->procname, dropped->execname);
    else if (cut->wanted.procnames.count > 0 && dropped->inexact & INEXACT_PROCNAME)
        note(
            cut->notes,
            "process %u is left out, as this capture does not know its name; to keep it, add --pid",
            dropped->pid);
    else if (cut->wanted.trees.count > 0 && capture_ancestors_are_cut(dropped))
        note(cut->notes,
             "process %u is left out, but has more ancestors than the capture lists; to keep it, "
             "add --tree %u",
             dropped->pid, dropped->pid);
    else
        return;
    cut->has_noted_doubt = true;
}

static enum verdict judge(void *context, const struct source *source, struct error *error)
{
    (void)error;
    const struct capture_thread *thread = &source->round->segment->threads[source->event->thread];
    if (keeps_thread(context, thread))
        return EVENT_KEEP;
    note_doubt(context, thread);
    return is_sample_probe(source->event->probe) ? EVENT_ANONYMIZE : EVENT_DROP;
}

/*
 * The wall clock may step, so as in dtanalyze, a time on it lies in the first round whose own clock
 * has reached it. A pipe cannot be read ahead, and goes by the clock at its start.
 */
static bool place_edge(const struct edit_job *job, const struct source *source,
                       const struct moment *moment, uint64_t *time, struct error *error)
{
    if (moment->kind == MOMENT_UNSET)
        return true;
    if (!moment_resolve(moment, source->info, source->status, source->wall_offset, time, error))
        return false;
    if (!moment_is_wall_clock(moment) || !source->status->is_seekable)
        return true;
    struct capture_reader *reader =
        capture_reader_open(job->inputs.items, job->inputs.count, NULL, error);
    const struct capture_round *round;
    bool ok = reader != NULL;
    for (uint64_t passed = 0; ok && (ok = capture_reader_next(reader, &round, error)) && round;) {
        ok = moment_resolve(moment, source->info, source->status, round->wall_offset, time, error);
        *time = MAX_OF(*time, passed);
        passed = round->watermark;
        capture_round_release(round);
        if (*time <= passed)
            break;
    }
    capture_reader_close(reader);
    return ok;
}

static void note_wall_step(const struct cut *cut, const struct source *source)
{
    if (!source->status->is_seekable && source->wall_step > NS_PER_MS &&
        (moment_is_wall_clock(&cut->wanted.from) || moment_is_wall_clock(&cut->wanted.to)))
        note(cut->notes,
             "the cut may be %s off: the wall clock stepped, and a pipe is cut by the clock at "
             "its start\nsave it to a file, and cut that",
             units_duration_text(source->wall_step).text);
}

static bool plan_time(const struct edit_job *job, const struct cut *cut, struct copy_plan *plan,
                      struct error *error)
{
    const struct capture_status *status = plan->sources->status;
    if (!place_edge(job, plan->sources, &cut->wanted.from, &plan->from, error) ||
        !place_edge(job, plan->sources, &cut->wanted.to, &plan->until, error))
        return false;
    uint64_t end = status->is_seekable ? status->end_time : UINT64_MAX;
    if (MAX_OF(plan->from, status->start_time) > MIN_OF(plan->until, end)) {
        error_begin(error, 0, "no part of the capture lies between --from and --to");
        return error_hint(error, "dttool info shows when it starts and how long it lasts");
    }
    if (plan->from > status->start_time)
        plan->info.edits.cut_from = plan->from;
    if (plan->until < end)
        plan->info.edits.cut_until = plan->until;
    return true;
}

/* As in D, fields are filled from the right. */
static bool add_pattern(struct cut *cut, const char *text, struct error *error)
{
    struct pattern pattern = {text, {"", "", "", ""}};
    char *copy = arena_string(&cut->arena, text);
    if (!copy)
        return error_no_memory(error);
    int part = 3;
    for (char *colon; (colon = strrchr(copy, ':')); *colon = '\0') {
        if (part == 0)
            return error_set(error, "the probe description %s has more than four fields", text);
        pattern.parts[part--] = colon + 1;
    }
    pattern.parts[part] = copy;
    return VECTOR_PUSH(&cut->patterns, pattern) || error_no_memory(error);
}

static bool check_pattern(const struct pattern *pattern, const struct capture_reader *reader,
                          struct error *error)
{
    for (uint32_t i = 0; i < capture_reader_probe_count(reader); i++)
        if (pattern_matches(pattern, capture_reader_probe(reader, i)))
            return true;
    error_begin(error, 0, "%s matches no probe of this capture", pattern->text);
    return error_hint(error, "dttool info --all lists its probes");
}

static bool remember_probes(struct cut *cut, struct copy_plan *plan)
{
    const struct capture_reader *reader = plan->sources->reader;
    bool ok = true;
    for (size_t i = 0; ok && i < plan->info.other_probes.count; i++)
        ok = VECTOR_PUSH(&cut->other_probes, plan->info.other_probes.items[i]);
    for (uint32_t i = 0; ok && i < capture_reader_probe_count(reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(reader, i);
        if (keeps_probe(cut, probe))
            continue;
        const char *name = arena_printf(&cut->arena, "%s:%s:%s:%s", probe->provider, probe->module,
                                        probe->function, probe->name);
        ok = name && VECTOR_PUSH(&cut->other_probes, name);
    }
    plan->info.other_probes =
        (struct capture_strings){cut->other_probes.items, cut->other_probes.count};
    return ok;
}

static bool plan_probes(struct cut *cut, struct copy_plan *plan, struct error *error)
{
    if (cut->wanted.probes.count == 0)
        return true;
    if (!plan->sources->status->is_seekable) {
        error_begin(error, 0,
                    "a pipe cannot be cut by probe, as its probes are not known in advance");
        return error_hint(error, "save it to a file first");
    }
    VECTOR_EACH(text, &cut->wanted.probes)
        if (!add_pattern(cut, *text, error) ||
            !check_pattern(&cut->patterns.items[cut->patterns.count - 1], plan->sources->reader,
                           error))
            return false;
    plan->keeps_probe = keeps_probe;
    return remember_probes(cut, plan) || error_no_memory(error);
}

static bool cuts_by_process(const struct cut *cut)
{
    return cut->wanted.pids.count + cut->wanted.trees.count + cut->wanted.execnames.count +
               cut->wanted.procnames.count >
           0;
}

static const char *describe_processes(struct cut *cut)
{
    struct buffer text = {0};
    VECTOR_EACH(pid, &cut->wanted.pids)
        buffer_printf(&text, ", pid %u", *pid);
    VECTOR_EACH(pid, &cut->wanted.trees)
        buffer_printf(&text, ", pid %u and its descendants", *pid);
    VECTOR_EACH(name, &cut->wanted.execnames)
        buffer_printf(&text, ", execname %s", *name);
    VECTOR_EACH(name, &cut->wanted.procnames)
        buffer_printf(&text, ", procname %s", *name);
    const char *copy = text.failed ? NULL : arena_string(&cut->arena, buffer_text(&text) + 2);
    buffer_free(&text);
    return copy;
}

/* They may spell out the arguments of a process that is left out. */
static bool forget_commands(struct cut *cut, struct capture_info *info)
{
    struct capture_strings *line = &info->command_line;
    const char **items = arena_array(&cut->arena, line->count + 1, sizeof *items);
    for (size_t i = 0; items && i < line->count; i++)
        items[i] = glob_matches("-c *", line->items[i]) ? "-c" : line->items[i];
    line->items = items;
    info->command = "";
    info->target_commands.count = 0;
    return items != NULL;
}

static bool plan_processes(struct cut *cut, struct copy_plan *plan, struct error *error)
{
    if (!cuts_by_process(cut))
        return true;
    struct capture_strings *earlier = &plan->info.edits.processes;
    const char *description = describe_processes(cut);
    if (!description || !VECTOR_RESERVE(&cut->processes, earlier->count + 1))
        return error_no_memory(error);
    for (size_t i = 0; i < earlier->count; i++)
        cut->processes.items[i] = earlier->items[i];
    cut->processes.items[earlier->count] = description;
    *earlier = (struct capture_strings){cut->processes.items, earlier->count + 1};
    plan->judge = judge;
    return forget_commands(cut, &plan->info) || error_no_memory(error);
}

bool edit_cut(struct edit_job *job, const struct edit_selection *selection, struct error *error)
{
    struct cut cut = {.wanted = *selection, .notes = &job->notes};
    struct source source;
    bool ok = source_open(&source, job->inputs, job->notes, error);
    if (ok) {
        struct copy_plan plan = copy_plan_of(&source);
        plan.context = &cut;
        ok = plan_time(job, &cut, &plan, error) && plan_probes(&cut, &plan, error) &&
             plan_processes(&cut, &plan, error) && copy_write(&plan, job, error);
        if (ok)
            note_wall_step(&cut, &source);
    }
    source_close(&source);
    VECTOR_FREE(&cut.patterns);
    VECTOR_FREE(&cut.other_probes);
    VECTOR_FREE(&cut.processes);
    arena_free(&cut.arena);
    return ok;
}
