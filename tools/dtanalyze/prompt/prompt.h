/* dtanalyze --prompt: one query after another over one capture. */
#ifndef TOOLS_DTANALYZE_PROMPT_PROMPT_H
#define TOOLS_DTANALYZE_PROMPT_PROMPT_H

#include "base/words.h"
#include "tools/dtanalyze/settings.h"

/* `analyze` runs each query as it would a command line, and returns an exit status, as this does.
 */
int prompt_run(const struct settings *settings, int (*analyze)(const struct settings *settings));

struct prompt;

struct prompt_command {
    const char *name, *operands, *help;
    size_t least, most; /* operands */
    bool (*run)(struct prompt *prompt, const char *const *operands, size_t count,
                struct error *error);
};

/* The last row has no name. */
extern const struct prompt_command prompt_commands[];

#endif
