/* One program over one capture, as the command line asks for it. */
#ifndef TOOLS_DTANALYZE_ANALYSIS_H
#define TOOLS_DTANALYZE_ANALYSIS_H

#include "tools/cli/console.h"
#include "tools/dtanalyze/meter.h"
#include "tools/dtanalyze/settings.h"

struct analysis {
    const struct settings *settings;
    struct notes notes;
    int fd; /* of a capture that is not named by a plain file or a directory, or -1 */
    struct feed *feed;
    struct catalog catalog;
    struct d_request request;
    bool is_own;
    struct buffer record_command;
    struct d_program *program;
    struct cli_console console;
    enum replay_purpose purpose;
    const struct replay_player *player; /* in place of a capture, or NULL */
    struct replay *replay;
    struct meter meter;
    struct debug_library *debug_files; /* NULL unless the user named some */
};

/* Opens the settings' capture and debug files. Close the analysis either way. */
bool analysis_open(struct analysis *analysis, const struct settings *settings, struct notes notes,
                   struct error *error);
void analysis_close(struct analysis *analysis);

bool analysis_compile(struct analysis *analysis, struct error *error);

/* Opens the console and `replay`, so it fails if the capture cannot answer. `style` may be NULL. */
bool analysis_prepare(struct analysis *analysis, const struct print_style *style,
                      struct error *error);

/* The exit status that a run has earned. */
int analysis_status(const struct analysis *analysis, const struct replay_result *result);

#endif
