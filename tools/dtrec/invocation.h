#ifndef TOOLS_DTREC_INVOCATION_H
#define TOOLS_DTREC_INVOCATION_H

#include "tools/dtrec/job.h"

/* Puts the command line into the description, for dtanalyze to build its advice on. */
bool invocation_describe(const struct job *job, struct capture_info *info, struct arena *arena);

#endif
