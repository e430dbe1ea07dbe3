#include "tools/dtanalyze/fleet.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include "format/recordings.h"
#include "tools/cli/output.h"
#include "tools/cli/report.h"
#include "tools/dtanalyze/interrupt.h"
#include "tools/dtanalyze/session.h"

static bool is_for_one_recording(const struct settings *settings)
{
    return settings->program.list || settings->before || settings_view(settings);
}

static bool holds_something(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size > 0;
}

/* A job may be run again. But after `--merge --partial *.dtp`, the first would be lost. */
static bool check_partial(const struct settings *settings, struct error *error)
{
    const char *path = settings->partial;
    if (holds_something(path) && (settings->merges || !partial_is_at(path)))
        return error_set(
            error,
            "--partial names the file to write, and %s exists: remove it, or choose another name",
            path);
    return (!settings->output && settings_is_text(settings)) ||
           error_set(error,
                     "--partial prints no results: give -o and --format to the last --merge");
}

/* A partial holds a capture without events, which a reader would find and take for the whole. */
static bool check_captures(const struct settings *settings, struct error *error)
{
    for (size_t i = 0;
         !settings->merges && !settings->lists_recordings && i < settings->capture_count; i++)
        if (holds_something(settings->captures[i]) && partial_is_at(settings->captures[i]))
            return error_set(error, "%s is a partial, not a capture: give --merge",
                             settings->captures[i]);
    return true;
}

bool fleet_check_settings(const struct settings *settings, struct error *error)
{
    const struct cli_program *program = &settings->program;
    if (!check_captures(settings, error))
        return false;
    if (!settings->partial && !settings->merges && !settings->lists_recordings)
        return true;
    const char *option = settings->lists_recordings ? "--recordings"
                         : settings->merges         ? "--merge"
                                                    : "--partial";
    if (settings->capture_count == 0)
        return error_set(error, "%s needs %s", option, settings->merges ? "partials" : "captures");
    if (is_for_one_recording(settings) || program->compile_only || settings->prompts)
        return error_set(error,
                         "%s does not go with -l, -e, --diff, --prompt or a view such as --summary",
                         option);
    if (settings->lists_recordings)
        return (!settings->partial && !settings->merges && program->sources.count == 0) ||
               error_set(error, "--recordings takes only captures");
    if (program->sources.count == 0)
        return error_set(error, "%s needs the program: give it with -n or -s", option);
    return !settings->partial || check_partial(settings, error);
}

static bool list_recordings(const struct analyze_fleet *fleet, struct error *error)
{
    struct buffer text = {0};
    analyze_fleet_list(fleet, &text);
    bool ok = cli_print(&text, error);
    buffer_free(&text);
    return ok;
}

static bool write_partial(const struct analyze_fleet *fleet, const char *path, struct error *error)
{
    struct buffer file = {0};
    struct cli_output output = {0};
    analyze_fleet_write_partial(fleet, &file);
    bool ok = (!file.failed || error_no_memory(error)) &&
              cli_output_open(&output, path, CLI_OUTPUT_ATOMIC | CLI_OUTPUT_FORCE, error) &&
              session_save(&output, &file, error);
    cli_output_close(&output);
    buffer_free(&file);
    return ok;
}

/* Until the first recording starts, Ctrl-C just ends the process. */
static void show_progress(void *context, size_t done, size_t count)
{
    (void)context;
    if (done == 0)
        interrupt_watch(-1);
    if (done < count)
        cli_status_line("%zu of %zu recordings", done, count);
    else
        cli_status_line("%s", "");
}

/* Recordings that run together each hold a descriptor. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool run(const struct settings *settings, struct analyze_fleet *fleet,
                struct analyze_result *result, struct error *error)
{
    if (settings->lists_recordings)
        return list_recordings(fleet, error);
    if (settings->program.compile_only)
        return analyze_fleet_check(fleet, error);
    if (!settings->partial && !settings->merges)
        allow_many_files();
    if (!analyze_fleet_run(fleet, result, error) ||
        (settings->partial && !write_partial(fleet, settings->partial, error)))
        return false;
    if (settings->partial && settings->strict && result->is_incomplete)
        analyze_fleet_note_warnings(fleet);
    return true;
}

static bool may_be_many(const struct settings *settings)
{
    struct stat status;
    if (is_for_one_recording(settings) || settings->capture_count == 0)
        return false;
    return settings->capture_count > 1 ||
           (stat(settings->captures[0], &status) == 0 && S_ISDIR(status.st_mode));
}

bool fleet_takes_over(const struct settings *settings, int *status)
{
    bool is_asked = settings->partial || settings->merges || settings->lists_recordings;
    if (!is_asked && !may_be_many(settings))
        return false;
    struct session session;
    session_open(&session, settings);
    const struct analyze_fleet_setup setup = {
        .source = session_source(&session, settings->captures, settings->capture_count),
        .merges = settings->merges,
        .makes_partial = settings->partial != NULL,
        .request = cli_program_request(&settings->program),
        .options = session.options,
        .progress = show_progress,
    };
    struct error error;
    struct analyze_result result = {0};
    struct analyze_fleet *fleet = analyze_fleet_open(&setup, &error);
    bool takes_over = !fleet || is_asked || analyze_fleet_recording_count(fleet) > 1;
    if (takes_over)
        *status = fleet && run(settings, fleet, &result, &error) ? session_status(&session, &result)
                                                                 : cli_fail(PROGRAM_NAME, &error);
    session_close(&session);
    analyze_fleet_close(fleet);
    return takes_over;
}
