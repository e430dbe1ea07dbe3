/*
 * The options that give a D program, which dtrec and dtanalyze share:
 *
 *     cli_parse() with cli_program_group(); cli_program_load(); d_compile(cli_program_request())
 */
#ifndef TOOLS_CLI_PROGRAM_H
#define TOOLS_CLI_PROGRAM_H

#include "dlang/compile.h"
#include "tools/cli/options.h"

/* Zeroed, it is empty. */
struct cli_program {
    VECTOR(struct d_source) sources;        /* -n -s -P -m -f -i, in order */
    struct cli_list options;                /* -x -q -F -Z -w -C, as "name" or "name=value" */
    struct cli_list preprocessor_arguments; /* -D -U -I, each with its letter */
    struct cli_list library_directories;    /* -L */
    struct d_strings macro_arguments;
    uint32_t companion;                   /* how many --also have come so far */
    struct d_strings companion_arguments; /* the --also-arg since the last */
    size_t first_option_count;            /* of `options`, those from before that --also */
    bool list;                            /* -l */
    bool verbose;                         /* -v */
    bool compile_only;                    /* -e */
    struct arena arena;
};

struct cli_group cli_program_group(struct cli_program *program);

/* --also and --also-arg, which only dtrec has. */
bool cli_take_also(void *program, const char *value, struct error *error);
bool cli_take_also_argument(void *program, const char *value, struct error *error);

/* Reads the scripts. The operands from `first_macro_argument` on become $1, $2 and so on. */
bool cli_program_load(struct cli_program *program, const struct cli_arguments *arguments,
                      size_t first_macro_argument, struct error *error);

/* The caller adds the target, the catalog and the notes. */
struct d_request cli_program_request(const struct cli_program *program);

void cli_program_free(struct cli_program *program);

#endif
