/* The commands that report on a capture: info and verify. */
#include "edit/inspect.h"

#include <errno.h>

#include "format/recordings.h"
#include "tools/cli/report.h"
#include "tools/dttool/commands.h"

static const struct cli_option info_options[] = {
    {0, "json", NULL, "print one JSON object", CLI_FLAG(struct inspect_style, json)},
    {'a', "all", NULL, "also list the probes that never fired",
     CLI_FLAG(struct inspect_style, lists_all)},
};

static int show_info(struct capture_strings paths, struct inspect_style style)
{
    struct buffer text = {0};
    struct error error;
    bool ok = inspect_info(paths, style, &text, &error) && cli_print(&text, &error);
    buffer_free(&text);
    return ok ? CLI_SUCCESS : cli_fail(PROGRAM_NAME, &error);
}

int dttool_info(int argc, char **argv)
{
    struct inspect_style style = {0};
    const struct cli_group group = {"Options", info_options, COUNT_OF(info_options), &style};
    const struct cli_command command = {
        .name = PROGRAM_NAME " info",
        .usage = "[--json] CAPTURE...",
        .summary = "Says who recorded a capture, where, when and with what program; counts its\n"
                   "events and losses; and lists the kinds of sensitive data that it holds.",
        .groups = &group,
        .group_count = 1,
    };
    struct cli_arguments arguments;
    int status;
    if (dttool_parse(&command, argc, argv, &arguments, &status))
        status = show_info(strings_of(&arguments.operands), style);
    cli_arguments_free(&arguments);
    return status;
}

static int verify_one(const char *label, const char *const *paths, size_t count)
{
    struct buffer text = {0};
    struct error error;
    bool is_whole;
    bool ok =
        inspect_verify((struct capture_strings){paths, count}, label, &text, &is_whole, &error) &&
        cli_print(&text, &error);
    buffer_free(&text);
    if (ok)
        return is_whole ? CLI_SUCCESS : CLI_INCOMPLETE;
    cli_fail(PROGRAM_NAME, &error);
    return error.system_code == EBADMSG ? CLI_INCOMPLETE : CLI_FAILURE;
}

static int worse_of(int one, int other)
{
    return one == CLI_FAILURE || other == CLI_SUCCESS ? one : other;
}

static int verify_each(const struct capture_set *set)
{
    int status = CLI_SUCCESS;
    VECTOR_EACH(each, &set->recordings)
        status = worse_of(status, verify_one(each->first->path, each->paths, each->path_count));
    VECTOR_EACH(file, &set->files)
        if (file->problem)
            status = worse_of(status, verify_one(file->path, &file->path, 1));
    return status;
}

static int verify(const char *const *paths, size_t count)
{
    struct capture_set set;
    struct error error;
    int status = !capture_set_open(&set, paths, count, &error) ? cli_fail(PROGRAM_NAME, &error)
                 : set.recordings.count > 1                    ? verify_each(&set)
                                                               : verify_one(NULL, paths, count);
    capture_set_close(&set);
    return status;
}

int dttool_verify(int argc, char **argv)
{
    static const struct cli_command command = {
        .name = PROGRAM_NAME " verify",
        .usage = "CAPTURE...",
        .summary =
            "Decodes everything in a capture. Exits with 0 if it is whole, and with 3 if it is\n"
            "damaged or cut short, or events were lost while recording. Different recordings\n"
            "are verified each for itself.",
    };
    struct cli_arguments arguments;
    int status;
    if (dttool_parse(&command, argc, argv, &arguments, &status))
        status = verify(arguments.operands.values.items, arguments.operands.values.count);
    cli_arguments_free(&arguments);
    return status;
}
