/* The scripts and other files that are installed with the programs. */
#ifndef TOOLS_CLI_SAMPLES_H
#define TOOLS_CLI_SAMPLES_H

#include <limits.h>
#include <stdbool.h>

#include "base/arena.h"

/* Gives the path of an installed file or directory, such as "samples". */
bool cli_find_installed(const char *name, char path[PATH_MAX]);

/* What -s NAME means: that file if there is one, or else the sample NAME or NAME.d, or else NAME.
 */
const char *cli_find_script(const char *name, struct arena *arena);

/* Visits the samples' names, without ".d". */
void cli_each_sample(void (*visit)(void *context, const char *name), void *context);

#endif
