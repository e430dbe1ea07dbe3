/* Where a command writes its new capture: -o and --force. */
#ifndef TOOLS_DTTOOL_DESTINATION_H
#define TOOLS_DTTOOL_DESTINATION_H

#include "format/writer.h"
#include "tools/cli/options.h"
#include "tools/cli/output.h"

struct destination {
    const char *path;
    bool force;
    struct cli_output output; /* for the caller to commit and to close */
};

struct cli_group destination_group(struct destination *destination);

/* dttool_parse(), and a destination that is none of the inputs. */
bool destination_parse(const struct cli_command *command, const struct destination *destination,
                       int argc, char **argv, struct cli_arguments *arguments, int *status);

/* `context` is the destination. The file gets its name only when its output is committed. */
bool destination_open(void *context, struct capture_sink *sink, struct error *error);

#endif
