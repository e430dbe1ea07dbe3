#ifndef TOOLS_DTANALYZE_FLOOD_H
#define TOOLS_DTANALYZE_FLOOD_H

#include "tools/dtanalyze/analysis.h"

/*
 * If the program is about to print a great many default lines to a terminal, says so, and leaves
 * time to read that and press Ctrl-C, which then ends the process.
 */
void flood_warn(const struct analysis *analysis);

#endif
