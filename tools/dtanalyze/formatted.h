/* --format and --diff. */
#ifndef TOOLS_DTANALYZE_FORMATTED_H
#define TOOLS_DTANALYZE_FORMATTED_H

#include "tools/dtanalyze/analysis.h"

/* Runs the compiled program. */
bool formatted_run(struct analysis *analysis, int *status, struct error *error);

#endif
