/*
 * Whether the matched probes carry what their clauses read.
 *
 * A stack or a named field is there or not, so one probe without it is an error. Memory and
 * descriptors are found by value, and a wildcard such as open* takes in calls that have none: such
 * an expression is an error only if no probe that it runs at could answer it. Elsewhere the engine
 * skips the firings, and they are counted.
 */
#include <inttypes.h>

#include "analyze/binding.h"
#include "analyze/replay/honesty.h"
#include "base/glob.h"
#include "base/map.h"
#include "base/probe_names.h"
#include "dlang/warnings.h"
#include "format/lacks.h"

struct lack {
    struct slice_need need;
    const struct capture_probe *probe;
    bool is_met_elsewhere;
};

enum demand {
    DEMAND_UNKNOWN,
    DEMAND_NOTHING,
    DEMAND_FACTS,
};

struct survey {
    struct honesty *honesty;
    VECTOR(struct lack) lacks; /* one for each expression, in order of discovery */
    struct map by_node;        /* index + 1 */
    struct map by_clause_set;  /* an enum demand */
    bool has_noted_depth;
};

static const struct fact_kind {
    const char *noun, *pronoun;
    bool is_found_by_value;
} fact_kinds[NEED_THREAD + 1] = {
    [NEED_STACK] = {"kernel stacks", "them", false},
    [NEED_USER_STACK] = {"user stacks", "them", false},
    [NEED_VTIMESTAMP] = {"vtimestamp", "it", false},
    [NEED_FACT] = {"", "it", false},
    [NEED_FILE] = {"fds[]", "it", true},
    [NEED_USER_MEMORY] = {"strings or other user memory", "it", true},
    [NEED_KERNEL_MEMORY] = {"kernel memory", "it", true},
};

static bool has_file_at_entry(const struct catalog *catalog, const struct capture_probe *probe)
{
    const struct capture_probe *entry = binding_entry_of(catalog->reader, probe);
    return entry && binding_of_need(entry, NEED_FILE, NULL).kind != BINDING_ABSENT;
}

static bool can_answer(const struct catalog *catalog, const struct capture_probe *probe,
                       const struct binding *binding)
{
    if (binding->kind == BINDING_DERIVED)
        return derivation_is_recorded(binding->derivation, catalog->reader, probe);
    return binding->kind != BINDING_ABSENT;
}

static bool report_lack(const struct honesty *honesty, const struct lack *lack, struct error *error)
{
    const struct slice_need *need = &lack->need;
    const struct fact_kind *kind = &fact_kinds[need->kind];
    struct buffer what = {0};
    uint64_t argument = binding_addressed_argument(need->kind, need->node);
    if (argument != BINDING_NO_ARGUMENT)
        buffer_printf(&what, "memory at arg%" PRIu64, argument);
    else
        buffer_add_string(&what, need->kind == NEED_FACT ? need->name : kind->noun);
    error_begin(error, 0, "this capture has no %s for " PROBE_NAME_FORMAT, buffer_text(&what),
                PROBE_NAME(lack->probe));
    buffer_free(&what);
    d_error_add_excerpt(error, need->node->where);
    if (need->kind == NEED_FILE && has_file_at_entry(honesty->catalog, lack->probe))
        error_add_detail(error,
                         "it has fds[] at the call's entry: save the member there in self->");
    return catalog_advise(honesty->catalog, kind->pronoun, error);
}

static void note_depth(struct survey *survey, const struct slice_need *need,
                       const struct capture_probe *probe, const struct capture_field *field)
{
    if (field->kind != FIELD_STACK || field->limit == 0 || survey->has_noted_depth ||
        MIN_OF(need->frames, (uint32_t)CAPTURE_MAX_FRAMES) <= field->limit)
        return;
    struct buffer text = {0};
    buffer_printf(&text,
                  "%s for " PROBE_NAME_FORMAT " were recorded to a depth of %" PRIu32
                  ", not the %" PRIu32 " that the program asks for",
                  fact_kinds[need->kind].noun, PROBE_NAME(probe), field->limit, need->frames);
    honesty_note(survey->honesty, &text, true);
    buffer_free(&text);
    survey->has_noted_depth = true;
}

static bool survey_need(struct survey *survey, const struct slice_need *need,
                        const struct capture_probe *probe, struct error *error)
{
    const struct catalog *catalog = survey->honesty->catalog;
    struct binding binding = binding_of_need(probe, need->kind, need->node);
    struct lack lack = {*need, probe, false};
    if (binding.kind == BINDING_FIELD)
        note_depth(survey, need, probe, &probe->fields[binding.field]);
    if (!fact_kinds[need->kind].is_found_by_value)
        return can_answer(catalog, probe, &binding) || report_lack(survey->honesty, &lack, error);

    struct map_entry *entry = map_insert(&survey->by_node, (uintptr_t)need->node);
    if (!entry || (entry->number == 0 && !VECTOR_PUSH(&survey->lacks, lack)))
        return error_no_memory(error);
    if (entry->number == 0)
        entry->number = survey->lacks.count;
    bool *is_met = &survey->lacks.items[entry->number - 1].is_met_elsewhere;
    *is_met = *is_met || can_answer(catalog, probe, &binding);
    return true;
}

/* Hundreds of probes share their clauses, which often read nothing that an event could lack. */
static bool find_demand(struct survey *survey, struct slicer *slicer,
                        const struct slice_probe *probe, enum demand *demand, struct error *error)
{
    struct slice slice;
    uint64_t set;
    *demand = DEMAND_FACTS;
    if (!slice_clause_set(survey->honesty->program, probe, &set))
        return true;
    struct map_entry *entry = map_insert(&survey->by_clause_set, set);
    if (!entry)
        return error_no_memory(error);
    if (entry->number == DEMAND_UNKNOWN) {
        if (!slice_at_any_like(slicer, probe, &slice, error))
            return false;
        entry->number = DEMAND_NOTHING;
        for (size_t i = 0; i < slice.need_count; i++)
            if (fact_kinds[slice.needs[i].kind].noun)
                entry->number = DEMAND_FACTS;
    }
    *demand = (enum demand)entry->number;
    return true;
}

static bool survey_probe(struct survey *survey, struct slicer *slicer,
                         const struct capture_probe *probe, struct error *error)
{
    struct slice_probe names = engine_slice_probe(probe);
    struct slice slice = {0};
    enum demand demand;
    if (engine_is_sample_probe(probe))
        return true;
    if (!find_demand(survey, slicer, &names, &demand, error) ||
        (demand == DEMAND_FACTS && !slice_at(slicer, &names, &slice, error)))
        return false;
    for (size_t i = 0; i < slice.need_count; i++)
        if (fact_kinds[slice.needs[i].kind].noun &&
            !survey_need(survey, &slice.needs[i], probe, error))
            return false;
    return true;
}

struct argument_check {
    const struct capture_probe *probe;
    struct error *error;
};

static bool is_unavailable(const struct capture_probe *probe, uint64_t index)
{
    return index < probe->argument_count &&
           strcmp(probe->arguments[index].type, PROBE_UNAVAILABLE_ARGUMENT) == 0;
}

static bool check_argument(void *context, const struct d_node *node)
{
    const struct argument_check *check = context;
    return node->kind != D_NODE_ARGUMENT || !is_unavailable(check->probe, node->integer) ||
           d_error_at(check->error, node->where,
                      "the recorder could not locate this argument of " PROBE_NAME_FORMAT,
                      PROBE_NAME(check->probe));
}

static bool check_arguments(const struct d_program *program, const struct capture_probe *probe,
                            struct error *error)
{
    bool lacks_any = false;
    for (uint32_t i = 0; i < probe->argument_count; i++)
        lacks_any |= is_unavailable(probe, i);
    struct argument_check check = {probe, error};
    for (uint32_t i = 0; lacks_any && i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        if (catalog_clause_matches(clause, probe) &&
            !((!clause->predicate || d_node_walk(clause->predicate, check_argument, &check)) &&
              d_node_walk(clause->body, check_argument, &check)))
            return false;
    }
    return true;
}

bool honesty_check_facts(struct honesty *honesty, struct error *error)
{
    uint32_t count = catalog_probe_count(honesty->catalog);
    if (!honesty_check_import(honesty, error))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (!check_arguments(honesty->program, catalog_probe(honesty->catalog, i), error))
            return false;
    if (honesty->is_own || count == 0)
        return true;
    struct slicer *slicer = slicer_open(honesty->program, error);
    if (!slicer)
        return false;
    struct survey survey = {.honesty = honesty};
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++)
        ok = survey_probe(&survey, slicer, catalog_probe(honesty->catalog, i), error);
    VECTOR_EACH(lack, &survey.lacks)
        if (ok && !lack->is_met_elsewhere)
            ok = report_lack(honesty, lack, error);
    VECTOR_FREE(&survey.lacks);
    map_free(&survey.by_node);
    map_free(&survey.by_clause_set);
    slicer_close(slicer);
    return ok;
}

static void begin_count(struct buffer *text, const struct d_clause *clause, uint64_t count,
                        const char *noun)
{
    d_location_describe(clause->where, text);
    buffer_printf(text, ": %" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

/* Why recording again in the same way would not help, or NULL. */
static const char *lasting_cause(const struct honesty *honesty, const struct engine_counts *counts)
{
    const char *fact = counts->missing_fact;
    if (!counts->missing_probe || !honesty->catalog->info)
        return NULL;
    if (strcmp(fact, "ppid") == 0 || strcmp(fact, "ancestry") == 0)
        return "perf knows a parent only if it saw the fork, or ran with -a";
    if (strcmp(fact, "distant ancestry") == 0)
        return "a capture lists 32 ancestors of a process; to follow more, record with --tree";
    if (capture_probe_is(counts->missing_probe, PROBE_IS_ON_CPU) && glob_matches("*stack", fact))
        return "a thread has no stack there until an off-cpu has recorded one";
    if (honesty->catalog->info->scope[0] &&
        (glob_matches("*->pr_fname", fact) || glob_matches("*->pr_psargs", fact)))
        return "a process outside the recording's scope is known only by its pr_pid";
    return NULL;
}

static void note_doubts(struct honesty *honesty, const struct d_clause *clause,
                        const struct engine_counts *counts, struct buffer *text)
{
    static const struct {
        const char *noun, *fault;
    } wordings[] = {
        [DOUBT_COMMAND_LINE] = {"command line", " cut short by the recording, which keeps 1 KiB "
                                                "or its strsize, and at most 16 KiB"},
        [DOUBT_LONG_PATH] = {"path", " longer than 4 KiB, with \"...\" in place of the beginning"},
        [DOUBT_PROCESS_NAME] = {"thread name", " in place of the process's, which this capture "
                                               "has only where its main thread has events"},
        [DOUBT_OUTDATED] = {"value", " of pr_psargs or cwd may be out of date: it changed, and "
                                     "the recording did not see when"},
    };
    bool has_room = honesty->program->options.values[D_OPTION_STRSIZE] <= CAPTURE_MAX_PSARGS;
    for (enum engine_doubt doubt = DOUBT_NONE + 1; doubt < COUNT_OF(wordings); doubt++) {
        if (counts->doubts[doubt] == 0)
            continue;
        begin_count(text, clause, counts->doubts[doubt], wordings[doubt].noun);
        buffer_add_string(text, wordings[doubt].fault);
        honesty_note(honesty, text,
                     doubt == DOUBT_PROCESS_NAME || doubt == DOUBT_OUTDATED ||
                         (doubt == DOUBT_COMMAND_LINE && has_room));
        honesty->is_incomplete = true;
    }
}

/* Advice is printed with its lines indented, so a program that comes from it has more spaces. */
static bool is_same_but_for_spaces(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " \t\r\n");
        b += strspn(b, " \t\r\n");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static bool was_recorded_for(const struct capture_info *info, const struct d_text *source)
{
    for (size_t i = 0; i < info->source_count; i++)
        if (is_same_but_for_spaces(info->sources[i].text, source->text))
            return true;
    VECTOR_EACH(option, &info->command_line)
        if (capture_program_in(*option) &&
            is_same_but_for_spaces(capture_program_in(*option), source->text))
            return true;
    return false;
}

/* A program that was recorded for prints what it would have live, so then this is only a note. */
static void note_other_threads(struct honesty *honesty, const struct d_clause *clause,
                               const struct engine_counts *counts, struct buffer *text)
{
    if (counts->doubts[DOUBT_OTHER_THREAD] == 0 || honesty->has_noted_threads ||
        (honesty->is_live && counts->was_filtered_by_name))
        return;
    d_location_describe(clause->where, text);
    buffer_printf(text, ": " D_OTHER_THREADS_FORMAT, counts->process_name, counts->thread_name);
    honesty_note(honesty, text, false);
    honesty->has_noted_threads = true;
    honesty->is_incomplete |=
        !honesty->is_own &&
        !was_recorded_for(honesty->catalog->info, &honesty->program->sources[clause->source]);
}

static void note_clause(struct honesty *honesty, const struct d_clause *clause,
                        const struct engine_counts *counts, struct buffer *text)
{
    if (counts->skips > 0) {
        begin_count(text, clause, counts->skips, "firing");
        buffer_printf(text, " skipped: %s was not recorded", counts->missing_fact);
        if (counts->missing_probe)
            buffer_printf(text, ", first at " PROBE_NAME_FORMAT, PROBE_NAME(counts->missing_probe));
        const char *cause = lasting_cause(honesty, counts);
        if (cause)
            buffer_printf(text, "\n%s", cause);
        honesty_note(honesty, text, honesty->catalog->reader && !cause);
    }
    if (counts->truncations > 0) {
        begin_count(text, clause, counts->truncations, "string");
        buffer_add_string(text, " cut short by the recording, which had a smaller strsize");
        honesty_note(honesty, text, true);
    }
    note_doubts(honesty, clause, counts, text);
    note_other_threads(honesty, clause, counts, text);
    if (counts->cut_stacks > 0) {
        begin_count(text, clause, counts->cut_stacks, "stack");
        buffer_add_string(text, " cut short by the recording, which took fewer frames");
        honesty_note(honesty, text, true);
    }
    if (counts->stale_reads > 0) {
        begin_count(text, clause, counts->stale_reads, "firing");
        buffer_add_string(text, " read self-> state from before a gap, which may be stale");
        honesty_note(honesty, text, false);
    }
    honesty->is_incomplete |= counts->skips || counts->truncations || counts->cut_stacks ||
                              counts->stale_reads || counts->drops;
}

void honesty_note_counts(struct honesty *honesty, const struct engine *engine)
{
    struct buffer text = {0};
    for (uint32_t i = 0; i < honesty->program->clause_count; i++)
        note_clause(honesty, &honesty->program->clauses[i], engine_clause_counts(engine, i), &text);
    buffer_free(&text);
}
