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

/* A report, with all that it points to. */
struct overview {
    struct catalog catalog;
    struct report report;
};

static bool make_overview(struct overview *overview, struct analyze_capture *capture,
                          const struct analyze_options *options, struct interner *labels,
                          bool is_brief, struct error *error)
{
    if (!analyze_is_repeatable(capture))
        return error_set(error, "an overview needs a capture in a file or in memory");
    const struct report_setup setup = {
        .source = &capture->source,
        .catalog = &overview->catalog,
        .labels = labels,
        .is_brief = is_brief,
        .from = options->from,
        .to = options->to,
        .narrowing = options->narrowing,
        .tuning = options->tuning,
        .explanations = options->notes,
        .debug_files = capture->debug_files,
        .interrupted = options->interrupted,
    };
    return catalog_open(&overview->catalog, analyze_reader(capture), error) &&
           narrowing_check(&options->narrowing, overview->catalog.info, error) &&
           report_make(&overview->report, &setup, error);
}

static struct analyze_result close_overview(struct overview *overview)
{
    const struct report *report = &overview->report;
    struct analyze_result result = {
        .is_incomplete = report->is_incomplete, .from = report->from, .until = report->until};
    report_free(&overview->report);
    catalog_close(&overview->catalog);
    return result;
}

static bool write_overview(const struct report *report, const struct analyze_options *options,
                           struct buffer *page, struct buffer *summary)
{
    bool is_text = analyze_format_traits(options->format).is_text;
    if (page)
        report_write_page(report, page);
    if (summary)
        (is_text ? report_write_summary : report_write_json)(report, summary);
    return !(page && page->failed) &&
           (summary ? !summary->failed : report_visit_notes(report, &options->notes));
}

bool analyze_overview(struct analyze_capture *capture, const struct analyze_options *options,
                      struct buffer *page, struct buffer *summary, struct analyze_result *result,
                      struct error *error)
{
    struct interner labels = {0};
    struct overview overview = {0};
    bool is_brief = !page && analyze_format_traits(options->format).is_text;
    bool ok = make_overview(&overview, capture, options, &labels, is_brief, error) &&
              (write_overview(&overview.report, options, page, summary) || error_no_memory(error));
    *result = close_overview(&overview);
    interner_free(&labels);
    return ok;
}

bool analyze_changes(struct analyze_capture *capture, struct analyze_capture *before, bool scales,
                     const struct analyze_options *options, struct buffer *out,
                     struct analyze_result *result, struct error *error)
{
    struct interner labels = {0};
    struct overview old = {0}, new = {0};
    bool is_json = !analyze_format_traits(options->format).is_text;
    bool ok = (make_overview(&old, before, options, &labels, false, error) ||
               error_wrap(error, "%s", before->source.name)) &&
              make_overview(&new, capture, options, &labels, false, error);
    bool is_unlike = ok && report_write_changes(&old.report, &new.report, scales, is_json, out);
    *result = close_overview(&new);
    result->is_incomplete |= close_overview(&old).is_incomplete || is_unlike;
    interner_free(&labels);
    return ok && (!out->failed || error_no_memory(error));
}
