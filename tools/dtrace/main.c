/* dtrec --live behind the command line of dtrace(8). */
#include <unistd.h>

#include "tools/cli/output.h"
#include "tools/dtrec/job.h"

static const char systemtap_dtrace[] = "/usr/bin/dtrace";

static const struct cli_option options[] = {
    {'o', NULL, "TEXT_FILE", "append the output to a file",
     CLI_TEXT(struct dtrec_settings, output.text_path)},
};

static const char usage[] = "[OPTION]... [MACRO_ARGUMENT...]";

static const char summary[] =
    "Runs a D program live, as dtrace(8) does. To keep the events for other questions, use dtrec.";

static const char examples[] = "sudo dtrace -n 'syscall:::entry { @[execname] = count(); }'\n"
                               "sudo dtrace -s opens.d -c 'make'";

/* Builds with USDT probes run `dtrace -h -s` and `dtrace -G`, and must not mind our being first. */
static void pass_on_build_step(int argc, char **argv)
{
    for (int i = 1; argc > 2 && i < argc && strcmp(argv[i], "--") != 0; i++)
        if ((strcmp(argv[i], "-h") == 0 || strcmp(argv[i], "-G") == 0) &&
            !cli_same_file(systemtap_dtrace, "/proc/self/exe"))
            execv(systemtap_dtrace, argv);
}

int main(int argc, char **argv)
{
    pass_on_build_step(argc, argv);
    struct dtrec_settings settings = {.output.live = true};
    const struct cli_group groups[] = {
        cli_program_group(&settings.program),
        settings_target_group(&settings),
        {"Output", options, COUNT_OF(options), &settings},
    };
    const struct cli_command command = {"dtrace",         usage,   summary, groups,
                                        COUNT_OF(groups), examples};
    int status;
    if (settings_parse_as(&settings, &command, argc, argv, &status))
        status = job_run(&settings);
    settings_free(&settings);
    return status;
}
