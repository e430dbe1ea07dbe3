/* An argument that a probe does not have reads as 0, as in DTrace, but not silently. */
#include <inttypes.h>

#include "analyze/replay/honesty.h"
#include "analyze/replay/traits.h"
#include "format/probes.h"

static bool find_last_argument(void *context, const struct d_node *node)
{
    const struct d_node **last = context;
    if (node->kind == D_NODE_ARGUMENT && (!*last || node->integer > (*last)->integer))
        *last = node;
    return true;
}

/* One of the clause's probes, unless any of them has the argument. */
static const struct capture_probe *
find_short_probe(const struct catalog *catalog, const struct d_clause *clause, uint64_t argument)
{
    const struct capture_probe *found = NULL;
    if (catalog_clause_matches(clause, &catalog_builtin_probes[CATALOG_ERROR]))
        return NULL;
    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        if (!catalog_clause_matches(clause, probe))
            continue;
        if (argument < probe->argument_count)
            return NULL;
        found = found ? found : probe;
    }
    return found;
}

void honesty_note_absent_arguments(struct honesty *honesty)
{
    struct buffer text = {0};
    for (uint32_t i = 0; i < honesty->program->clause_count; i++) {
        const struct d_clause *clause = &honesty->program->clauses[i];
        const struct d_node *last = NULL;
        replay_walk_clause(clause, find_last_argument, &last);
        const struct capture_probe *probe =
            last ? find_short_probe(honesty->catalog, clause, last->integer) : NULL;
        if (!probe)
            continue;
        d_location_describe(last->where, &text);
        buffer_printf(&text, ": " PROBE_NAME_FORMAT " has no arg%" PRIu64 ", so it reads as 0",
                      PROBE_NAME(probe), last->integer);
        if (capture_probe_is(probe, PROBE_IS_RETURN))
            buffer_add_string(&text, "; save it in self-> at the entry");
        honesty_note(honesty, &text, false);
    }
    buffer_free(&text);
}
