#include "tools/dtanalyze/flood.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/escape.h"

enum {
    FEWEST_LINES = 100000,
    MOST_LINES_COUNTED = 10000000,
    PAUSE_SECONDS = 2,
};

/* A predicate may hold back any number of lines, unless it was the recording's filter too. */
static uint32_t lines_per_event(const struct analysis *analysis, const struct capture_probe *probe)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < analysis->program->clause_count; i++) {
        const struct d_clause *clause = &analysis->program->clauses[i];
        count += clause->body->child_count == 0 && clause->records_data &&
                 (!clause->predicate || (analysis->is_own && probe->filter[0])) &&
                 catalog_clause_matches(clause, probe);
    }
    return count;
}

/* Chunks say how many events they hold, so none is decoded. The replay reports any fault. */
static uint64_t count_lines(const struct settings *settings, const uint32_t *weights,
                            uint32_t probe_count)
{
    struct error ignored;
    struct capture_reader *reader =
        capture_reader_open(settings->captures, settings->capture_count, NULL, &ignored);
    const struct capture_round *round;
    uint64_t count = 0;
    if (!reader)
        return 0;
    while (count < MOST_LINES_COUNTED && capture_reader_next(reader, &round, &ignored) && round) {
        for (size_t i = 0; i < round->chunk_count; i++) {
            const struct capture_chunk *chunk = &round->chunks[i];
            for (const struct capture_group *group = chunk->groups;
                 group < chunk->groups + chunk->group_count; group++)
                if (group->probe->index < probe_count)
                    count += (uint64_t)group->count * weights[group->probe->index];
        }
        capture_round_release(round);
    }
    capture_reader_close(reader);
    return count;
}

static uint64_t default_lines(const struct analysis *analysis)
{
    uint32_t probe_count = catalog_probe_count(&analysis->catalog);
    uint32_t *weights = calloc(probe_count + 1, sizeof *weights);
    bool prints = false;
    for (uint32_t i = 0; weights && i < probe_count; i++) {
        weights[i] = lines_per_event(analysis, catalog_probe(&analysis->catalog, i));
        prints |= weights[i] > 0;
    }
    uint64_t count = prints ? count_lines(analysis->settings, weights, probe_count) : 0;
    free(weights);
    return count;
}

static void pause_for_reader(void)
{
    struct sigaction earlier;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = SIG_DFL}, &earlier);
    sleep(PAUSE_SECONDS);
    sigaction(SIGINT, &earlier, NULL);
}

void flood_warn(const struct analysis *analysis)
{
    const struct settings *settings = analysis->settings;
    if (!analysis->feed || analysis->fd >= 0 || !isatty(analysis->console.current) ||
        !capture_reader_status(analysis->catalog.reader)->is_seekable ||
        analysis->program->options.values[D_OPTION_QUIET] || settings->from.kind != MOMENT_UNSET ||
        settings->to.kind != MOMENT_UNSET || replay_find_action(analysis->program, D_ACTION_EXIT))
        return;
    uint64_t count = default_lines(analysis);
    if (count < FEWEST_LINES)
        return;
    struct buffer captures = {0};
    for (size_t i = 0; i < settings->capture_count; i++) {
        buffer_add_char(&captures, ' ');
        escape_shell(&captures, settings->captures[i]);
    }
    note(&analysis->notes,
         "%s%" PRIu64 " lines follow in %d seconds, one for each event; Ctrl-C stops that\n"
         "for one screen: " PROGRAM_NAME " --summary%s",
         count >= MOST_LINES_COUNTED ? "at least " : "", count, PAUSE_SECONDS,
         buffer_text(&captures));
    buffer_free(&captures);
    pause_for_reader();
}
