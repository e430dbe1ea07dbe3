#include "tools/dtanalyze/formatted.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/formats/compare.h"

/* One capture's share of a drawing. */
struct side {
    struct analysis *analysis;
    struct results results;
    struct replay_result result;
};

/* A document cannot be appended to, as text can. */
static bool empty_output(const struct analysis *analysis, struct error *error)
{
    int fd = analysis->console.first;
    struct stat status;
    if (analysis->settings->format == &format_text || fd == STDOUT_FILENO ||
        (fstat(fd, &status) == 0 && !S_ISREG(status.st_mode)) || ftruncate(fd, 0) == 0)
        return true;
    return error_system(error, errno, "cannot replace %s", analysis->settings->output);
}

static bool check_program(const struct analysis *analysis, struct error *error)
{
    const struct output_format *format = analysis->settings->format;
    if (!format->check || format->check(analysis->program, &analysis->notes, error))
        return true;
    return format == &format_text ? error_wrap(error, "--diff")
                                  : error_wrap(error, "--format %s", format->name);
}

static bool stream(struct analysis *analysis, int *status, struct error *error)
{
    struct print_style style = *analysis->settings->format->style;
    struct replay_result result = {0};
    style.owner = analysis->program;
    bool ok = analysis_prepare(analysis, &style, error) && empty_output(analysis, error) &&
              replay_run(analysis->replay, &result, error);
    replay_close(analysis->replay);
    analysis->replay = NULL;
    *status = analysis_status(analysis, &result);
    return ok;
}

static bool gather(struct side *side, struct interner *labels, struct error *error)
{
    struct analysis *analysis = side->analysis;
    const struct capture_info *info = analysis->catalog.info;
    bool ok = results_open(&side->results, analysis->program, labels, error) &&
              analysis_prepare(analysis, &side->results.style, error) &&
              replay_run(analysis->replay, &side->result, error);
    replay_close(analysis->replay);
    analysis->replay = NULL;
    side->results.duration = side->result.until - side->result.from;
    side->results.start_wall_time = info ? side->result.from + (uint64_t)info->wall_offset : 0;
    return ok;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

static bool draw(const struct side *side, const struct side *before, struct error *error)
{
    struct analysis *analysis = side->analysis;
    const struct settings *settings = analysis->settings;
    struct buffer title = {0}, out = {0};
    if (before)
        buffer_printf(&title, "%s to ", base_name(settings->before));
    if (settings->capture_count > 0)
        buffer_add_string(&title, base_name(settings->captures[0]));
    struct format_input input = {&side->results, before ? &before->results : NULL,
                                 buffer_text(&title), &analysis->notes};
    settings->format->draw(&input, &out);
    struct print_sink sink = cli_console_sink(&analysis->console);
    bool ok = out.failed ? error_no_memory(error)
                         : empty_output(analysis, error) &&
                               sink.write(sink.context, out.data, out.size, error);
    buffer_free(&title);
    buffer_free(&out);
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
    named->notes.write(named->notes.context, line.failed ? text : buffer_text(&line));
    buffer_free(&line);
}

static bool gather_named(struct side *side, struct interner *labels, struct error *error)
{
    struct analysis *analysis = side->analysis;
    struct named_notes named = {analysis->notes, analysis->settings->captures[0]};
    analysis->notes = (struct notes){write_named, &named};
    bool ok =
        (analysis->program || analysis_compile(analysis, error)) && gather(side, labels, error);
    analysis->notes = named.notes;
    return ok || error_wrap(error, "%s", named.name);
}

static struct compared compared(struct side *side)
{
    const struct analysis *analysis = side->analysis;
    return (struct compared){analysis->settings->captures[0], &analysis->catalog, analysis->program,
                             &side->results};
}

static bool compare(struct side *after, struct interner *labels, struct error *error)
{
    const struct notes *notes = &after->analysis->notes;
    struct settings settings = *after->analysis->settings;
    settings.captures = &settings.before;
    settings.capture_count = 1;
    struct analysis analysis;
    struct side before = {.analysis = &analysis};
    bool is_unlike = false;
    bool ok = analysis_open(&analysis, &settings, *notes, error) &&
              gather_named(&before, labels, error) && gather_named(after, labels, error);
    if (ok) {
        struct compared sides[] = {compared(&before), compared(after)};
        ok = compare_prepare(&sides[0], &sides[1], !settings.is_unscaled, notes, &is_unlike,
                             error) &&
             draw(after, &before, error);
    }
    after->result.is_incomplete |= before.result.is_incomplete || is_unlike;
    results_close(&before.results);
    analysis_close(&analysis);
    return ok;
}

bool formatted_run(struct analysis *analysis, int *status, struct error *error)
{
    if (!check_program(analysis, error))
        return false;
    if (analysis->settings->format->style)
        return stream(analysis, status, error);
    struct interner labels = {0};
    struct side side = {.analysis = analysis};
    bool ok = analysis->settings->before
                  ? compare(&side, &labels, error)
                  : gather(&side, &labels, error) && draw(&side, NULL, error);
    *status = analysis_status(analysis, &side.result);
    results_close(&side.results);
    interner_free(&labels);
    return ok;
}
