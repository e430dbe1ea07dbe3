#include "tools/dtanalyze/settings.h"

#include <strings.h>
#include <unistd.h>

#include "tools/cli/output.h"
#include "tools/cli/report.h"
#include "tools/dtanalyze/fleet.h"

static bool take_moment(void *target, const char *value, struct error *error)
{
    return moment_parse(value, target, error);
}

static bool take_path(void *target, const char *value, struct error *error)
{
    static const char *const names[] = {[ANALYZE_PATH_AUTO] = "auto",
                                        [ANALYZE_PATH_ORDERED] = "ordered",
                                        [ANALYZE_PATH_COLUMNAR] = "columnar"};
    for (size_t path = 0; path < COUNT_OF(names); path++) {
        if (strcmp(value, names[path]) == 0) {
            *(enum analyze_path *)target = (enum analyze_path)path;
            return true;
        }
    }
    return error_set(error, "'%s' is not auto, ordered or columnar", value);
}

static bool take_thread_count(void *target, const char *value, struct error *error)
{
    enum {
        MOST_THREADS = 1024
    };
    char *end;
    long count = strtol(value, &end, 10);
    if (*end != '\0' || count < 1 || count > MOST_THREADS)
        return error_set(error, "'%s' is not a number from 1 to %d", value, MOST_THREADS);
    *(uint32_t *)target = (uint32_t)count;
    return true;
}

bool settings_take_id(void *target, const char *value, struct error *error)
{
    uint64_t id;
    if (!cli_take_number(&id, value, error) || id == 0 || id > INT32_MAX)
        return error_set(error, "'%s' is not the id of a process or a thread", value);
    *(uint32_t *)target = (uint32_t)id;
    return true;
}

static bool take_another_id(void *target, const char *value, struct error *error)
{
    uint32_t id;
    return settings_take_id(&id, value, error) &&
           (VECTOR_PUSH(&((struct id_list *)target)->values, id) || error_no_memory(error));
}

static bool take_format(void *target, const char *value, struct error *error)
{
    return (*(const struct analyze_format **)target = analyze_format_find(value, error)) != NULL;
}

static const struct cli_option view_options[] = {
    {0, "summary", NULL, "show what went wrong, and what the capture holds, in a screen of text",
     CLI_FLAG(struct settings, summary)},
    {0, "report", "FILE.html", "the same with charts and flame graphs, in one page",
     CLI_TEXT(struct settings, report)},
    {0, "explore", "FILE.html", "write a page that holds the capture, a timeline and a D console",
     CLI_TEXT(struct settings, explore)},
    {0, "why", "TID", "follow the thread's longest wait, from waker to waker, to its cause",
     settings_take_id, offsetof(struct settings, why.tid)},
    {0, "at", "TIME", "with --why, its wait at that time; --from and --to give a whole window",
     take_moment, offsetof(struct settings, why.at)},
    {0, "strace", NULL, "show the system calls as strace -f -tt -T -y does",
     CLI_FLAG(struct settings, strace)},
    {0, "pstree", NULL, "show who started whom, with times and how each process ended",
     CLI_FLAG(struct settings, pstree)},
    {0, "timeline", NULL, "print each thread's states, calls and wake-ups, as JSON",
     CLI_FLAG(struct settings, timeline)},
    {0, "format", "NAME", "text, json, csv, folded, flamegraph, pprof or perfetto", take_format,
     offsetof(struct settings, format)},
    {0, "diff", "BEFORE",
     "show how the aggregations, or the summary, have changed since that capture",
     CLI_TEXT(struct settings, before)},
    {0, "no-scale", NULL, "with --diff, do not allow for duration and sample rate",
     CLI_FLAG(struct settings, is_unscaled)},
};

static const struct cli_option narrowing_options[] = {
    {0, "pid", "PID", "only this process; each of these four may be repeated", take_another_id,
     offsetof(struct settings, pids)},
    {0, "tid", "TID", "only this thread", take_another_id, offsetof(struct settings, tids)},
    {0, "process", "NAME", "only processes with this name", CLI_LIST(struct settings, processes)},
    {0, "cgroup", "PATH", "only this cgroup and those below it",
     CLI_LIST(struct settings, cgroups)},
};

static const struct cli_option fleet_options[] = {
    {0, "partial", "FILE", "write the aggregations there for --merge, in place of running END",
     CLI_TEXT(struct settings, partial)},
    {0, "merge", NULL, "combine partials of the same program, given in place of captures",
     CLI_FLAG(struct settings, merges)},
    {0, "recordings", NULL, "list the recording and the host of each file",
     CLI_FLAG(struct settings, lists_recordings)},
};

static const struct cli_option tuning_options[] = {
    {0, "explain", NULL, "say which path the program takes, and why; with -e, only that",
     CLI_FLAG(struct analyze_tuning, explains)},
    {0, "path", "NAME", "auto, ordered or columnar; the output is the same", take_path,
     offsetof(struct analyze_tuning, path)},
    {0, "threads", "N", "analyze on N threads, in place of one for each core", take_thread_count,
     offsetof(struct analyze_tuning, thread_count)},
    {0, "memory-limit", "SIZE",
     "limit the program's state; a capture's own program has a default limit",
     CLI_SIZE(struct analyze_tuning, memory_limit)},
    {0, "no-vector", NULL, "use portable code in place of vector instructions",
     CLI_FLAG(struct analyze_tuning, avoids_vectors)},
};

static const struct cli_option options[] = {
    {'o', NULL, "TEXT_FILE", "append the output to a file", CLI_TEXT(struct settings, output)},
    {0, "from", "TIME", "start at 90s, -1s (from the end), 03:12:45 or a date and time",
     take_moment, offsetof(struct settings, from)},
    {0, "to", "TIME", "stop there", take_moment, offsetof(struct settings, to)},
    {0, "prompt", NULL, "ask for one program after another", CLI_FLAG(struct settings, prompts)},
    {0, "strict", NULL, "exit with 3 after damage, loss or a possible undercount",
     CLI_FLAG(struct settings, strict)},
    {0, "debug-dir", "DIRECTORY", "add names, inlined frames and lines from debug files there",
     CLI_LIST(struct settings, debug_directories)},
    {0, "debuginfod", "URL", "the same from a debuginfod server",
     CLI_TEXT(struct settings, debug_servers)},
    {0, "perf-map", "FILE", "name generated code from this perf-PID.map",
     CLI_LIST(struct settings, perf_maps)},
};

static const char usage[] = "[OPTION]... CAPTURE... [-- MACRO_ARGUMENT...]\n"
                            "[OPTION]... DIRECTORY|- [-- MACRO_ARGUMENT...]";

static const char summary[] =
    "Runs a D program over a capture that dtrec recorded, and prints what DTrace would have.\n"
    "With no program, it replays the one that was recorded. With no capture, it runs BEGIN, END,\n"
    "ERROR and tick-N on a virtual clock.";

static const char examples[] =
    "dtanalyze app.dtr\n"
    "dtanalyze --summary app.dtr\n"
    "dtanalyze --report app.html app.dtr\n"
    "dtanalyze --explore app.html app.dtr\n"
    "dtanalyze --why 4182 app.dtr\n"
    "dtanalyze --strace --process nginx app.dtr\n"
    "dtanalyze -l app.dtr\n"
    "dtanalyze --prompt app.dtr\n"
    "dtanalyze -n 'syscall:::entry { @[execname, probefunc] = count(); }' app.dtr\n"
    "dtanalyze -s slow.d --from -5s app.dtr\n"
    "dtanalyze -s cpu-profile.d --format flamegraph app.dtr -o cpu.svg\n"
    "dtanalyze -s syscall-counts.d --diff old.dtr new.dtr\n"
    "ssh box sudo dtrec -n 'syscall::openat:' -o - | dtanalyze -";

static bool check_output(const struct settings *settings, struct error *error)
{
    const char *output = settings->output;
    if (!output)
        return true;
    const char *extension = strrchr(output, '.');
    bool is_capture = extension && strcmp(extension, ".dtr") == 0;
    for (size_t i = 0; i < settings->capture_count; i++)
        is_capture |= cli_same_file(output, settings->captures[i]);
    is_capture |= settings->before && cli_same_file(output, settings->before);
    return !is_capture ||
           error_set(error, "-o names a file for the text of the results, and %s is a capture",
                     output);
}

static bool check_page(const struct settings *settings, const char *flag, const char *path,
                       struct error *error)
{
    const char *extension = strrchr(path, '.');
    if (!extension || (strcasecmp(extension, ".html") != 0 && strcasecmp(extension, ".htm") != 0))
        return error_set(error, "%s names the page to write, as in %s app.html app.dtr", flag,
                         flag);
    for (size_t i = 0; i < settings->capture_count; i++)
        if (cli_same_file(path, settings->captures[i]))
            return error_set(error, "%s would replace the capture %s", flag, path);
    return true;
}

static bool check_overview(const struct settings *settings, struct error *error)
{
    const struct cli_program *program = &settings->program;
    struct analyze_format_traits format = analyze_format_traits(settings->format);
    const char *flag = settings->report ? "--report" : "--summary";
    if (settings->report && !check_page(settings, flag, settings->report, error))
        return false;
    if (settings->capture_count == 0)
        return error_set(error, "%s needs a capture", flag);
    if (program->sources.count > 0 || program->list || program->compile_only)
        return error_set(error, "%s runs programs of its own, so it takes no other, nor -e or -l",
                         flag);
    if (settings->report && (settings->before || (!settings->summary && !format.is_text)))
        return error_set(error, "--report takes neither --diff nor --format; --summary does");
    if (!format.is_text && strcmp(format.name, "json") != 0)
        return error_set(error, "--summary gives text or json, not %s", format.name);
    return settings->summary || !settings->output ||
           error_set(error, "--report names its own file, and takes no -o");
}

const char *settings_view(const struct settings *settings)
{
    return settings->why.tid    ? "--why"
           : settings->strace   ? "--strace"
           : settings->pstree   ? "--pstree"
           : settings->timeline ? "--timeline"
           : settings->explore  ? "--explore"
           : settings->report   ? "--report"
           : settings->summary  ? "--summary"
                                : NULL;
}

struct analyze_narrowing settings_narrowing(const struct settings *settings)
{
    return (struct analyze_narrowing){
        {settings->pids.values.items, settings->pids.values.count},
        {settings->tids.values.items, settings->tids.values.count},
        {settings->processes.values.items, settings->processes.values.count},
        {settings->cgroups.values.items, settings->cgroups.values.count}};
}

static bool is_narrowed(const struct settings *settings)
{
    return settings->pids.values.count > 0 || settings->tids.values.count > 0 ||
           settings->processes.values.count > 0 || settings->cgroups.values.count > 0;
}

/* Whoever asks for a part must not be left thinking that the page holds only that. */
static bool check_explore(const struct settings *settings, struct error *error)
{
    const struct cli_program *program = &settings->program;
    if (!check_page(settings, "--explore", settings->explore, error))
        return false;
    if (settings->capture_count == 0)
        return error_set(error, "--explore needs a capture");
    if (is_narrowed(settings) || settings->from.kind != MOMENT_UNSET ||
        settings->to.kind != MOMENT_UNSET)
        return error_set(error,
                         "--explore takes the whole capture: dttool cut makes a smaller one");
    if (program->sources.count > 0 || program->list || program->compile_only || settings->before ||
        settings->format || settings->output || settings->report || settings->summary ||
        settings->debug_directories.values.count > 0 || settings->debug_servers ||
        strcmp(settings_view(settings), "--explore") != 0)
        return error_set(error, "--explore takes only captures: the page asks the questions");
    return true;
}

static bool check_narrowing(const struct settings *settings, struct error *error)
{
    if (!is_narrowed(settings))
        return true;
    if (settings->why.tid)
        return error_set(error, "--why follows wakers into any process, so it cannot be narrowed");
    return !settings->merges ||
           error_set(error, "partials hold no threads: narrow the runs that make them");
}

/* --why, --strace, --pstree and --timeline. */
static bool check_event_view(const struct settings *settings, struct error *error)
{
    const struct cli_program *program = &settings->program;
    struct analyze_format_traits format = analyze_format_traits(settings->format);
    const char *flag = settings_view(settings);
    int count = (settings->why.tid != 0) + settings->strace + settings->pstree + settings->timeline;
    bool has_at = settings->why.at.kind != MOMENT_UNSET;
    if (has_at && !settings->why.tid)
        return error_set(error, "--at goes with --why");
    if (count == 0)
        return true;
    if (settings->capture_count == 0)
        return error_set(error, "%s needs a capture", flag);
    if (has_at && (settings->from.kind != MOMENT_UNSET || settings->to.kind != MOMENT_UNSET))
        return error_set(error, "--why takes either --at, for one wait, or --from and --to");
    if (count > 1 || program->sources.count > 0 || program->list || program->compile_only ||
        settings->before || settings->report || settings->summary)
        return error_set(error, "%s takes no program and no other view", flag);
    return format.is_text || strcmp(format.name, "json") == 0 ||
           error_set(error, "%s gives text or json, not %s", flag, format.name);
}

static bool check_views(const struct settings *settings, struct error *error)
{
    struct analyze_format_traits format = analyze_format_traits(settings->format);
    bool uses_stdout = !settings->output || strcmp(settings->output, "-") == 0;
    if (settings->program.list && (settings->before || !format.is_text))
        return error_set(error, "-l lists probes as text, and takes neither --format nor --diff");
    if (settings->before && settings->capture_count == 0)
        return error_set(error, "--diff takes two captures, as in --diff old.dtr new.dtr");
    if (settings->before && !format.compares && !settings->summary)
        return error_set(error, "--diff gives text, folded or flamegraph, not %s", format.name);
    if (settings->is_unscaled && !settings->before)
        return error_set(error, "--no-scale goes with --diff");
    if (format.is_binary && uses_stdout && isatty(STDOUT_FILENO))
        return error_set(error, "--format %s is binary: name a file with -o", format.name);
    return true;
}

static bool check(const struct settings *settings, struct error *error)
{
    if ((settings->explore && !check_explore(settings, error)) ||
        ((settings->report || settings->summary) && !check_overview(settings, error)) ||
        !check_event_view(settings, error) || !check_narrowing(settings, error) ||
        !check_views(settings, error) || !fleet_check_settings(settings, error))
        return false;
    if (settings->capture_count == 0) {
        if (settings->program.sources.count == 0 && !settings->program.list)
            return error_set(error, "give a capture, a program (-n or -s), or both");
        if (settings->from.kind > MOMENT_AFTER_START || settings->to.kind > MOMENT_AFTER_START)
            return error_set(error, "with no capture, --from and --to take an offset such as 90s");
    }
    for (size_t i = 0; i < settings->capture_count; i++)
        if (strcmp(settings->captures[i], "-") == 0 && isatty(STDIN_FILENO))
            return error_set(error, "- reads a capture from standard input, which is a terminal");
    return check_output(settings, error);
}

bool settings_parse(struct settings *settings, int argc, char **argv, int *status)
{
    *settings = (struct settings){0};
    const struct cli_group groups[] = {
        cli_program_group(&settings->program),
        {"Replay", options, COUNT_OF(options), settings},
        {"Views", view_options, COUNT_OF(view_options), settings},
        {"Narrowing", narrowing_options, COUNT_OF(narrowing_options), settings},
        {"Many hosts", fleet_options, COUNT_OF(fleet_options), settings},
        {"Speed", tuning_options, COUNT_OF(tuning_options), &settings->tuning},
    };
    const struct cli_command command = {PROGRAM_NAME,     usage,   summary, groups,
                                        COUNT_OF(groups), examples};
    if (!cli_parse(&command, argc, argv, &settings->arguments, status))
        return false;
    settings->captures = settings->arguments.operands.values.items;
    settings->capture_count = settings->arguments.before_dashes;

    struct error error;
    if (!check(settings, &error))
        *status = cli_usage_error(PROGRAM_NAME, &error);
    else if (!cli_program_load(&settings->program, &settings->arguments, settings->capture_count,
                               &error))
        *status = cli_fail(PROGRAM_NAME, &error);
    else
        return true;
    return false;
}

void settings_free(struct settings *settings)
{
    cli_program_free(&settings->program);
    VECTOR_FREE(&settings->pids.values);
    VECTOR_FREE(&settings->tids.values);
    VECTOR_FREE(&settings->processes.values);
    VECTOR_FREE(&settings->cgroups.values);
    VECTOR_FREE(&settings->debug_directories.values);
    VECTOR_FREE(&settings->perf_maps.values);
    cli_arguments_free(&settings->arguments);
}
