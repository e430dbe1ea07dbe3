#include "tools/cli/listing.h"
#include "tools/cli/report.h"
#include "tools/cli/samples.h"
#include "tools/dtanalyze/fleet.h"
#include "tools/dtanalyze/heap.h"
#include "tools/dtanalyze/interrupt.h"
#include "tools/dtanalyze/prompt/prompt.h"
#include "tools/dtanalyze/session.h"
#include "web/explore.h"

struct listing {
    struct buffer text;
    bool verbose;
};

static void list_probe(void *context, const struct capture_probe *probe)
{
    struct listing *listing = context;
    cli_listing_row(&listing->text, probe, listing->verbose);
}

static bool list(struct session *session, const struct analyze_capture *capture,
                 const struct analyze_query *query, struct error *error)
{
    struct listing listing = {.verbose = session->settings->program.verbose};
    cli_listing_header(&listing.text);
    bool ok = analyze_list(capture, query, list_probe, &listing, error) &&
              session_print(session, &listing.text, error);
    buffer_free(&listing.text);
    return ok;
}

static bool show_changes(struct session *session, struct analyze_capture *capture,
                         struct analyze_result *result, struct error *error)
{
    const struct settings *settings = session->settings;
    struct analyze_capture *before = session_open_capture(session, &settings->before, 1, error);
    struct buffer text = {0};
    bool ok = before &&
              analyze_changes(capture, before, !settings->is_unscaled, &session->options, &text,
                              result, error) &&
              session_print(session, &text, error);
    buffer_free(&text);
    analyze_close(before);
    return ok;
}

static bool show_overview(struct session *session, struct analyze_capture *capture,
                          struct analyze_result *result, struct error *error)
{
    const struct settings *settings = session->settings;
    if (!analyze_is_repeatable(capture)) {
        error_begin(error, 0, "%s reads the capture twice, so not from a pipe",
                    settings->report ? "--report" : "--summary");
        return error_hint(error, "save it to a file, and name that");
    }
    interrupt_watch(-1);
    if (settings->before)
        return show_changes(session, capture, result, error);
    struct cli_output output = {0};
    struct buffer page = {0}, summary = {0};
    bool ok = (!settings->report || cli_output_open(&output, settings->report,
                                                    CLI_OUTPUT_FORCE | CLI_OUTPUT_ATOMIC, error)) &&
              analyze_overview(capture, &session->options, settings->report ? &page : NULL,
                               settings->summary ? &summary : NULL, result, error) &&
              (!settings->report || session_save(&output, &page, error)) &&
              (!settings->summary || session_print(session, &summary, error));
    buffer_free(&page);
    buffer_free(&summary);
    cli_output_close(&output);
    return ok;
}

static bool write_explorer(const struct session *session, const struct analyze_capture *capture,
                           struct error *error)
{
    const struct settings *settings = session->settings;
    const struct capture_strings paths = {settings->captures, settings->capture_count};
    char viewer[PATH_MAX];
    if (!analyze_is_repeatable(capture)) {
        error_begin(error, 0, "--explore copies the capture's files, so it cannot read a pipe");
        return error_hint(error, "save it to a file, and name that");
    }
    if (!cli_find_installed("viewer.html", viewer)) {
        error_begin(error, 0, "--explore needs viewer.html, which this installation lacks");
        error_add_detail(error,
                         "install the package dtanalyze, or run `make viewer` in the source");
        return error_hint(error, "that takes clang, lld, wasi-libc and libclang-rt-14-dev-wasm32");
    }
    struct cli_output output = {0};
    const struct print_sink sink = print_sink_for_fd(&output.fd);
    bool ok =
        explore_check_size(capture, paths, error) &&
        cli_output_open(&output, settings->explore, CLI_OUTPUT_FORCE | CLI_OUTPUT_ATOMIC, error) &&
        explore_write(viewer, paths, &sink, error) && cli_output_commit(&output, error);
    cli_output_close(&output);
    if (ok)
        note(&session->options.notes,
             "%s holds the whole capture: share it only as you would the capture itself",
             settings->explore);
    return ok;
}

static bool show_why(struct session *session, struct analyze_capture *capture,
                     struct analyze_result *result, struct error *error)
{
    struct buffer text = {0};
    interrupt_watch(-1);
    bool ok =
        analyze_why(capture, &session->options, &session->settings->why, &text, result, error) &&
        session_print(session, &text, error);
    buffer_free(&text);
    return ok;
}

static bool run(struct session *session, struct analyze_query *query, struct analyze_result *result,
                struct error *error)
{
    const struct settings *settings = session->settings;
    if (settings->program.compile_only)
        return analyze_check(query, error);
    if (!settings->before)
        return analyze_run(query, result, error);
    struct analyze_capture *before = session_open_capture(session, &settings->before, 1, error);
    bool ok = before && analyze_compare(query, before, !settings->is_unscaled, result, error);
    analyze_close(before);
    return ok;
}

static bool answer(struct session *session, struct analyze_capture *capture,
                   struct analyze_result *result, struct error *error)
{
    const struct settings *settings = session->settings;
    const struct cli_program *program = &settings->program;
    if (settings->report || settings->summary)
        return show_overview(session, capture, result, error);
    if (settings->explore)
        return write_explorer(session, capture, error);
    if (settings->timeline)
        return analyze_timeline(capture, &session->options, result, error);
    if (settings->why.tid)
        return show_why(session, capture, result, error);
    if (settings->strace || settings->pstree)
        return (settings->strace ? analyze_strace : analyze_pstree)(capture, &session->options,
                                                                    result, error);
    if (program->list && program->sources.count == 0)
        return list(session, capture, NULL, error);
    struct d_request request = cli_program_request(program);
    struct analyze_query *query = analyze_compile(capture, &request, &session->options, error);
    bool ok = query && (program->list ? list(session, capture, query, error)
                                      : run(session, query, result, error));
    analyze_query_close(query);
    return ok;
}

static int analyze(const struct settings *settings)
{
    int status;
    if (fleet_takes_over(settings, &status))
        return status;
    struct session session;
    struct analyze_result result = {0};
    struct error error;
    session_open(&session, settings);
    struct analyze_capture *capture =
        session_open_capture(&session, settings->captures, settings->capture_count, &error);
    status = capture && answer(&session, capture, &result, &error)
                 ? session_status(&session, &result)
                 : cli_fail(PROGRAM_NAME, &error);
    session_close(&session);
    analyze_close(capture);
    return status;
}

int main(int argc, char **argv)
{
    void *filler = heap_prepare();
    struct settings settings;
    int status;
    if (settings_parse(&settings, argc, argv, &status))
        status = settings.prompts ? prompt_run(&settings, analyze) : analyze(&settings);
    settings_free(&settings);
    free(filler);
    return status;
}
