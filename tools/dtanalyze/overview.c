#include "tools/dtanalyze/overview.h"

#include <errno.h>

#include "analyze/report/report.h"
#include "base/file.h"
#include "tools/cli/output.h"
#include "tools/dtanalyze/advice.h"
#include "tools/dtanalyze/interrupt.h"

static bool write_page(const struct report *report, struct cli_output *output, struct error *error)
{
    struct buffer page = {0};
    report_write_page(report, &page);
    bool ok = page.failed ? error_no_memory(error)
                          : file_write_all(output->fd, page.data, page.size) ||
                                error_system(error, errno, "cannot write %s", output->path);
    buffer_free(&page);
    return ok && cli_output_commit(output, error);
}

/* Without a summary to hold the warnings, they go to stderr. */
static bool write_text(struct analysis *analysis, const struct report *report, struct error *error)
{
    if (!analysis->settings->summary)
        return report_visit_notes(report, &analysis->notes) || error_no_memory(error);
    if (!cli_console_open(&analysis->console, analysis->settings->output, error))
        return false;
    struct print_sink sink = cli_console_sink(&analysis->console);
    struct buffer text = {0};
    report_write_summary(report, &text);
    bool ok = text.failed ? error_no_memory(error)
                          : sink.write(sink.context, text.data, text.size, error);
    buffer_free(&text);
    return ok;
}

bool overview_run(struct analysis *analysis, int *status, struct error *error)
{
    const struct settings *settings = analysis->settings;
    if (analysis->fd >= 0 || !capture_reader_status(analysis->catalog.reader)->is_seekable) {
        error_begin(error, 0, "%s reads the capture once for each panel, so not from a pipe",
                    settings->report ? "--report" : "--summary");
        return error_hint(error, "save it to a file, and name that");
    }
    const struct report_setup setup = {
        .paths = settings->captures,
        .path_count = settings->capture_count,
        .catalog = &analysis->catalog,
        .from = settings->from,
        .to = settings->to,
        .tuning = settings->tuning,
        .debug_files = analysis->debug_files,
        .interrupted = interrupt_watch(-1),
        .advise = advice_record_command,
    };
    struct cli_output output = {0};
    struct report report = {0};
    bool ok = (!settings->report || cli_output_open(&output, settings->report,
                                                    CLI_OUTPUT_FORCE | CLI_OUTPUT_ATOMIC, error)) &&
              report_make(&report, &setup, error) &&
              (!settings->report || write_page(&report, &output, error)) &&
              write_text(analysis, &report, error);
    *status =
        analysis_status(analysis, &(struct replay_result){.is_incomplete = report.is_incomplete});
    report_free(&report);
    cli_output_close(&output);
    return ok;
}
