/* Which of the events that a program names are in the capture. */
#include <inttypes.h>

#include "analyze/replay/honesty.h"
#include "base/glob.h"
#include "base/probe_names.h"
#include "base/units.h"
#include "format/lacks.h"
#include "format/moment.h"
#include "format/probes.h"

#define EACH_DESCRIPTION(description, program)                                      \
    for (const struct d_clause *clause = (program)->clauses;                        \
         clause && clause < (program)->clauses + (program)->clause_count; clause++) \
        for (const struct d_description *description = clause->descriptions;        \
             description < clause->descriptions + clause->description_count; description++)

enum {
    MOST_QUOTED = 200
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

void honesty_note(struct honesty *honesty, struct buffer *text, bool advise)
{
    const struct notes *notes = honesty->notes;
    if (advise && honesty->catalog->record_command && !honesty->is_own &&
        !catalog_explain_unrecordable(honesty->catalog, "\n", text))
        buffer_printf(text, "\nto record all of it: %s", honesty->catalog->record_command);
    if (notes->write)
        notes->write(notes->context, buffer_text(text));
    text->size = 0;
}

/* A program that reads what is unfinished runs over any capture, and takes what census there is. */
static bool is_optional(const struct honesty *honesty, const struct d_description *description)
{
    return catalog_is_of_census(description) && slice_has_unfinished(honesty->program) &&
           strcmp(description->name, "") == 0;
}

bool honesty_check_descriptions(const struct honesty *honesty, struct error *error)
{
    const struct d_program *program = honesty->program;
    if (program->options.values[D_OPTION_ZDEFS])
        return true;
    if (program->clause_count == 0)
        return error_set(error, "no probes matched: the program has no clauses");
    EACH_DESCRIPTION(description, program) {
        if (!catalog_has_match(honesty->catalog, description) &&
            !is_optional(honesty, description)) {
            catalog_report_unmatched(honesty->catalog, description,
                                     d_program_tag(program, "D_PDESC_ZERO"), error);
            return false;
        }
    }
    return true;
}

void honesty_describe_matches(const struct d_text *source, size_t count, struct buffer *text)
{
    if (source->flag == 's') {
        buffer_printf(text, "script '%s'", source->name);
    } else {
        const char *start = source->text + strspn(source->text, " \t\r\n");
        size_t size = MIN_OF(strcspn(start, "{/\r\n"), (size_t)MOST_QUOTED);
        buffer_printf(text, "description '%.*s'", (int)size, start);
    }
    buffer_printf(text, " matched %zu probe%s", count, plural(count));
}

static void note_source(const struct honesty *honesty, const struct d_text *source, size_t count)
{
    const struct capture_info *info = honesty->catalog->info;
    struct buffer text = {0};
    honesty_describe_matches(source, count, &text);
    if (info && info->scope[0])
        buffer_printf(&text, " (recorded with %.*s)", MOST_QUOTED, info->scope);
    note(honesty->notes, "%s", buffer_text(&text));
    buffer_free(&text);
}

void honesty_note_matches(const struct honesty *honesty)
{
    const struct d_program *program = honesty->program;
    if (program->options.values[D_OPTION_QUIET])
        return;
    for (uint32_t source = 0; source < program->source_count; source++) {
        size_t count = 0;
        EACH_DESCRIPTION(description, program) {
            if (clause->source == source) {
                struct catalog_tally tally = catalog_tally(honesty->catalog, description);
                count += tally.builtin + tally.recorded;
            }
        }
        if (program->sources[source].flag != 'L')
            note_source(honesty, &program->sources[source], count);
    }
}

void honesty_note_for_share(struct honesty *honesty)
{
    const char *scope = honesty->catalog->info->scope;
    if (scope[0] && !honesty->program->options.values[D_OPTION_QUIET])
        note(honesty->notes, "recorded with %.*s", MOST_QUOTED, scope);
    honesty_note_absent_arguments(honesty);
}

/* Each of these says in `text` why the results may be short, or leaves it empty. */
typedef bool cause_finder(const struct honesty *honesty, struct buffer *text, struct error *error);

static void add_others(struct buffer *text, size_t count, const char *noun)
{
    if (count > 1)
        buffer_printf(text, " (and %zu more %s%s)", count - 1, noun, plural(count - 1));
}

/* Whether `words` stand in the text as a description does, and not inside a longer one. */
static bool has_words(const char *text, const char *words, size_t size)
{
    for (const char *at = text; size > 0 && (at = memmem(at, strlen(at), words, size)); at++)
        if ((at == text || strchr(" \t\n,}", at[-1])) && strchr(" \t\r\n,/{", at[size]))
            return true;
    return false;
}

/* Whether the recording had this very description, and so took all that the machine had for it. */
static bool was_asked_for(const struct honesty *honesty, const struct d_description *description)
{
    const struct capture_info *info = honesty->catalog->info;
    const struct d_location *where = &description->where;
    const char *words = where->text->text + where->offset;
    if (honesty->is_own || memchr(words, '$', where->length))
        return honesty->is_own;
    for (size_t i = 0; i < info->source_count; i++)
        if (has_words(info->sources[i].text, words, where->length))
            return true;
    /* The programs of --also are only there. */
    VECTOR_EACH(option, &info->command_line)
        if (capture_program_in(*option) && has_words(*option, words, where->length))
            return true;
    return false;
}

static bool find_unmatched(const struct honesty *honesty, struct buffer *text, struct error *error)
{
    (void)error;
    size_t count = 0;
    EACH_DESCRIPTION(description, honesty->program) {
        if (catalog_has_match(honesty->catalog, description))
            continue;
        bool had_none = catalog_count_passed_over(honesty->catalog, description) == 0 &&
                        (was_asked_for(honesty, description) ||
                         honesty_machine_lacked(honesty->catalog, description));
        if (!had_none && !is_optional(honesty, description) && count++ == 0)
            buffer_printf(text, "no recorded probe matches %s", description->text);
    }
    add_others(text, count, "description");
    return true;
}

static bool find_partial(const struct honesty *honesty, struct buffer *text, struct error *error)
{
    (void)error;
    size_t count = 0;
    EACH_DESCRIPTION(description, honesty->program) {
        if (catalog_count_passed_over(honesty->catalog, description) == 0)
            continue;
        struct catalog_tally tally = catalog_tally(honesty->catalog, description);
        if (tally.builtin + tally.recorded > 0 && count++ == 0)
            buffer_printf(text, "the capture holds only %zu of the %zu probes that match %s",
                          tally.recorded, tally.recorded + tally.passed_over, description->text);
    }
    add_others(text, count, "description");
    return true;
}

static bool find_absent_provider(const struct honesty *honesty, struct buffer *text,
                                 struct error *error)
{
    (void)error;
    size_t count = 0;
    EACH_DESCRIPTION(description, honesty->program) {
        const char *provider = honesty_absent_provider(honesty->catalog, description);
        if (provider && catalog_tally(honesty->catalog, description).recorded > 0 &&
            !was_asked_for(honesty, description) && count++ == 0)
            buffer_printf(text, "%s also matches probes of the %s provider, which was not recorded",
                          description->text, provider);
    }
    add_others(text, count, "description");
    return true;
}

/* Whether all that matches `narrow` is sure to match `wide`. */
static bool glob_covers(const char *wide, const char *narrow)
{
    if (glob_is_literal(narrow) || (!strpbrk(wide, "?[\\") && !strpbrk(narrow, "[\\")))
        return glob_matches(wide, *narrow ? narrow : "*");
    return !*wide || strcmp(wide, "*") == 0 || strcmp(wide, narrow) == 0;
}

static bool was_requested(const struct catalog *catalog, const struct d_description *description,
                          const struct capture_probe *probe)
{
    bool names_module = glob_is_literal(description->module);
    VECTOR_EACH(request, &catalog->requests)
        if (glob_matches(request->provider, probe->provider) &&
            (names_module ? probe_module_matches(request->module, probe->provider, probe->module)
                          : glob_covers(request->module, description->module)) &&
            glob_covers(request->function, description->function) &&
            glob_covers(request->name, description->name))
            return true;
    return false;
}

static bool reaches_past_requests(const struct catalog *catalog,
                                  const struct d_description *description)
{
    for (uint32_t i = 0; description->id == 0 && i < catalog_probe_count(catalog); i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        if (capture_probe_is(probe, PROBE_IS_IN_FUNCTION) && catalog_matches(description, probe) &&
            !was_requested(catalog, description, probe))
            return true;
    }
    return false;
}

/* A capture does not list the functions that it left out, only what it was asked to take. */
static bool find_unrequested(const struct honesty *honesty, struct buffer *text,
                             struct error *error)
{
    (void)error;
    const struct catalog *catalog = honesty->catalog;
    size_t count = 0;
    if (honesty->is_own || catalog->requests.count == 0)
        return true;
    EACH_DESCRIPTION(description, honesty->program)
        if (reaches_past_requests(catalog, description) && count++ == 0)
            buffer_printf(text, "%s is wider than what was recorded, such as " PROBE_NAME_FORMAT,
                          description->text, PROBE_NAME(&catalog->requests.items[0]));
    add_others(text, count, "description");
    return true;
}

static bool request_matches(const struct capture_probe *request, const struct capture_probe *probe)
{
    const struct d_description description = {PROBE_NAME(request), .text = ""};
    return catalog_matches(&description, probe);
}

static bool was_named_by_pid(const struct catalog *catalog, const struct capture_probe *probe)
{
    bool is_named = false;
    VECTOR_EACH(request, &catalog->requests) {
        if (!request_matches(request, probe))
            continue;
        if (!glob_is_literal(request->provider))
            return false;
        is_named = true;
    }
    return is_named;
}

/* Without a scope, pid* means only the targets. A description with no provider is never of pid. */
static bool spans_processes(const struct catalog *catalog, const struct d_description *description,
                            const struct capture_probe *probe)
{
    if (description->id != 0 || glob_is_literal(description->provider))
        return false;
    return probe_is_of_pid_provider(probe->provider)
               ? catalog->info->scope[0] && description->provider[0]
               : probe_is_in_process(probe->provider);
}

static const struct capture_probe *lone_process(const struct catalog *catalog,
                                                const struct d_description *description)
{
    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        if (spans_processes(catalog, description, probe) && catalog_matches(description, probe) &&
            was_named_by_pid(catalog, probe))
            return probe;
    }
    return NULL;
}

/* Nor does it list the processes that nobody asked for. */
static bool find_other_processes(const struct honesty *honesty, struct buffer *text,
                                 struct error *error)
{
    (void)error;
    size_t count = 0;
    if (honesty->is_own || honesty->catalog->requests.count == 0)
        return true;
    EACH_DESCRIPTION(description, honesty->program) {
        const struct capture_probe *probe = lone_process(honesty->catalog, description);
        if (probe && count++ == 0)
            buffer_printf(text, "%s takes in any process, and the recording asked for %s",
                          description->text, probe->provider);
    }
    add_others(text, count, "description");
    return true;
}

/* Which threads a probe can fire in. The first row that matches counts. */
enum reach {
    IN_OWN_THREAD, /* one that does its own work, never the idle task */
    IN_SCOPE,      /* any that the scope takes in */
    IN_ANY_THREAD,
};

static enum reach reach_of(const struct capture_probe *probe)
{
    static const struct {
        const char *provider, *name;
        enum reach reach;
    } rows[] = {
        {"syscall", "*", IN_OWN_THREAD},
        {"fsinfo", "*", IN_OWN_THREAD},
        {"proc", "signal-send", IN_ANY_THREAD},
        {"proc", "signal-discard", IN_ANY_THREAD},
        {"proc", "*", IN_OWN_THREAD},
        {"sysinfo", "sys*", IN_OWN_THREAD},
        {"sysinfo", "*ch", IN_SCOPE},
        {"vminfo", "*_fault", IN_OWN_THREAD},
        {"sched", "*-cpu", IN_SCOPE},
        {"sched", "sleep", IN_SCOPE},
        {"sched", "preempt", IN_SCOPE},
        {"profile", "*", IN_SCOPE},
        {"cpc", "*", IN_SCOPE},
        {"census", "*", IN_OWN_THREAD},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (strcmp(rows[i].provider, probe->provider) == 0 &&
            glob_matches(rows[i].name, probe->name))
            return rows[i].reach;
    return probe_is_in_process(probe->provider) ? IN_OWN_THREAD : IN_ANY_THREAD;
}

/* Pid 0 is the idle task's, and that of any process outside the recorder's pid namespace. */
static enum slice_pid_zero pid_zero_at(const struct capture_info *info,
                                       const struct capture_probe *probe)
{
    if (strcmp(info->scope, "--tree") == 0 && reach_of(probe) != IN_ANY_THREAD)
        return PID_ZERO_IS_NOBODY;
    if (!info->sees_all_pids)
        return PID_ZERO_IS_ANYBODY;
    bool is_scoped = info->scope[0] && strcmp(info->scope, "--cgroup /") != 0;
    if (reach_of(probe) == IN_OWN_THREAD || (is_scoped && reach_of(probe) != IN_ANY_THREAD))
        return PID_ZERO_IS_NOBODY;
    if (is_scoped)
        return PID_ZERO_IS_ANYBODY;
    return capture_probe_is(probe, PROBE_IS_TIMED) ? PID_ZERO_IS_IDLE_SAMPLE : PID_ZERO_IS_IDLE;
}

static bool prove_covered(const struct honesty *honesty, const bool *has_faulted, bool *covered,
                          struct error *error)
{
    uint32_t count = catalog_probe_count(honesty->catalog);
    struct slice_probe *probes = calloc(count + 1, sizeof *probes);
    if (!probes)
        return error_no_memory(error);
    for (uint32_t i = 0; i < count; i++) {
        const struct capture_probe *probe = catalog_probe(honesty->catalog, i);
        probes[i] = engine_slice_probe(probe);
        probes[i].pid_zero = pid_zero_at(honesty->catalog->info, probe);
        probes[i].absent_pid =
            reach_of(probe) != IN_ANY_THREAD ? honesty->catalog->info->recorder_pid : 0;
    }
    struct slicer *slicer = slicer_open(honesty->program, error);
    if (slicer)
        slicer_limit_faults(slicer, has_faulted);
    bool ok = slicer && slice_covers(slicer, probes, count, covered, error);
    if (slicer)
        slicer_close(slicer);
    free(probes);
    return ok;
}

static bool is_filtered(const struct honesty *honesty, uint32_t index)
{
    const struct capture_probe *probe = catalog_probe(honesty->catalog, index);
    return probe->filter[0] && catalog_program_matches(honesty->program, probe);
}

/* `has_faulted` is as for slicer_limit_faults(), or NULL before the run. */
static bool find_uncovered(const struct honesty *honesty, const bool *has_faulted,
                           struct buffer *text, struct error *error)
{
    uint32_t probe_count = catalog_probe_count(honesty->catalog), first = 0;
    while (first < probe_count && !is_filtered(honesty, first))
        first++;
    if (first == probe_count)
        return true;
    bool *covered = calloc(probe_count, sizeof *covered);
    bool ok =
        covered ? prove_covered(honesty, has_faulted, covered, error) : error_no_memory(error);
    size_t count = 0;
    for (uint32_t i = first; ok && i < probe_count; i++) {
        const struct capture_probe *probe = catalog_probe(honesty->catalog, i);
        if (!covered[i] && is_filtered(honesty, i) && count++ == 0)
            buffer_printf(text, "the filter /%.*s%s/ was on " PROBE_NAME_FORMAT, MOST_QUOTED,
                          probe->filter, strlen(probe->filter) > MOST_QUOTED ? "..." : "",
                          PROBE_NAME(probe));
    }
    add_others(text, count, "probe");
    free(covered);
    return ok;
}

static bool find_filter(const struct honesty *honesty, struct buffer *text, struct error *error)
{
    return honesty->is_own || find_uncovered(honesty, NULL, text, error);
}

static bool find_late(const struct honesty *honesty, struct buffer *text, struct error *error)
{
    (void)error;
    uint64_t start = capture_reader_status(honesty->catalog->reader)->start_time;
    size_t count = 0;
    for (uint32_t i = 0; i < catalog_probe_count(honesty->catalog); i++) {
        const struct capture_probe *probe = catalog_probe(honesty->catalog, i);
        if (probe->attach_time > MAX_OF(start, honesty->from) &&
            catalog_program_matches(honesty->program, probe) && count++ == 0)
            buffer_printf(text, PROBE_NAME_FORMAT " was attached late, at %s", PROBE_NAME(probe),
                          moment_offset_text(probe->attach_time, start).text);
    }
    add_others(text, count, "probe");
    return true;
}

static bool find_short_waits(const struct honesty *honesty, struct buffer *text,
                             struct error *error)
{
    (void)error;
    const struct d_options *options = &honesty->program->options;
    uint64_t shortest = honesty->catalog->info->long_wait;
    if (!options->is_set[D_OPTION_LONGWAIT] ||
        (uint64_t)options->values[D_OPTION_LONGWAIT] >= shortest)
        return true;
    for (uint32_t i = 0; text->size == 0 && i < catalog_probe_count(honesty->catalog); i++) {
        const struct capture_probe *probe = catalog_probe(honesty->catalog, i);
        if (strcmp(probe->name, "long-wait") == 0 &&
            catalog_program_matches(honesty->program, probe))
            buffer_printf(text, "the recording took only waits of %s or more",
                          units_duration_text(shortest).text);
    }
    return true;
}

static bool reads_events(const struct honesty *honesty)
{
    for (uint32_t i = 0; i < catalog_probe_count(honesty->catalog); i++)
        if (catalog_program_matches(honesty->program, catalog_probe(honesty->catalog, i)))
            return true;
    return false;
}

static bool find_cut(const struct honesty *honesty, struct buffer *text, struct error *error)
{
    (void)error;
    struct capture_strings cuts = honesty->catalog->info->edits.processes;
    if (cuts.count == 0 || !reads_events(honesty))
        return true;
    buffer_add_string(text, "the capture was cut down to");
    for (size_t i = 0; i < cuts.count && text->size < MOST_QUOTED; i++)
        buffer_printf(text, "%s %.*s", i ? ", then to" : "", MOST_QUOTED, cuts.items[i]);
    return true;
}

static bool find_merge(const struct honesty *honesty, struct buffer *text, struct error *error)
{
    (void)error;
    size_t count = honesty->catalog->info->edits.merged.count;
    if (count > 1 && reads_events(honesty))
        buffer_printf(text,
                      "the capture was merged from %zu recordings, each with its own probes and "
                      "time span",
                      count);
    return true;
}

static const struct cause {
    cause_finder *find;
    bool needs_all_probes, can_be_recorded;
} causes[] = {
    {find_cut, false, false},        {find_merge, false, false},
    {find_late, false, false},       {find_unmatched, true, true},
    {find_partial, false, true},     {find_absent_provider, true, true},
    {find_unrequested, false, true}, {find_other_processes, false, true},
    {find_filter, false, true},      {find_short_waits, false, true},
};

bool honesty_note_undercounts(struct honesty *honesty, bool is_final, struct error *error)
{
    if (!honesty->catalog->reader)
        return true;
    /* A line is held until the next is found, so that only the last one carries the advice. */
    struct buffer found = {0}, held = {0};
    bool ok = true, advise = false;
    for (uint32_t i = 0; ok && i < COUNT_OF(causes); i++) {
        if (honesty->causes_named & (1U << i) || (causes[i].needs_all_probes && !is_final))
            continue;
        found.size = 0;
        ok = causes[i].find(honesty, &found, error) && (!found.failed || error_no_memory(error));
        if (found.size == 0)
            continue;
        if (held.size > 0)
            honesty_note(honesty, &held, false);
        buffer_printf(&held, "results may undercount: %s", buffer_text(&found));
        advise = causes[i].can_be_recorded;
        honesty->causes_named |= 1U << i;
        honesty->is_incomplete = true;
    }
    if (held.size > 0)
        honesty_note(honesty, &held, advise);
    buffer_free(&found);
    buffer_free(&held);
    return ok;
}

/* The faults are to blame only if the proof would succeed without them. */
static bool find_faults(const struct honesty *honesty, bool *has_faulted, struct buffer *text,
                        struct error *error)
{
    struct buffer otherwise = {0};
    bool ok = find_uncovered(honesty, has_faulted, text, error);
    memset(has_faulted, false, honesty->program->clause_count);
    if (ok && text->size > 0)
        ok = find_uncovered(honesty, has_faulted, &otherwise, error);
    if (otherwise.size > 0)
        text->size = 0;
    buffer_free(&otherwise);
    return ok && (!text->failed || error_no_memory(error));
}

bool honesty_note_faults(struct honesty *honesty, const struct engine *engine, struct error *error)
{
    if (!honesty->is_own || honesty->is_live || !honesty->catalog->reader)
        return true;
    uint32_t count = honesty->program->clause_count;
    bool *has_faulted = calloc(count + 1, sizeof *has_faulted);
    if (!has_faulted)
        return error_no_memory(error);
    for (uint32_t i = 0; i < count; i++)
        has_faulted[i] = engine_clause_counts(engine, i)->has_faulted;
    struct buffer text = {0};
    bool ok = !memchr(has_faulted, true, count) || find_faults(honesty, has_faulted, &text, error);
    if (text.size > 0) {
        note(honesty->notes,
             "results may undercount: %s, and did not allow for an error that occurred\n"
             "to record all of it, record again with this version of dtrec",
             buffer_text(&text));
        honesty->is_incomplete = true;
    }
    buffer_free(&text);
    free(has_faulted);
    return ok;
}
