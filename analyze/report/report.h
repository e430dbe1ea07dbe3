/*
 * Whatever a capture holds, for someone who has no question yet:
 *
 *     report_make; report_write_page or report_write_summary; report_free
 *
 * Each panel's program is replayed like any other, so the report knows no more than D can ask, and
 * says the same about what is missing.
 */
#ifndef ANALYZE_REPORT_REPORT_H
#define ANALYZE_REPORT_REPORT_H

#include "analyze/formats/results.h"
#include "analyze/replay/replay.h"
#include "analyze/report/panels.h"

enum {
    REPORT_MAX_COLUMNS = 121
};

/* All that this points to must outlive the report. */
struct report_setup {
    const struct analyze_source *source; /* it is opened again for each panel */
    const struct catalog *catalog;       /* of the same capture */
    struct moment from, to;
    struct analyze_narrowing narrowing;
    struct analyze_tuning tuning;
    struct debug_library *debug_files; /* may be NULL */
    const atomic_bool *interrupted;    /* likewise */
};

struct report_section {
    const struct panel *panel;
    struct buffer program, record_command;
    struct d_program *compiled;
    struct results results;
    struct buffer absence; /* why the capture cannot answer; empty if it can */
    struct interner notes; /* the replay's */
    bool has_lost_note;    /* for want of memory */
    bool is_incomplete;
};

struct report {
    struct report_setup setup;
    struct interner labels;
    struct report_section *sections; /* one for each panel */
    size_t section_count;
    uint64_t start_time, from, until;
    uint64_t step; /* column N is the Nth such span after `start_time` */
    uint64_t first_column;
    uint32_t column_count;
    bool is_incomplete;
};

/* Free the report either way. */
bool report_make(struct report *report, const struct report_setup *setup, struct error *error);
void report_free(struct report *report);

/* One HTML file that loads nothing. */
void report_write_page(const struct report *report, struct buffer *out);

/* A screen of text, safe for a terminal. */
void report_write_summary(const struct report *report, struct buffer *out);

/* Visits each distinct note of all the sections. False when memory runs out. */
bool report_visit_notes(const struct report *report, const struct notes *visitor);

#endif
