/* dtrec's command line. */
#ifndef TOOLS_DTREC_SETTINGS_H
#define TOOLS_DTREC_SETTINGS_H

#include "tools/cli/program.h"
#include "tools/dtrec/guard.h"
#include "tools/dtrec/output/settings.h"

struct target_option {
    char letter; /* 'c' or 'p' */
    const char *text;
};

struct target_options {
    VECTOR(struct target_option) list;
};

struct dtrec_settings {
    const char *name; /* of the program, for messages */
    struct cli_program program;
    struct cli_arguments arguments;
    struct target_options targets;
    struct cli_list with; /* one fact each */
    struct output_settings output;
    struct guard_settings guard;
    const char *cgroup;
    uint64_t duration, ring_size; /* 0 when not given */
    bool tree, plan, check;
};

/* False means that the program should exit with `*status`. Free the settings either way. */
bool settings_parse(struct dtrec_settings *settings, int argc, char **argv, int *status);

/* For another command line over the same settings: the options -c, -p and -b, and the parser. */
struct cli_group settings_target_group(struct dtrec_settings *settings);
bool settings_parse_as(struct dtrec_settings *settings, const struct cli_command *command, int argc,
                       char **argv, int *status);

void settings_free(struct dtrec_settings *settings);

#endif
