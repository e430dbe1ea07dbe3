#include "import/import.h"
#include "tools/cli/progress.h"
#include "tools/cli/report.h"
#include "tools/dttool/commands.h"
#include "tools/dttool/destination.h"

static const struct cli_option options[] = {
    {0, "root", "DIRECTORY", "look for the recorded programs and libraries under this directory",
     CLI_TEXT(struct import_settings, root)},
    {0, "kallsyms", "FILE", "take kernel names from this copy of /proc/kallsyms",
     CLI_TEXT(struct import_settings, kallsyms)},
};

static bool import(const char *path, struct import_settings settings,
                   struct destination *destination, struct error *error)
{
    if (!import_check_settings(&settings, error))
        return false;
    struct cli_progress progress = cli_progress_start();
    settings.progress = cli_progress_hook(&progress);
    struct capture_sink sink;
    struct import *input = import_open(path, &settings, error);
    bool ok = input && destination_open(destination, &sink, error) &&
              import_convert(input, sink, error) && cli_output_commit(&destination->output, error);
    cli_progress_end(&progress);
    cli_output_close(&destination->output);
    import_close(input);
    return ok || error_wrap(error, "cannot import %s", strcmp(path, "-") ? path : "standard input");
}

static int run(const struct cli_command *command, const struct cli_list *paths,
               const struct import_settings *settings, struct destination *destination)
{
    struct error error;
    if (paths->values.count > 1) {
        error_begin(&error, 0, "import takes one perf.data at a time");
        return cli_usage_error(command->name, &error);
    }
    return import(paths->values.items[0], *settings, destination, &error)
               ? CLI_SUCCESS
               : cli_fail(PROGRAM_NAME, &error);
}

int dttool_import(int argc, char **argv)
{
    struct destination destination = {0};
    struct import_settings settings = {.notes = cli_notes(PROGRAM_NAME)};
    const struct cli_group groups[] = {destination_group(&destination),
                                       {"Names", options, COUNT_OF(options), &settings}};
    const struct cli_command command = {
        .name = PROGRAM_NAME " import",
        .usage = "[OPTION]... PERF_DATA|- -o CAPTURE",
        .summary = "Makes a capture of what perf record wrote: samples, call chains and\n"
                   "tracepoints. Function names are looked up now, and travel in the capture.",
        .groups = groups,
        .group_count = COUNT_OF(groups),
        .examples = "dttool import perf.data -o app.dtr\n"
                    "perf record -g -o - ./app | dttool import - -o app.dtr",
    };
    struct cli_arguments arguments;
    int status;
    if (destination_parse(&command, &destination, argc, argv, &arguments, &status))
        status = run(&command, &arguments.operands, &settings, &destination);
    cli_arguments_free(&arguments);
    return status;
}
