/* What the editing commands share: a new capture made of the events of others, written atomically.
 */
#ifndef TOOLS_DTTOOL_EDIT_COPY_H
#define TOOLS_DTTOOL_EDIT_COPY_H

#include "tools/cli/options.h"
#include "tools/dttool/edit/source.h"
#include "tools/dttool/redact/redactor.h"

/* -o and --force. */
struct destination {
    const char *path;
    bool force;
};

struct cli_group destination_group(struct destination *destination);

/* dttool_parse(), and a destination that is none of the inputs. */
bool destination_parse(const struct cli_command *command, const struct destination *destination,
                       int argc, char **argv, struct cli_arguments *arguments, int *status);

enum verdict {
    EVENT_KEEP,
    EVENT_ANONYMIZE, /* keep it, without its thread */
    EVENT_DROP,
    EVENT_REFUSE, /* the error says why */
};

struct copy_plan {
    struct source *sources;
    size_t source_count;
    struct capture_info info; /* the copy gets a recording id of its own */
    uint64_t from, until;
    struct redactor *redactor;

    /* Either may be NULL, to keep everything. */
    void *context;
    bool (*keeps_probe)(void *context, const struct capture_probe *probe);
    enum verdict (*judge)(void *context, const struct source *source, struct error *error);
};

/* A plan that copies all of one source. */
struct copy_plan copy_plan_of(struct source *source);

bool copy_write(const struct copy_plan *plan, const struct destination *destination,
                struct error *error);

#endif
