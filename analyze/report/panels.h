/*
 * What a report can show. A panel is a D program of panels/, and views of its aggregations. A rule
 * is a program of rules/, and has no views: it makes findings.
 */
#ifndef ANALYZE_REPORT_PANELS_H
#define ANALYZE_REPORT_PANELS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

enum {
    PANEL_MAX_VIEWS = 4,
    VIEW_MAX_KEYS = 4,
    VIEW_MAX_COLUMNS = 6,
};

enum view_kind {
    VIEW_NONE,
    VIEW_TABLE,    /* the columns joined on their keys, and ranked by the first */
    VIEW_LIST,     /* a table of single events, which therefore have no shares */
    VIEW_ACTIVITY, /* the first column is by name, and the second by name and time */
    VIEW_HEAT_MAP, /* a quantize() of nanoseconds by time */
    VIEW_FLAME,
};

enum view_unit {
    UNIT_COUNT,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
    UNIT_ERRNO,
    UNIT_MOMENT,  /* nanoseconds since the recording began */
    UNIT_SERVICE, /* an address, shown with the name of the process that serves it */
};

struct view_column {
    const char *heading;
    enum view_unit unit;
    const char *aggregation; /* NULL for a key, but for a service's: [address, name] */
};

struct view {
    enum view_kind kind;
    const char *title;
    struct view_column keys[VIEW_MAX_KEYS], columns[VIEW_MAX_COLUMNS];
    bool is_for_page; /* the summary has no room for it */
};

/* What a panel claims to count, and so what would be an undercount. */
enum panel_subject {
    SUBJECT_SYSTEM,          /* all that happened */
    SUBJECT_RECORDED_PROBES, /* all that happened at whichever of its probes were recorded */
    SUBJECT_RECORDED_EVENTS, /* what passed the filters; the program may read no field */
};

struct panel {
    const char *name, *title;
    const char *program;
    struct view views[PANEL_MAX_VIEWS];
    bool is_narrow;
    bool is_ordered; /* the columnar path cannot take it */
    enum panel_subject subject;
    const char *stack_probe; /* the name of the probe for $stacks; NULL for $sampler */
};

/* The first needs nothing of a capture. */
extern const struct panel report_panels[];
extern const size_t report_panel_count;

/* The worse a rule's findings are, the earlier it stands. */
extern const struct panel report_rules[];
extern const size_t report_rule_count;

#endif
