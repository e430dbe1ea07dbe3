#include "tools/dtrec/settings.h"

#include "base/units.h"
#include "record/rings/ring.h"
#include "tools/cli/report.h"

static bool take_target(struct target_options *targets, char letter, const char *text,
                        struct error *error)
{
    return VECTOR_PUSH(&targets->list, (struct target_option){letter, text}) ||
           error_no_memory(error);
}

static bool take_command(void *target, const char *value, struct error *error)
{
    return take_target(target, 'c', value, error);
}

static bool take_process(void *target, const char *value, struct error *error)
{
    return take_target(target, 'p', value, error);
}

static bool take_facts(void *target, const char *value, struct error *error)
{
    struct dtrec_settings *settings = target;
    for (const char *at = value; *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        const char *fact = arena_copy(&settings->program.arena, at, length);
        if (!fact || !VECTOR_PUSH(&settings->with.values, fact))
            return error_no_memory(error);
        at += length;
    }
    return true;
}

static const struct cli_option target_options[] = {
    {'c', NULL, "COMMAND", "run a command, with no shell, and record until it exits", take_command,
     offsetof(struct dtrec_settings, targets)},
    {'p', NULL, "PID", "record until this process exits", take_process,
     offsetof(struct dtrec_settings, targets)},
    {'b', NULL, "SIZE", "the size of each CPU's ring", CLI_SIZE(struct dtrec_settings, ring_size)},
};

static const struct cli_option options[] = {
    {0, "tree", NULL, "record only the -c and -p processes and their descendants",
     CLI_FLAG(struct dtrec_settings, tree)},
    {0, "cgroup", "PATH", "record only this cgroup and those below it, across restarts",
     CLI_TEXT(struct dtrec_settings, cgroup)},
    {'d', NULL, "DURATION", "stop after this long, such as 30s or 5m",
     CLI_DURATION(struct dtrec_settings, duration)},
    {0, "with", "FACT,...", "also take ustack, stack, fds or vtimestamp at every probe", take_facts,
     0},
    {0, "also", NULL, "record for the -n and -s that follow too, as a program that is not run",
     cli_take_also, offsetof(struct dtrec_settings, program)},
    {0, "also-arg", "VALUE", "a macro argument of that program", cli_take_also_argument,
     offsetof(struct dtrec_settings, program)},
    {0, "plan", NULL, "print what would be attached, filtered and copied, and do nothing",
     CLI_FLAG(struct dtrec_settings, plan)},
    {0, "check", NULL, "say what this machine and user can record, and how to get the rest",
     CLI_FLAG(struct dtrec_settings, check)},
};

static const char usage[] = "[OPTION]... -o CAPTURE [-- MACRO_ARGUMENT...]\n"
                            "[OPTION]... --live\n"
                            "[OPTION]... --plan\n"
                            "[OPTION]... -l\n"
                            "--check";

static const char summary[] =
    "Records the probes that a D program selects, for dtanalyze to run any D program over later.\n"
    "Recording ends at Ctrl-C or exit(), after -d, or when the -c and -p processes have exited.";

static const char examples[] =
    "sudo dtrec --tree -n 'syscall:::' -c 'make' -o make.dtr\n"
    "sudo dtrec -n 'profile-99 { @[ustack()] = count(); }' -d 30s -o cpu.dtr\n"
    "sudo dtrec -n 'syscall:::' --last 30s -o incident.dtr\n"
    "dtrec -s slow.d --plan\n"
    "dtrec -l -P syscall";

static bool check(const struct dtrec_settings *settings, struct error *error)
{
    const struct cli_program *program = &settings->program;
    if (settings->check)
        return program->sources.count == 0 ||
               error_set(error, "--check takes no program; see what one would do with --plan");
    if (program->sources.count == 0 && !program->list)
        return error_set(error, "give a program with -n or -s, or list the probes with -l");
    if (settings->tree && settings->cgroup)
        return error_set(error, "give --tree or --cgroup, not both");
    if (settings->tree && settings->targets.list.count == 0)
        return error_set(error, "--tree needs a command (-c) or a process (-p) to start from");
    if (settings->ring_size > RING_MAX_SIZE)
        return error_set(error, "-b can be at most %s", units_size_text(RING_MAX_SIZE).text);
    return settings->plan || program->list || program->compile_only ||
           output_settings_check(&settings->output, error);
}

struct cli_group settings_target_group(struct dtrec_settings *settings)
{
    return (struct cli_group){"Tracing", target_options, COUNT_OF(target_options), settings};
}

bool settings_parse_as(struct dtrec_settings *settings, const struct cli_command *command, int argc,
                       char **argv, int *status)
{
    settings->name = command->name;
    if (!cli_parse(command, argc, argv, &settings->arguments, status))
        return false;
    struct error error;
    if (!check(settings, &error))
        *status = cli_usage_error(settings->name, &error);
    else if (!cli_program_load(&settings->program, &settings->arguments, 0, &error))
        *status = cli_fail(settings->name, &error);
    else
        return true;
    return false;
}

bool settings_parse(struct dtrec_settings *settings, int argc, char **argv, int *status)
{
    *settings = (struct dtrec_settings){0};
    const struct cli_group groups[] = {
        cli_program_group(&settings->program),
        settings_target_group(settings),
        {"Recording", options, COUNT_OF(options), settings},
        output_settings_group(&settings->output),
        guard_settings_group(&settings->guard),
    };
    const struct cli_command command = {"dtrec",          usage,   summary, groups,
                                        COUNT_OF(groups), examples};
    return settings_parse_as(settings, &command, argc, argv, status);
}

void settings_free(struct dtrec_settings *settings)
{
    VECTOR_FREE(&settings->targets.list);
    VECTOR_FREE(&settings->with.values);
    cli_program_free(&settings->program);
    cli_arguments_free(&settings->arguments);
}
