/* A panel's program only aggregates. The copy that a reader takes from the page also prints. */
#ifndef ANALYZE_REPORT_HEADINGS_H
#define ANALYZE_REPORT_HEADINGS_H

#include "analyze/report/report.h"

/* Appends an END clause that prints each view as a table with headings. The section must have run.
 */
void headings_add_clause(const struct report_section *section, struct buffer *program);

#endif
