/*
 * Runs all of a report's programs in two passes over the capture. The programs of a pass are
 * compiled into one, each with names of its own, so that they share the reading and the decoding.
 *
 * The first pass is columnar: the panels, and the rules' first looks. The second is ordered, and
 * reads only rare probes unless a first look has seen something.
 */
#ifndef ANALYZE_REPORT_PASSES_H
#define ANALYZE_REPORT_PASSES_H

#include "analyze/report/report.h"

/* Gives the sections their results and further notes, and the report its findings. */
bool report_run_passes(struct report *report, struct error *error);

#endif
