/* Where a running D program's text goes, and what system() and freopen() do. */
#ifndef TOOLS_CLI_CONSOLE_H
#define TOOLS_CLI_CONSOLE_H

#include "analyze/analyze.h"

struct cli_console {
    int first;   /* stdout, or the file of -o */
    int current; /* the same, or the file of freopen() */
};

/* Appends to `path`, as dtrace(8) does, or writes to stdout if it is NULL. */
bool cli_console_open(struct cli_console *console, const char *path, struct error *error);
struct print_sink cli_console_sink(struct cli_console *console);
/* For a capture's own program, whose literals must not command a terminal either. */
struct print_sink cli_console_guarded_sink(struct cli_console *console);
void cli_console_close(struct cli_console *console);

/*
 * Sets the hooks for system() and freopen() if the program may use them. One that the user gave
 * fails without -w; in one that came from a capture they do nothing, and a note says so.
 * The hooks take a console as their context.
 */
bool cli_console_permit(const struct d_program *program, bool is_untrusted,
                        const struct notes *notes, struct analyze_hooks *hooks,
                        struct error *error);

#endif
