/* dtrec's command line. */
#ifndef TOOLS_DTREC_SETTINGS_H
#define TOOLS_DTREC_SETTINGS_H

#include "tools/cli/program.h"

#define PROGRAM_NAME "dtrec"

struct target_option {
    char letter; /* 'c' or 'p' */
    const char *text;
};

struct target_options {
    VECTOR(struct target_option) list;
};

struct settings {
    struct cli_program program;
    struct cli_arguments arguments;
    struct target_options targets;
    struct cli_list with; /* one fact each */
    const char *output;
    uint64_t duration, ring_size; /* 0 when not given */
    bool tree, plan, force;
};

/* False means that the program should exit with `*status`. Free the settings either way. */
bool settings_parse(struct settings *settings, int argc, char **argv, int *status);
void settings_free(struct settings *settings);

#endif
