#include "tools/cli/report.h"
#include "tools/dttool/commands.h"
#include "tools/dttool/edit/copy.h"

static int repair(const struct cli_list *paths, const struct destination *destination)
{
    struct source source;
    struct error error;
    bool ok = source_open(&source, paths->values.items, paths->values.count, &error);
    if (ok) {
        struct copy_plan plan = copy_plan_of(&source);
        ok = copy_write(&plan, destination, &error);
    }
    source_close(&source);
    return ok ? CLI_SUCCESS : cli_fail(PROGRAM_NAME, &error);
}

int dttool_repair(int argc, char **argv)
{
    struct destination destination = {0};
    const struct cli_group group = destination_group(&destination);
    const struct cli_command command = {
        .name = PROGRAM_NAME " repair",
        .usage = "CAPTURE... -o CAPTURE",
        .summary = "Copies all that can be read into a sound capture with an index. What damage\n"
                   "took is recorded as a loss, so that no analysis mistakes it for quiet.",
        .groups = &group,
        .group_count = 1,
    };
    struct cli_arguments arguments;
    int status;
    if (destination_parse(&command, &destination, argc, argv, &arguments, &status))
        status = repair(&arguments.operands, &destination);
    cli_arguments_free(&arguments);
    return status;
}
