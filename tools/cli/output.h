/*
 * The file that a capture goes to. It is private (0600), belongs to the user who ran sudo, and
 * takes the place of no file that holds anything, unless asked to. "-" is stdout. Pipes and
 * devices are written as they are; a terminal is refused.
 */
#ifndef TOOLS_CLI_OUTPUT_H
#define TOOLS_CLI_OUTPUT_H

#include "base/error.h"

enum cli_output_flag {
    CLI_OUTPUT_FORCE = 1 << 0,  /* --force: replace what is there */
    CLI_OUTPUT_ATOMIC = 1 << 1, /* the name appears only at the commit, with everything in it */
};

struct cli_output {
    int fd;
    const char *path; /* the caller's */
    unsigned flags;
    char *temporary;
    bool open, created;
};

bool cli_output_open(struct cli_output *output, const char *path, unsigned flags,
                     struct error *error);

/* Flushes the file to disk, closes it, and gives an atomic one its name. */
bool cli_output_commit(struct cli_output *output, struct error *error);

/*
 * Safe on a zeroed or committed output. Without a commit, an atomic file is removed, and any other
 * stays unless it is new and empty.
 */
void cli_output_close(struct cli_output *output);

/* Whether both paths name one existing file. */
bool cli_same_file(const char *path, const char *other);

/* Under sudo, gives an open file or directory to the user who ran it. */
void cli_give_to_invoker(int fd);

#endif
