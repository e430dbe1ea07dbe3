/* Compiling a query, and readying its replay. formatted.c runs it. */
#include "analyze/query/query.h"

#include "analyze/query/advice.h"

static bool take_feed(struct analyze_query *query, struct error *error)
{
    struct analyze_capture *capture = query->capture;
    if (!capture->feed || !capture->is_feed_lent) {
        capture->is_feed_lent = true;
        query->feed = capture->feed;
        return true;
    }
    if (!analyze_is_repeatable(capture)) {
        error_begin(error, 0, "a pipe can answer only one query");
        return error_hint(error, "save the capture to a file, and open that");
    }
    return (query->feed = feed_open_source(&capture->source, error)) != NULL;
}

static struct analyze_query *create(struct analyze_capture *capture,
                                    const struct analyze_options *options, struct error *error)
{
    struct analyze_query *query = calloc(1, sizeof *query);
    if (!query) {
        error_begin_no_memory(error);
        return NULL;
    }
    query->capture = capture;
    query->options = *options;
    if (take_feed(query, error) &&
        catalog_open(&query->catalog, query->feed ? feed_reader(query->feed) : NULL, error))
        return query;
    analyze_query_close(query);
    return NULL;
}

static bool compile(struct analyze_query *query, struct d_request request, struct error *error)
{
    struct catalog *catalog = &query->catalog;
    query->request = request;
    request.notes = query->options.notes;
    if (!catalog_complete_request(catalog, &request, &query->is_own, error))
        return false;
    query->is_untrusted = request.is_untrusted;
    /* The original command has the capture's own program, so only new options are added to it. */
    bool is_original =
        query->is_own && !catalog->info->edits.redacted && catalog->info->edits.merged.count <= 1;
    advice_record_command(is_original ? &query->request : &request, catalog->info,
                          &query->record_command);
    if (!query->record_command.failed)
        catalog->record_command = buffer_text(&query->record_command);
    query->program = query->compiled = request.is_untrusted
                                           ? catalog_compile(catalog, &request, error)
                                           : catalog_compile_deriving(catalog, &request, error);
    catalog->program = query->program;
    /* A program of --also may have had shorter waits recorded than this one would see. */
    if (query->compiled && is_original)
        query->compiled->options.is_set[D_OPTION_LONGWAIT] = true;
    if (!query->program && request.is_untrusted)
        error_add_context(error, "the capture's program");
    return query->program != NULL;
}

struct analyze_query *analyze_compile(struct analyze_capture *capture,
                                      const struct d_request *request,
                                      const struct analyze_options *options, struct error *error)
{
    struct analyze_query *query = create(capture, options, error);
    if (query && compile(query, *request, error))
        return query;
    analyze_query_close(query);
    return NULL;
}

struct analyze_query *analyze_follow(struct analyze_capture *capture,
                                     const struct d_program *program, bool is_shown,
                                     const struct analyze_options *options, struct error *error)
{
    struct analyze_query *query = create(capture, options, error);
    if (query) {
        query->program = program;
        query->is_own = true;
        query->purpose = is_shown ? REPLAY_LIVE : REPLAY_DECISIONS;
    }
    return query;
}

void analyze_query_close(struct analyze_query *query)
{
    if (!query)
        return;
    replay_close(query->replay);
    if (query->compiled)
        d_program_free(query->compiled);
    buffer_free(&query->record_command);
    catalog_close(&query->catalog);
    if (query->feed != query->capture->feed)
        feed_close(query->feed);
    free(query);
}

static bool discard(void *context, const void *bytes, size_t size, struct error *error)
{
    (void)context, (void)bytes, (void)size, (void)error;
    return true;
}

static bool prepare_output(struct analyze_query *query, struct feed *feed, struct error *error)
{
    struct analyze_options *options = &query->options;
    const struct analyze_start start = {
        .program = query->program,
        .is_untrusted = query->is_untrusted,
        .source = feed ? &query->capture->source : NULL,
        .status = feed ? capture_reader_status(feed_reader(feed)) : NULL,
        .notes = &options->notes,
    };
    if (options->stages.prepare &&
        !options->stages.prepare(options->stages.context, &start, &options->output, error))
        return false;
    if (!options->output.sink.write)
        options->output.sink.write = discard;
    return true;
}

bool query_prepare(struct analyze_query *query, const struct print_style *style,
                   struct error *error)
{
    const struct analyze_options *options = &query->options;
    struct feed *feed = query->player ? NULL : query->feed;
    if (query->is_used)
        return error_set(error, "a query runs only once: compile it again");
    query->is_used = true;
    if (!prepare_output(query, feed, error))
        return false;
    const struct replay_setup setup = {
        .program = query->program,
        .catalog = &query->catalog,
        .feed = feed,
        .is_own = query->is_own,
        .is_untrusted = query->is_untrusted,
        .purpose = query->purpose,
        .player = query->player,
        .from = options->from,
        .to = options->to,
        .narrowing = options->narrowing,
        .view = query->view,
        .sink = options->output.sink,
        .style = style,
        .debug_files = query->capture->debug_files,
        .tuning = options->tuning,
        .notes = options->notes,
        .hooks = options->output.hooks,
        .observer = options->output.observer,
        .interrupted = options->interrupted,
    };
    return (query->replay = replay_open(&setup, error)) != NULL;
}

bool query_begin(const struct analyze_query *query, struct error *error)
{
    const struct analyze_stages *stages = &query->options.stages;
    return !stages->begin || stages->begin(stages->context, query, error);
}

/* With no capture to check them against, the descriptions are taken on trust. */
bool analyze_check(struct analyze_query *query, struct error *error)
{
    query->options.stages = (struct analyze_stages){0};
    return !query->feed || query_prepare(query, NULL, error);
}
