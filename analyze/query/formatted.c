/* Running a query in its format: one that streams, one that is drawn at the end, or a comparison.
 */
#include "analyze/formats/compare.h"
#include "analyze/formats/formats.h"
#include "analyze/query/query.h"

/* One capture's share of a drawing. */
struct side {
    struct analyze_query *query;
    struct results results;
    struct analyze_result result;
};

static const struct analyze_format *format_of(const struct analyze_query *query)
{
    return query->options.format ? query->options.format : &format_text;
}

static bool check_program(const struct analyze_query *query, struct error *error)
{
    const struct analyze_format *format = format_of(query);
    if (!format->check || format->check(query->program, &query->options.notes, error))
        return true;
    return format == &format_text ? error_wrap(error, "--diff")
                                  : error_wrap(error, "--format %s", format->name);
}

/* The replay is closed at once, since it points to the style. */
static bool play(struct analyze_query *query, const struct print_style *style, bool streams,
                 struct analyze_result *result, struct error *error)
{
    bool ok = query_prepare(query, style, error) && (!streams || query_begin(query, error)) &&
              replay_run(query->replay, result, error);
    replay_close(query->replay);
    query->replay = NULL;
    return ok;
}

static bool gather(struct side *side, struct interner *labels, struct error *error)
{
    const struct capture_info *info = side->query->catalog.info;
    bool ok = results_open(&side->results, side->query->program, labels, error) &&
              play(side->query, &side->results.style, false, &side->result, error);
    side->results.duration = side->result.until - side->result.from;
    side->results.start_wall_time = info ? side->result.from + (uint64_t)info->wall_offset : 0;
    return ok;
}

static const char *base_name(const struct side *side)
{
    const char *path = side->query->capture->source.name, *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

struct outlet {
    const struct analyze_query *query;
    struct error *error;
    bool has_begun, has_failed;
};

static void write_drawing(void *context, struct buffer *out)
{
    struct outlet *outlet = context;
    const struct print_sink *sink = &outlet->query->options.output.sink;
    outlet->has_failed = outlet->has_failed || (out->failed && !error_no_memory(outlet->error)) ||
                         (!outlet->has_begun && !query_begin(outlet->query, outlet->error)) ||
                         !sink->write(sink->context, out->data, out->size, outlet->error);
    outlet->has_begun = true;
    out->size = 0;
}

static bool draw(const struct side *side, const struct side *before, struct error *error)
{
    const struct analyze_query *query = side->query;
    struct outlet outlet = {.query = query, .error = error};
    struct buffer title = {0}, out = {0};
    if (before)
        buffer_printf(&title, "%s to ", base_name(before));
    buffer_add_string(&title, base_name(side));
    struct format_input input = {&side->results,      before ? &before->results : NULL,
                                 buffer_text(&title), &query->options.notes,
                                 write_drawing,       &outlet,
                                 query->program,      &query->catalog};
    format_of(query)->draw(&input, &out);
    write_drawing(&outlet, &out);
    buffer_free(&title);
    buffer_free(&out);
    return !outlet.has_failed;
}

bool analyze_run(struct analyze_query *query, struct analyze_result *result, struct error *error)
{
    const struct analyze_format *format = format_of(query);
    *result = (struct analyze_result){0};
    if (format == &format_text)
        return play(query, NULL, true, result, error);
    if (!check_program(query, error))
        return false;
    if (format->style) {
        struct print_style style = *format->style;
        style.owner = (void *)query->program;
        return play(query, &style, true, result, error);
    }
    struct interner labels = {0};
    struct side side = {.query = query};
    bool ok = gather(&side, &labels, error) && draw(&side, NULL, error);
    *result = side.result;
    results_close(&side.results);
    interner_free(&labels);
    return ok;
}

/* With two captures, each note must say which one it is about. */
struct named_notes {
    struct notes notes;
    const char *name;
};

static void write_named(void *context, const char *text)
{
    const struct named_notes *named = context;
    struct buffer line = {0};
    buffer_printf(&line, "%s: %s", named->name, text);
    if (named->notes.write)
        named->notes.write(named->notes.context, line.failed ? text : buffer_text(&line));
    buffer_free(&line);
}

/* A side that has no query yet gets the model's request, compiled against its own capture. */
static bool gather_named(struct side *side, struct analyze_capture *capture,
                         const struct analyze_query *model, struct interner *labels,
                         struct error *error)
{
    struct named_notes named = {model->options.notes, capture->source.name};
    struct analyze_options options = model->options;
    options.notes = (struct notes){write_named, &named};
    if (!side->query && !(side->query = analyze_compile(capture, &model->request, &options, error)))
        return error_wrap(error, "%s", named.name);
    side->query->options.notes = options.notes;
    bool ok = gather(side, labels, error);
    side->query->options.notes = named.notes;
    return ok || error_wrap(error, "%s", named.name);
}

static struct compared compared(struct side *side)
{
    const struct analyze_query *query = side->query;
    return (struct compared){query->capture->source.name, &query->catalog, query->program,
                             &side->results};
}

bool analyze_compare(struct analyze_query *query, struct analyze_capture *before, bool scales,
                     struct analyze_result *result, struct error *error)
{
    if (!query->feed || !before->feed)
        return error_set(error, "a comparison takes two captures");
    if (!format_of(query)->compares)
        return error_set(error, "the format %s cannot show a comparison", format_of(query)->name);
    struct interner labels = {0};
    struct side old = {0}, new = {.query = query};
    bool is_unlike = false;
    bool ok = check_program(query, error) && gather_named(&old, before, query, &labels, error) &&
              gather_named(&new, query->capture, query, &labels, error);
    if (ok) {
        struct compared sides[] = {compared(&old), compared(&new)};
        ok = compare_prepare(&sides[0], &sides[1], scales, &query->options.notes, &is_unlike,
                             error) &&
             draw(&new, &old, error);
    }
    *result = new.result;
    result->is_incomplete |= old.result.is_incomplete || is_unlike;
    results_close(&old.results);
    results_close(&new.results);
    analyze_query_close(old.query);
    interner_free(&labels);
    return ok;
}
