/* An open capture, and the views of it. */
#include "analyze/query/query.h"
#include "analyze/replay/narrowing.h"
#include "analyze/report/report.h"
#include "symbolize/debug/library.h"

static bool open_debug_files(struct analyze_capture *capture, struct error *error)
{
    struct analyze_source *source = &capture->source;
    struct debug_sources sources = {source->debug_directories, source->debug_servers,
                                    source->perf_maps};
    if (sources.directories.count == 0 && !sources.servers && sources.perf_maps.count == 0)
        return true;
    capture->debug_files = debug_library_open(&sources, &source->notes, error);
    return capture->debug_files != NULL;
}

struct analyze_capture *analyze_open(const struct analyze_source *source, struct error *error)
{
    struct analyze_capture *capture = calloc(1, sizeof *capture);
    if (!capture) {
        error_begin_no_memory(error);
        return NULL;
    }
    capture->source = *source;
    if (!source->name)
        capture->source.name = source->paths.count > 0 ? source->paths.items[0] : "";
    if (open_debug_files(capture, error) &&
        (source->kind == ANALYZE_NOTHING ||
         (capture->feed = feed_open_source(&capture->source, error))))
        return capture;
    analyze_close(capture);
    return NULL;
}

void analyze_close(struct analyze_capture *capture)
{
    if (!capture)
        return;
    debug_library_close(capture->debug_files);
    feed_close(capture->feed);
    free(capture);
}

const struct capture_reader *analyze_reader(const struct analyze_capture *capture)
{
    return capture->feed ? feed_reader(capture->feed) : NULL;
}

bool analyze_is_repeatable(const struct analyze_capture *capture)
{
    return capture->feed && capture->source.kind != ANALYZE_PIPE &&
           capture_reader_status(feed_reader(capture->feed))->is_seekable;
}

static bool write_overview(const struct report *report, const struct notes *notes,
                           struct buffer *page, struct buffer *summary)
{
    if (page)
        report_write_page(report, page);
    if (summary)
        report_write_summary(report, summary);
    return !(page && page->failed) &&
           (summary ? !summary->failed : report_visit_notes(report, notes));
}

bool analyze_overview(struct analyze_capture *capture, const struct analyze_options *options,
                      struct buffer *page, struct buffer *summary, struct analyze_result *result,
                      struct error *error)
{
    if (!analyze_is_repeatable(capture))
        return error_set(error, "an overview needs a capture in a file or in memory");
    struct catalog catalog;
    struct report report = {0};
    const struct report_setup setup = {
        .source = &capture->source,
        .catalog = &catalog,
        .from = options->from,
        .to = options->to,
        .narrowing = options->narrowing,
        .tuning = options->tuning,
        .debug_files = capture->debug_files,
        .interrupted = options->interrupted,
    };
    bool ok = catalog_open(&catalog, analyze_reader(capture), error) &&
              narrowing_check(&options->narrowing, catalog.info, error) &&
              report_make(&report, &setup, error) &&
              (write_overview(&report, &options->notes, page, summary) || error_no_memory(error));
    *result = (struct analyze_result){
        .is_incomplete = report.is_incomplete, .from = report.from, .until = report.until};
    report_free(&report);
    catalog_close(&catalog);
    return ok;
}
