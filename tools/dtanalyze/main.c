#include "analyze/replay/honesty.h"
#include "tools/cli/listing.h"
#include "tools/cli/report.h"
#include "tools/dtanalyze/fleet/fleet.h"
#include "tools/dtanalyze/flood.h"
#include "tools/dtanalyze/formatted.h"
#include "tools/dtanalyze/heap.h"
#include "tools/dtanalyze/overview.h"
#include "tools/dtanalyze/prompt/prompt.h"

static void list_probe(const struct analysis *analysis, const struct capture_probe *probe,
                       struct buffer *text)
{
    if (analysis->program ? catalog_program_matches(analysis->program, probe)
                          : !engine_is_sample_probe(probe))
        cli_listing_row(text, probe, analysis->settings->program.verbose);
}

static bool list(struct analysis *analysis, struct error *error)
{
    if (analysis->settings->program.sources.count > 0) {
        if (!analysis_compile(analysis, error))
            return false;
        struct honesty honesty = {.program = analysis->program, .catalog = &analysis->catalog};
        if (!honesty_check_descriptions(&honesty, error))
            return false;
    }
    if (!cli_console_open(&analysis->console, analysis->settings->output, error))
        return false;
    struct buffer text = {0};
    cli_listing_header(&text);
    for (size_t i = 0; i < COUNT_OF(catalog_builtin_probes); i++)
        list_probe(analysis, &catalog_builtin_probes[i], &text);
    for (uint32_t i = 0; i < catalog_probe_count(&analysis->catalog); i++)
        list_probe(analysis, catalog_probe(&analysis->catalog, i), &text);
    struct print_sink sink = cli_console_sink(&analysis->console);
    bool ok = text.failed ? error_no_memory(error)
                          : sink.write(sink.context, text.data, text.size, error);
    buffer_free(&text);
    return ok;
}

static bool run(struct analysis *analysis, int *status, struct error *error)
{
    const struct settings *settings = analysis->settings;
    if (settings->report || settings->summary)
        return overview_run(analysis, status, error);
    if (!analysis_compile(analysis, error))
        return false;
    /* With no capture to check them against, -e takes the descriptions on trust. */
    if (settings->program.compile_only)
        return !analysis->feed || analysis_prepare(analysis, NULL, error);
    if (settings->before || settings->format != &format_text)
        return formatted_run(analysis, status, error);
    if (!analysis_prepare(analysis, NULL, error))
        return false;
    flood_warn(analysis);
    struct replay_result result;
    bool ok = replay_run(analysis->replay, &result, error);
    *status = analysis_status(analysis, &result);
    return ok;
}

static int analyze(const struct settings *settings)
{
    struct analysis analysis;
    struct error error;
    int status = CLI_SUCCESS;
    if (fleet_takes_over(settings, &status))
        return status;
    if (!analysis_open(&analysis, settings, cli_notes(PROGRAM_NAME), &error) ||
        !(settings->program.list ? list(&analysis, &error) : run(&analysis, &status, &error)))
        status = cli_fail(PROGRAM_NAME, &error);
    analysis_close(&analysis);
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
