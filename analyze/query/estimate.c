/* How much a query will print, told from the headers of the chunks. */
#include "analyze/query/query.h"

/* A predicate may hold back any number of lines, unless it was the recording's filter too. */
static uint32_t lines_per_event(const struct analyze_query *query,
                                const struct capture_probe *probe)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < query->program->clause_count; i++) {
        const struct d_clause *clause = &query->program->clauses[i];
        count += clause->body->child_count == 0 && clause->records_data &&
                 (!clause->predicate || (query->is_own && probe->filter[0])) &&
                 catalog_clause_matches(clause, probe);
    }
    return count;
}

/* Chunks say how many events they hold, so none is decoded. The replay reports any damage. */
static uint64_t count_lines(const struct analyze_source *source, const uint32_t *weights,
                            uint32_t probe_count, uint64_t most)
{
    struct error ignored;
    struct feed *feed = feed_open_source(source, &ignored);
    const struct capture_round *round;
    uint64_t count = 0;
    if (!feed)
        return 0;
    struct capture_reader *reader = feed_reader(feed);
    while (count < most && capture_reader_next(reader, &round, &ignored) && round) {
        for (size_t i = 0; i < round->chunk_count; i++) {
            const struct capture_chunk *chunk = &round->chunks[i];
            for (const struct capture_group *group = chunk->groups;
                 group < chunk->groups + chunk->group_count; group++)
                if (group->probe->index < probe_count)
                    count += (uint64_t)group->count * weights[group->probe->index];
        }
        capture_round_release(round);
    }
    feed_close(feed);
    return count;
}

uint64_t analyze_count_default_lines(const struct analyze_query *query, uint64_t most)
{
    if (query->player || !analyze_is_repeatable(query->capture) ||
        query->program->options.values[D_OPTION_QUIET] ||
        query->options.from.kind != MOMENT_UNSET || query->options.to.kind != MOMENT_UNSET ||
        replay_find_action(query->program, D_ACTION_EXIT))
        return 0;
    uint32_t probe_count = catalog_probe_count(&query->catalog);
    uint32_t *weights = calloc(probe_count + 1, sizeof *weights);
    bool prints = false;
    for (uint32_t i = 0; weights && i < probe_count; i++) {
        weights[i] = lines_per_event(query, catalog_probe(&query->catalog, i));
        prints |= weights[i] > 0;
    }
    uint64_t count = prints ? count_lines(&query->capture->source, weights, probe_count, most) : 0;
    free(weights);
    return count;
}
