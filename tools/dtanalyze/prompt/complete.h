/* What Tab offers: commands, scripts, the capture's probes and fields, and D's own names. */
#ifndef TOOLS_DTANALYZE_PROMPT_COMPLETE_H
#define TOOLS_DTANALYZE_PROMPT_COMPLETE_H

#include "analyze/analyze.h"

/* `typed` is the query up to the cursor, and must outlive the result. */
struct analyze_completion completion_find(const struct analyze_capture *capture, const char *typed);

/* Appends what all choices have after the word. */
void completion_common_rest(const struct analyze_completion *completion, struct buffer *out);

/* Appends the choices in columns. */
void completion_list(const struct analyze_completion *completion, size_t width, struct buffer *out);

#endif
