/* The commands that make a capture of others: repair, cut, merge and redact. */
#include "edit/edit.h"

#include <inttypes.h>

#include "tools/cli/report.h"
#include "tools/dttool/commands.h"
#include "tools/dttool/destination.h"

/* The options of all four. Each command's table fills its own. */
struct settings {
    struct destination destination;

    struct moment from, to;
    struct pid_list {
        VECTOR(uint32_t) pids;
    } pids, trees;
    struct cli_list execnames, procnames, probes;

    struct cli_list kept;
    const char *key_file, *table;
};

struct editor {
    /* May be NULL. What it refuses is an error of usage. */
    bool (*check)(const struct settings *settings, struct error *error);
    bool (*edit)(struct edit_job *job, const struct settings *settings, struct error *error);
};

static int write_capture(const struct editor *editor, struct settings *settings,
                         const struct cli_list *paths)
{
    struct destination *destination = &settings->destination;
    struct edit_job job = {.inputs = strings_of(paths),
                           .notes = cli_notes(PROGRAM_NAME),
                           .open_output = destination_open,
                           .context = destination};
    struct error error;
    bool ok =
        editor->edit(&job, settings, &error) && cli_output_commit(&destination->output, &error);
    cli_output_close(&destination->output);
    if (!ok)
        return cli_fail(PROGRAM_NAME, &error);
    note(&job.notes, "wrote %" PRIu64 " event%s to %s", job.event_count,
         job.event_count == 1 ? "" : "s", destination->path);
    return CLI_SUCCESS;
}

static int run(const struct cli_command *command, struct editor editor, struct settings *settings,
               int argc, char **argv)
{
    struct cli_arguments arguments;
    struct error error;
    int status;
    if (destination_parse(command, &settings->destination, argc, argv, &arguments, &status))
        status = editor.check && !editor.check(settings, &error)
                     ? cli_usage_error(command->name, &error)
                     : write_capture(&editor, settings, &arguments.operands);
    cli_arguments_free(&arguments);
    VECTOR_FREE(&settings->pids.pids);
    VECTOR_FREE(&settings->trees.pids);
    VECTOR_FREE(&settings->execnames.values);
    VECTOR_FREE(&settings->procnames.values);
    VECTOR_FREE(&settings->probes.values);
    VECTOR_FREE(&settings->kept.values);
    return status;
}

static bool repair(struct edit_job *job, const struct settings *settings, struct error *error)
{
    (void)settings;
    return edit_repair(job, error);
}

int dttool_repair(int argc, char **argv)
{
    struct settings settings = {0};
    const struct cli_group group = destination_group(&settings.destination);
    const struct cli_command command = {
        .name = PROGRAM_NAME " repair",
        .usage = "CAPTURE... -o CAPTURE",
        .summary = "Copies all that can be read into a sound capture with an index. What damage\n"
                   "took is recorded as a loss, so that no analysis mistakes it for quiet.",
        .groups = &group,
        .group_count = 1,
    };
    return run(&command, (struct editor){.edit = repair}, &settings, argc, argv);
}

static bool take_moment(void *target, const char *value, struct error *error)
{
    return moment_parse(value, target, error);
}

static bool take_pid(void *target, const char *value, struct error *error)
{
    uint64_t pid;
    if (!cli_take_number(&pid, value, error))
        return false;
    if (pid > UINT32_MAX)
        return error_set(error, "%s is too large for a process id", value);
    return VECTOR_PUSH(&((struct pid_list *)target)->pids, (uint32_t)pid) || error_no_memory(error);
}

static const struct cli_option cut_options[] = {
    {0, "from", "TIME", "from this offset (90s, -1s) or wall-clock time", take_moment,
     offsetof(struct settings, from)},
    {0, "to", "TIME", "up to this time", take_moment, offsetof(struct settings, to)},
    {'p', "pid", "PID", "this process", take_pid, offsetof(struct settings, pids)},
    {0, "tree", "PID", "this process and its descendants", take_pid,
     offsetof(struct settings, trees)},
    {0, "process", "NAME", "processes while they have this name; * and ? match",
     CLI_LIST(struct settings, procnames)},
    {0, "execname", "NAME", "threads while they have this name; * and ? match",
     CLI_LIST(struct settings, execnames)},
    {'n', "probe", "PROBE", "the probes that match, as in syscall::read:entry",
     CLI_LIST(struct settings, probes)},
};

static bool check_cut(const struct settings *settings, struct error *error)
{
    return settings->from.kind || settings->to.kind || settings->pids.pids.count ||
           settings->trees.pids.count || settings->execnames.values.count ||
           settings->procnames.values.count || settings->probes.values.count ||
           error_set(error, "say what to keep: a time, a process or a probe");
}

static bool cut(struct edit_job *job, const struct settings *settings, struct error *error)
{
    const struct edit_selection selection = {
        .from = settings->from,
        .to = settings->to,
        .pids = {settings->pids.pids.items, settings->pids.pids.count},
        .trees = {settings->trees.pids.items, settings->trees.pids.count},
        .execnames = strings_of(&settings->execnames),
        .procnames = strings_of(&settings->procnames),
        .probes = strings_of(&settings->probes),
    };
    return edit_cut(job, &selection, error);
}

int dttool_cut(int argc, char **argv)
{
    struct settings settings = {0};
    const struct cli_group groups[] = {
        {"What to keep", cut_options, COUNT_OF(cut_options), &settings},
        destination_group(&settings.destination)};
    const struct cli_command command = {
        .name = PROGRAM_NAME " cut",
        .usage = "[OPTION]... CAPTURE... -o CAPTURE",
        .summary = "Copies the events that are within the time, of any process named, and of any\n"
                   "probe named. The copy remembers the cut, and dtanalyze says when it matters.",
        .groups = groups,
        .group_count = COUNT_OF(groups),
        .examples = "dttool cut --from 03:12 --to 03:13 night/ -o incident.dtr\n"
                    "dttool cut --process postgres --probe 'syscall::*write*:' all.dtr -o db.dtr",
    };
    return run(&command, (struct editor){check_cut, cut}, &settings, argc, argv);
}

static bool merge(struct edit_job *job, const struct settings *settings, struct error *error)
{
    (void)settings;
    return edit_merge(job, error);
}

int dttool_merge(int argc, char **argv)
{
    struct settings settings = {0};
    const struct cli_group group = destination_group(&settings.destination);
    const struct cli_command command = {
        .name = PROGRAM_NAME " merge",
        .usage = "CAPTURE... -o CAPTURE",
        .summary =
            "Joins the files of a rotated set, or recordings from one boot of a machine, into\n"
            "one capture in time order. It refuses to count an event twice.",
        .groups = &group,
        .group_count = 1,
    };
    return run(&command, (struct editor){.edit = merge}, &settings, argc, argv);
}

static const struct cli_option redact_options[] = {
    {0, "keep", "NAME", "leave this name, or each part of this path, wherever it occurs",
     CLI_LIST(struct settings, kept)},
    {0, "key-file", "FILE", "make the same tokens as any other run with this secret file",
     CLI_TEXT(struct settings, key_file)},
    {0, "table", "FILE", "write what each token stands for; keep this file to yourself",
     CLI_TEXT(struct settings, table)},
};

static bool check_table(const struct edit_job *job, const struct settings *settings,
                        struct error *error)
{
    bool is_taken = strcmp(settings->table, settings->destination.path) == 0 ||
                    cli_same_file(settings->table, settings->destination.path) ||
                    (settings->key_file && cli_same_file(settings->table, settings->key_file));
    VECTOR_EACH(input, &job->inputs)
        is_taken |= cli_same_file(settings->table, *input);
    return !is_taken ||
           error_set(error, "--table needs a file of its own, not %s", settings->table);
}

static bool redact(struct edit_job *job, const struct settings *settings, struct error *error)
{
    struct edit_redaction redaction = {strings_of(&settings->kept), settings->key_file, NULL};
    if (!settings->table)
        return edit_redact(job, &redaction, error);
    struct buffer text = {0};
    struct cli_output table = {0};
    struct capture_sink sink = capture_sink_for_fd(&table.fd);
    unsigned flags = CLI_OUTPUT_ATOMIC | (settings->destination.force ? CLI_OUTPUT_FORCE : 0);
    redaction.table = &text;
    bool ok = check_table(job, settings, error) &&
              cli_output_open(&table, settings->table, flags, error) &&
              edit_redact(job, &redaction, error) &&
              sink.write(sink.context, text.data, text.size, error) &&
              cli_output_commit(&table, error);
    cli_output_close(&table);
    buffer_free(&text);
    return ok;
}

int dttool_redact(int argc, char **argv)
{
    struct settings settings = {0};
    const struct cli_group groups[] = {
        {"Options", redact_options, COUNT_OF(redact_options), &settings},
        destination_group(&settings.destination)};
    const struct cli_command command = {
        .name = PROGRAM_NAME " redact",
        .usage = "[--keep NAME]... CAPTURE... -o CAPTURE",
        .summary =
            "Replaces strings, paths, command lines, copied buffers, host names, and network\n"
            "and kernel addresses with tokens, in the events and in the embedded program.\n"
            "Equal values get equal tokens, so grouping still works. Times, other numbers\n"
            "and the names of probes and functions stay.",
        .groups = groups,
        .group_count = COUNT_OF(groups),
        .examples = "dttool redact --keep postgres --keep /var/lib slow.dtr -o shared.dtr",
    };
    return run(&command, (struct editor){.edit = redact}, &settings, argc, argv);
}
