#include "tools/dtanalyze/fleet/fleet.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include "analyze/fleet/order.h"
#include "tools/cli/report.h"
#include "tools/dtanalyze/fleet/total.h"
#include "tools/dtanalyze/interrupt.h"

static bool is_for_one_recording(const struct settings *settings)
{
    return settings->program.list || settings->before || settings->report || settings->summary;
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
    return (!settings->output && settings->format == &format_text) ||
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
        return error_set(
            error, "%s does not go with -l, -e, --diff, --report, --summary or --prompt", option);
    if (settings->lists_recordings)
        return (!settings->partial && !settings->merges && program->sources.count == 0) ||
               error_set(error, "--recordings takes only captures");
    if (program->sources.count == 0)
        return error_set(error, "%s needs the program: give it with -n or -s", option);
    return !settings->partial || check_partial(settings, error);
}

static void add_field(struct buffer *line, const char *text, char end)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '\\')
            buffer_printf(line, "\\x%02x", *c);
        else
            buffer_add_char(line, (char)*c);
    }
    buffer_add_char(line, end);
}

static bool list_recordings(const struct survey *survey, struct error *error)
{
    struct buffer text = {0};
    VECTOR_EACH(file, &survey->files) {
        for (size_t i = 0; !file->problem && i < sizeof file->recording; i++)
            buffer_printf(&text, "%02x", file->recording[i]);
        add_field(&text, file->problem ? "-" : "", '\t');
        add_field(&text, file->problem ? file->problem : file->host, '\t');
        add_field(&text, file->path, '\n');
    }
    bool ok = cli_print(&text, error);
    buffer_free(&text);
    return ok;
}

static bool conclude(struct total *total, int *status, struct error *error)
{
    return total->settings->partial ? total_write(total, status, error)
                                    : total_answer(total, NULL, 0, status, error);
}

static bool merge(struct total *total, int *status, struct error *error)
{
    for (size_t i = 0; i < total->settings->capture_count; i++)
        if (!total_add_partial(total, total->settings->captures[i], error))
            return false;
    return conclude(total, status, error);
}

static bool run_apart(struct total *total, const struct survey *survey, int *status,
                      struct error *error)
{
    const atomic_bool *interrupted = interrupt_watch(-1);
    size_t done = 0, count = survey->recordings.count;
    bool ok = true;
    for (; ok && done < count && !*interrupted; done++) {
        cli_status_line("%zu of %zu recordings", done, count);
        ok = total_add_recording(total, &survey->recordings.items[done], error);
    }
    cli_status_line("%s", "");
    if (ok && *interrupted && total->settings->partial)
        return error_set(error, "interrupted, so no partial was written");
    if (ok && done < count) {
        struct error reason;
        error_begin(&reason, 0, "%zu of %zu recordings, after an interrupt", count - done, count);
        ok = total_leave_out(total, reason.message, error);
    }
    return ok && conclude(total, status, error);
}

static bool enlist(struct total *total, struct share *share, const struct share *first,
                   const struct survey_recording *recording, struct error *error)
{
    const struct analysis *analysis = &share->analysis;
    if (!share_open(share, total->settings, recording, error))
        return false;
    if (fleet_meaning_of(analysis->program) != fleet_meaning_of(first->analysis.program)) {
        error_begin(error, 0,
                    "its kernel, $target or macro arguments give the program another meaning "
                    "than over %s, and one program must run over all",
                    first->settings.captures[0]);
        return error_hint(error, "a program whose events only aggregate has no such limit");
    }
    struct partial_piece piece = share_piece(share, recording->name);
    total->partial.shape = fleet_shape_of(analysis->program);
    return (partial_add_piece(&total->partial, &piece) || error_no_memory(error)) &&
           partial_offer_outline(&total->partial, &piece, &analysis->catalog, analysis->program,
                                 error);
}

/* Each recording holds a descriptor. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool run_together(struct total *total, const struct survey *survey, int *status,
                         struct error *error)
{
    size_t count = survey->recordings.count;
    struct share *shares = calloc(count, sizeof *shares);
    struct fleet_member *members = calloc(count, sizeof *members);
    bool ok = (shares && members) || error_no_memory(error);
    allow_many_files();
    for (size_t i = 0; ok && i < count; i++) {
        const struct survey_recording *recording = &survey->recordings.items[i];
        ok = enlist(total, &shares[i], shares, recording, error) ||
             error_wrap(error, "%s", recording->name);
        members[i] = (struct fleet_member){recording->name, shares[i].analysis.feed,
                                           &shares[i].analysis.catalog};
    }
    ok = ok && total_answer(total, members, count, status, error);
    for (size_t i = 0; shares && i < count; i++)
        share_close(&shares[i]);
    free(shares);
    free(members);
    return ok;
}

static bool choose_way(const struct settings *settings, const struct survey_recording *recording,
                       bool *is_apart, struct error *error)
{
    struct notes notes = settings->tuning.explains ? cli_notes(PROGRAM_NAME) : (struct notes){0};
    struct share share;
    bool ok = share_open(&share, settings, recording, error);
    *is_apart = ok && fleet_is_mergeable(share.analysis.program, error);
    share_close(&share);
    if (!ok)
        return error_wrap(error, "%s", recording->name);
    if (*is_apart)
        note(&notes, "each recording runs apart, and the aggregations are merged");
    else
        note(&notes, "the recordings run together, in wall-clock order: %s", error->message);
    return *is_apart || settings->tuning.path != REPLAY_PATH_COLUMNAR ||
           error_wrap(error, "cannot take the columnar path");
}

static bool check_each(const struct settings *settings, const struct survey *survey,
                       struct error *error)
{
    VECTOR_EACH(file, &survey->files)
        if (file->problem)
            return error_set(error, "%s", file->problem);
    VECTOR_EACH(recording, &survey->recordings) {
        struct share share;
        bool ok = share_open(&share, settings, recording, error);
        share.analysis.purpose = REPLAY_SHARE;
        ok = ok && analysis_prepare(&share.analysis, NULL, error);
        share_close(&share);
        if (!ok)
            return error_wrap(error, "%s", recording->name);
    }
    return true;
}

static bool run(struct total *total, const struct survey *survey, int *status, struct error *error)
{
    const struct settings *settings = total->settings;
    if (settings->lists_recordings)
        return list_recordings(survey, error);
    if (settings->merges)
        return merge(total, status, error);
    if (settings->program.sources.count == 0) {
        error_begin(error, 0, "%s and %s are different recordings, each with a program of its own",
                    survey->recordings.items[0].name, survey->recordings.items[1].name);
        return error_hint(error, "give one program for all with -n or -s");
    }
    bool is_apart = true;
    if (!settings->partial && !choose_way(settings, survey->recordings.items, &is_apart, error))
        return false;
    if (settings->program.compile_only)
        return check_each(settings, survey, error);
    VECTOR_EACH(file, &survey->files)
        if (file->problem && !total_leave_out(total, file->problem, error))
            return false;
    return is_apart ? run_apart(total, survey, status, error)
                    : run_together(total, survey, status, error);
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
    struct survey survey;
    struct error error;
    bool ok = survey_take(&survey, settings->captures,
                          settings->merges ? 0 : settings->capture_count, &error);
    bool takes_over = !ok || is_asked || survey.recordings.count > 1;
    if (ok && takes_over) {
        struct total total;
        total_open(&total, settings);
        ok = run(&total, &survey, status, &error);
        total_close(&total);
    }
    if (!ok)
        *status = cli_fail(PROGRAM_NAME, &error);
    survey_free(&survey);
    return takes_over;
}
