/* dttool's commands. Each takes the arguments from its own name on, and returns the exit status. */
#ifndef TOOLS_DTTOOL_COMMANDS_H
#define TOOLS_DTTOOL_COMMANDS_H

#include "format/model.h"
#include "tools/cli/options.h"

#define PROGRAM_NAME "dttool"

int dttool_info(int argc, char **argv);
int dttool_verify(int argc, char **argv);
int dttool_repair(int argc, char **argv);
int dttool_cut(int argc, char **argv);
int dttool_merge(int argc, char **argv);
int dttool_redact(int argc, char **argv);
int dttool_import(int argc, char **argv);

/* cli_parse(), and at least one operand. Free `arguments` either way. */
bool dttool_parse(const struct cli_command *command, int argc, char **argv,
                  struct cli_arguments *arguments, int *status);

static inline struct capture_strings strings_of(const struct cli_list *list)
{
    return (struct capture_strings){list->values.items, list->values.count};
}

#endif
