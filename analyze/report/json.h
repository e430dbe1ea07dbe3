/* What the JSON of a report and that of a comparison share. Each adds a comma where one is due. */
#ifndef ANALYZE_REPORT_JSON_H
#define ANALYZE_REPORT_JSON_H

#include "analyze/report/report.h"

void json_separate(struct buffer *out);

/* A member's name, and the start of its value. */
void json_begin(const char *name, const char *opening, struct buffer *out);
void json_add_text(const char *name, const char *text, struct buffer *out);
void json_add_number(const char *name, int64_t number, struct buffer *out);

/* A string in an array. `out` is a buffer, so that this can take notes. */
void json_add_item(void *out, const char *text);
void json_add_finding(const struct report *report, const struct finding *finding,
                      struct buffer *out);

const char *json_unit(enum view_unit unit);

#endif
