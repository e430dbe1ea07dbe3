/* --report and --summary. */
#ifndef TOOLS_DTANALYZE_OVERVIEW_H
#define TOOLS_DTANALYZE_OVERVIEW_H

#include "tools/dtanalyze/analysis.h"

bool overview_run(struct analysis *analysis, int *status, struct error *error);

#endif
