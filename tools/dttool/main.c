#include <signal.h>

#include "tools/cli/report.h"
#include "tools/dttool/commands.h"

static const struct {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"info", "say who recorded what, and which sensitive data it holds", dttool_info},
    {"verify", "read everything, and name any damage or loss", dttool_verify},
    {"repair", "copy what can be read of a damaged capture", dttool_repair},
    {"cut", "copy a span of time, some processes or some probes", dttool_cut},
    {"merge", "join a rotated set, or recordings from one boot", dttool_merge},
    {"redact", "replace names, paths and addresses with tokens", dttool_redact},
    {"import", "make a capture of a perf.data", dttool_import},
};

bool dttool_parse(const struct cli_command *command, int argc, char **argv,
                  struct cli_arguments *arguments, int *status)
{
    if (!cli_parse(command, argc, argv, arguments, status))
        return false;
    if (arguments->operands.values.count > 0)
        return true;
    struct error error;
    error_begin(&error, 0, "name a capture, a directory of them, or - for standard input");
    *status = cli_usage_error(command->name, &error);
    return false;
}

/* For --help, --version, and anything else that is not a command. */
static int run_without_command(int argc, char **argv)
{
    struct buffer summary = {0};
    buffer_add_string(&summary,
                      "Inspects and edits captures. Each command has its own --help.\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        buffer_printf(&summary, "  %-8s%s\n", commands[i].name, commands[i].summary);
    const struct cli_command command = {
        .name = PROGRAM_NAME,
        .usage = "COMMAND [OPTION]... CAPTURE... [-o CAPTURE]",
        .summary = buffer_text(&summary),
    };
    struct cli_arguments arguments;
    struct error error;
    int status;
    if (cli_parse(&command, MIN_OF(argc, 2), argv, &arguments, &status)) {
        if (argc > 1)
            error_begin(&error, 0, "there is no command \"%s\"", argv[1]);
        else
            error_begin(&error, 0, "name a command, such as info");
        status = cli_usage_error(PROGRAM_NAME, &error);
    }
    cli_arguments_free(&arguments);
    buffer_free(&summary);
    return status;
}

int main(int argc, char **argv)
{
    /* Failed writes should be errors, so that a half-written output is removed. */
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    return run_without_command(argc, argv);
}
