/*
 * What the programs say, as "name: text" on stderr. Messages may quote a capture, so they are
 * escaped here. Each is one write, and any thread may make one. A name ends at its first space.
 */
#ifndef TOOLS_CLI_REPORT_H
#define TOOLS_CLI_REPORT_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/notes.h"

/* Prints the error and its detail. Returns CLI_FAILURE. */
int cli_fail(const char *name, const struct error *error);

/* `name` must outlive the result. */
struct notes cli_notes(const char *name);

/*
 * Draws a line that the next one, or any message, replaces. It does nothing unless stderr is a
 * terminal and this process is in its foreground. An empty line clears it.
 */
void cli_status_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* Writes to stdout, unescaped. Fails if `text` ran out of memory. */
bool cli_print(const struct buffer *text, struct error *error);

#endif
