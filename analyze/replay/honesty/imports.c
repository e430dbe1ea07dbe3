/*
 * Built-in variables that an imported capture has no value for. Parents and ancestors are known
 * for some threads, so those are the engine's to count as not taken.
 */
#include "analyze/replay/honesty.h"
#include "analyze/replay/traits.h"
#include "format/lacks.h"

static const struct absence {
    enum capture_lack lack;
    const char *noun;
    const char *remedy; /* NULL if perf cannot record it */
} absences[D_VAR_COUNT] = {
    [D_VAR_CPU] = {LACKS_CPU, "CPU numbers", "perf records them with --sample-cpu or -a"},
    [D_VAR_WALLTIMESTAMP] = {LACKS_WALL_CLOCK, "wall-clock times",
                             "perf records them with -k monotonic"},
    [D_VAR_ERRNO] = {LACKS_THREAD_STATE, "errno", NULL},
    [D_VAR_HOSTNAME] = {LACKS_HOST, "host name", NULL},
};

/* Its noun is NULL if every import has the variable. */
static struct absence absence_of(const struct d_node *node)
{
    const struct thread_member *member = d_builtin_variables[node->builtin].member;
    return member ? (struct absence){LACKS_THREAD_STATE, member->import_lacks, NULL}
                  : absences[node->builtin];
}

struct search {
    const struct capture_info *info;
    const struct d_node *lacked;
    uint32_t read; /* a set of enum capture_lack: what the clauses rely on */
};

static bool inspect(void *context, const struct d_node *node)
{
    struct search *search = context;
    if (node->kind != D_NODE_BUILTIN || !absence_of(node).noun)
        return true;
    search->read |= absence_of(node).lack;
    if (capture_lacks(search->info, absence_of(node).lack))
        search->lacked = node;
    return !search->lacked;
}

/* BEGIN, END and ticks have a thread of their own, but the capture's clock and host. */
static bool inspect_own(void *context, const struct d_node *node)
{
    bool is_shared = node->kind == D_NODE_BUILTIN &&
                     (node->builtin == D_VAR_WALLTIMESTAMP || node->builtin == D_VAR_HOSTNAME);
    return !is_shared || inspect(context, node);
}

static bool runs_for_events(const struct catalog *catalog, const struct d_clause *clause)
{
    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++)
        if (catalog_clause_matches(clause, catalog_probe(catalog, i)))
            return true;
    return catalog_clause_matches(clause, &catalog_builtin_probes[CATALOG_ERROR]);
}

static bool report(const struct catalog *catalog, const struct d_node *node, struct error *error)
{
    const struct absence absence = absence_of(node);
    error_begin(error, 0, "this capture has no %s: it was imported from perf", absence.noun);
    d_error_add_excerpt(error, node->where);
    if (absence.remedy)
        error_add_detail(error, "%s", absence.remedy);
    return catalog_advise(catalog, "it", error);
}

static void note_warnings(struct honesty *honesty, uint32_t read, struct buffer *text)
{
    if (read & LACKS_CPU && honesty->catalog->info->cpu_count > 1) {
        buffer_add_string(text, "this import does not say whether perf recorded CPU numbers: "
                                "if not, cpu is always 0\nimport the perf.data again to know");
        honesty_note(honesty, text, false);
    }
    if (read & LACKS_WALL_CLOCK) {
        buffer_add_string(text, "this import does not say whether perf recorded the wall clock: "
                                "if not, walltimestamp is a guess from the file's date\n"
                                "import the perf.data again to know");
        honesty_note(honesty, text, false);
    }
}

bool honesty_check_import(struct honesty *honesty, struct error *error)
{
    const struct d_program *program = honesty->program;
    struct search search = {.info = honesty->catalog->info};
    if (!search.info || (search.info->lacks == 0 && !capture_hides_lacks(search.info)))
        return true;
    bool shows_cpus = false;
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        bool has_events = runs_for_events(honesty->catalog, clause);
        if (!replay_walk_clause(clause, has_events ? inspect : inspect_own, &search))
            return report(honesty->catalog, search.lacked, error);
        shows_cpus |= has_events && clause->records_data;
    }
    shows_cpus &= !program->options.values[D_OPTION_QUIET];
    struct buffer text = {0};
    if (capture_hides_lacks(search.info))
        note_warnings(honesty, search.read | (shows_cpus ? LACKS_CPU : 0), &text);
    else if (shows_cpus && capture_lacks(search.info, LACKS_CPU))
        note(honesty->notes, "perf did not record CPU numbers, so a CPU column means nothing");
    buffer_free(&text);
    return true;
}
