/* dtanalyze's command line. */
#ifndef TOOLS_DTANALYZE_SETTINGS_H
#define TOOLS_DTANALYZE_SETTINGS_H

#include "analyze/analyze.h"
#include "tools/cli/program.h"

#define PROGRAM_NAME "dtanalyze"

struct id_list {
    VECTOR(uint32_t) values;
};

struct settings {
    struct cli_program program;
    struct cli_arguments arguments;
    const char *const *captures;
    size_t capture_count;
    const char *output;
    struct moment from, to;
    struct analyze_tuning tuning;
    bool strict;
    bool prompts;
    struct cli_list debug_directories;
    const char *debug_servers;
    struct cli_list perf_maps;
    const struct analyze_format *format; /* NULL for text */
    const char *before;                  /* the capture of --diff */
    bool is_unscaled;
    const char *report; /* the page to write */
    bool summary;
    struct analyze_why why; /* its tid is 0 without --why */
    bool strace, pstree, timeline;
    const char *explore; /* the page to write */
    struct id_list pids, tids;
    struct cli_list processes, cgroups;
    const char *partial;
    bool merges, lists_recordings;
};

static inline bool settings_is_text(const struct settings *settings)
{
    return analyze_format_traits(settings->format).is_text;
}

/* The flag of the view that was asked for, or NULL for a program. */
const char *settings_view(const struct settings *settings);

struct analyze_narrowing settings_narrowing(const struct settings *settings);

/* Parses a pid or a tid into a uint32_t. */
bool settings_take_id(void *target, const char *value, struct error *error);

/* As cli_parse(). Free the settings either way. */
bool settings_parse(struct settings *settings, int argc, char **argv, int *status);
void settings_free(struct settings *settings);

#endif
