#include "tools/dttool/destination.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/report.h"
#include "tools/dttool/commands.h"

static const struct cli_option options[] = {
    {'o', NULL, "CAPTURE", "write the new capture here; - is standard output",
     CLI_TEXT(struct destination, path)},
    {0, "force", NULL, "replace a file that is there, unless it is an input",
     CLI_FLAG(struct destination, force)},
};

struct cli_group destination_group(struct destination *destination)
{
    return (struct cli_group){"Output", options, COUNT_OF(options), destination};
}

static const char *as_file(const char *path, const char *standard)
{
    return strcmp(path, "-") == 0 ? standard : path;
}

static bool check_apart(const char *output, const char *input, struct error *error)
{
    struct stat status;
    const char *file = as_file(output, "/dev/stdout");
    if (stat(file, &status) == 0 && S_ISREG(status.st_mode) &&
        cli_same_file(file, as_file(input, "/dev/stdin"))) {
        error_begin(error, 0, "%s is an input, and is never written over", output);
        return error_hint(error, "choose another name for the new capture");
    }
    char *copy = realpath(file, NULL); /* a link may lead into the directory */
    copy = copy ? copy : strdup(file);
    if (!copy)
        return error_no_memory(error);
    bool is_inside = cli_same_file(dirname(copy), input);
    free(copy);
    if (!is_inside)
        return true;
    error_begin(error, 0, "%s would join the files of %s, which is an input", output, input);
    return error_hint(error, "write the new capture outside that directory");
}

bool destination_parse(const struct cli_command *command, const struct destination *destination,
                       int argc, char **argv, struct cli_arguments *arguments, int *status)
{
    struct error error;
    if (!dttool_parse(command, argc, argv, arguments, status))
        return false;
    if (!destination->path) {
        error_begin(&error, 0, "name the new capture with -o");
        *status = cli_usage_error(command->name, &error);
        return false;
    }
    VECTOR_EACH(input, &arguments->operands.values) {
        if (!check_apart(destination->path, *input, &error)) {
            *status = cli_fail(PROGRAM_NAME, &error);
            return false;
        }
    }
    return true;
}

bool destination_open(void *context, struct capture_sink *sink, struct error *error)
{
    struct destination *destination = context;
    unsigned flags = CLI_OUTPUT_ATOMIC | (destination->force ? CLI_OUTPUT_FORCE : 0);
    *sink = capture_sink_for_fd(&destination->output.fd);
    return cli_output_open(&destination->output, destination->path, flags, error);
}
