/* A view as HTML. All is drawn here, so that the page needs scripts only to zoom, search and copy.
 */
#ifndef ANALYZE_REPORT_CHARTS_H
#define ANALYZE_REPORT_CHARTS_H

#include "analyze/report/report.h"

/* The view must have rows. */
void chart_write(const struct report *report, const struct report_section *section,
                 const struct view *view, struct buffer *out);

/* Traced text on one line, cut short if it is very long. */
void chart_text(const char *text, struct buffer *out);

#endif
