/*
 * Command lines from tables. One row describes an option, for the parser and for --help:
 *
 *     static const struct cli_option options[] = {
 *         {'o', NULL, "CAPTURE", "write here", CLI_TEXT(struct settings, output)},
 *         {0, "tree", NULL, "record only these processes", CLI_FLAG(struct settings, tree)},
 *     };
 *
 * Letters cluster as in dtrace(8) (-qn CLAUSE, -xquiet), long options take "--name value" and
 * "--name=value", and options may follow operands. -h, --help, -V and --version come for free.
 */
#ifndef TOOLS_CLI_OPTIONS_H
#define TOOLS_CLI_OPTIONS_H

#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

enum cli_status {
    CLI_SUCCESS = 0,
    CLI_FAILURE = 1,
    CLI_USAGE = 2,
    CLI_INCOMPLETE = 3, /* damage, loss or a possible undercount */
};

struct cli_list {
    VECTOR(const char *) values; /* the owner of the settings frees the vector */
};

struct cli_option {
    char letter;       /* or 0 */
    const char *name;  /* without its dashes, or NULL */
    const char *value; /* what --help calls the value; NULL if the option takes none */
    const char *help;  /* one line; NULL hides the option */
    /* `target` is the group's settings plus `offset`. `value` lasts as long as the arguments. */
    bool (*take)(void *target, const char *value, struct error *error);
    size_t offset;
};

#define CLI_FLAG(type, member) cli_take_flag, offsetof(type, member)         /* bool */
#define CLI_TEXT(type, member) cli_take_text, offsetof(type, member)         /* const char * */
#define CLI_LIST(type, member) cli_take_list, offsetof(type, member)         /* struct cli_list */
#define CLI_NUMBER(type, member) cli_take_number, offsetof(type, member)     /* uint64_t */
#define CLI_DURATION(type, member) cli_take_duration, offsetof(type, member) /* uint64_t, > 0 */
#define CLI_SIZE(type, member) cli_take_size, offsetof(type, member)         /* uint64_t, > 0 */

bool cli_take_flag(void *target, const char *value, struct error *error);
bool cli_take_text(void *target, const char *value, struct error *error);
bool cli_take_list(void *target, const char *value, struct error *error);
bool cli_take_number(void *target, const char *value, struct error *error);
bool cli_take_duration(void *target, const char *value, struct error *error);
bool cli_take_size(void *target, const char *value, struct error *error);

struct cli_group {
    const char *title;
    const struct cli_option *options;
    size_t count;
    void *settings;
};

struct cli_command {
    const char *name;               /* "dtrec", "dttool cut" */
    const char *usage;              /* what follows the name; each line is one form */
    const char *summary;            /* a paragraph, or NULL */
    const struct cli_group *groups; /* of two rows for one letter, the first counts */
    size_t group_count;
    const char *examples; /* lines, or NULL */
};

/* What was not an option, and what was. */
struct cli_arguments {
    struct cli_list operands;
    struct cli_list options; /* each as "-x", "-x VALUE" or "--name VALUE", in order */
    size_t before_dashes;    /* how many of them came before "--" */
    struct arena arena;
};

/*
 * Parses argv[1] onwards. When the kernel started the program from a script's #! line, the
 * options of that line arrive as one word, and are split.
 *
 * False means that the program should exit with `*status`: the help, the version or what was wrong
 * has been printed. Free `arguments` either way.
 */
bool cli_parse(const struct cli_command *command, int argc, char **argv,
               struct cli_arguments *arguments, int *status);

void cli_arguments_free(struct cli_arguments *arguments);

/* Prints the error and where to find help. Returns CLI_USAGE. */
int cli_usage_error(const char *name, const struct error *error);

/* The text of --help. */
void cli_format_help(const struct cli_command *command, struct buffer *out);

#endif
