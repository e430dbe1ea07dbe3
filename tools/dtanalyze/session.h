/* The analyzer's side of one command line: its inputs, its output, the terminal and Ctrl-C. */
#ifndef TOOLS_DTANALYZE_SESSION_H
#define TOOLS_DTANALYZE_SESSION_H

#include "tools/cli/console.h"
#include "tools/cli/output.h"
#include "tools/dtanalyze/meter.h"
#include "tools/dtanalyze/settings.h"

struct session {
    const struct settings *settings;
    struct analyze_options options; /* they point to the session, so it must not move */
    struct cli_console console;
    struct progress_meter meter;
};

void session_open(struct session *session, const struct settings *settings);
void session_close(struct session *session);

/* The paths, with the debug files of the command line. */
struct analyze_source session_source(const struct session *session, const char *const *paths,
                                     size_t count);

/* As analyze_open(). A named pipe stays open until the process ends. */
struct analyze_capture *session_open_capture(const struct session *session,
                                             const char *const *paths, size_t count,
                                             struct error *error);

/* Writes text that no program made to stdout, or to the file of -o. */
bool session_print(struct session *session, const struct buffer *text, struct error *error);

/* Writes a whole file, and commits it. */
bool session_save(struct cli_output *output, const struct buffer *contents, struct error *error);

/* The exit status that a run has earned. */
int session_status(const struct session *session, const struct analyze_result *result);

#endif
