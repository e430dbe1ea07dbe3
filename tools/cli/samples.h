/* The scripts that are installed with the programs. */
#ifndef TOOLS_CLI_SAMPLES_H
#define TOOLS_CLI_SAMPLES_H

#include "base/arena.h"

/* What -s NAME means: that file if there is one, or else the sample NAME or NAME.d, or else NAME.
 */
const char *cli_find_script(const char *name, struct arena *arena);

/* Visits the samples' names, without ".d". */
void cli_each_sample(void (*visit)(void *context, const char *name), void *context);

#endif
