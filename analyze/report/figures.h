/* What the page and the summary both work out from a section's results. */
#ifndef ANALYZE_REPORT_FIGURES_H
#define ANALYZE_REPORT_FIGURES_H

#include "analyze/report/report.h"
#include "base/units.h"

enum {
    RANKING_SIZE = 12,
    GRID_MAX_ROWS = 128, /* quantize()'s buckets */
};

/* "12,345", "1.25 ms", "3.4 MiB" or "ENOENT". */
struct unit_text figure_text(int64_t value, enum view_unit unit);

const struct result_table *figure_table(const struct report_section *section,
                                        const struct view_column *column);

/* Whether the program ran, and the view has something to show. */
bool figure_has_rows(const struct report_section *section, const struct view *view);
bool figure_section_has_rows(const struct report_section *section);

/* A plain key as it is shown. It may point into `room`. */
const char *figure_key(const struct report *report, const struct result_table *table, uint32_t row,
                       const struct view *view, uint32_t index, struct unit_text *room);

/* The greatest rows of a table, greatest first. */
struct ranking {
    uint32_t rows[RANKING_SIZE];
    uint32_t count, rest_count;
    int64_t total; /* of all rows */
};

struct ranking figure_rank(const struct result_table *table);

/* One row of an activity view: its events in each of the report's columns. Gives the most. */
int64_t figure_activity(const struct report *report, const struct result_table *by_time,
                        uint32_t label, int64_t counts[REPORT_MAX_COLUMNS]);

/* The report's column for a key of time. */
uint32_t figure_column(const struct report *report, struct result_key key);

/* A distribution over all keys. */
struct spread {
    int64_t counts[GRID_MAX_ROWS];
    uint32_t first, last; /* the buckets in use */
    int64_t total, most;
};

struct spread figure_spread(const struct result_table *table);

/* The bound below which `percent` of the values lie. */
int64_t figure_bound(const struct result_table *table, const struct spread *spread, double percent);

/* Each fact about the capture as a whole, as unescaped text. False when memory runs out. */
bool figure_overview(const struct report *report,
                     void (*visit)(void *context, const char *name, const char *text),
                     void *context);

#endif
