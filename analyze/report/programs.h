/*
 * Suits the program of a panel or a rule to a capture. These words in it are replaced:
 *
 *     $step      the nanoseconds in a column of a chart
 *     $sampler   the profile probe that was recorded
 *     $period    the nanoseconds between its samples
 *     $stacks    stack(N), jstack(N): those that were recorded, as deep as they were
 *
 * Blank lines divide a program into paragraphs, and two comments have a meaning at the start of
 * one. "Optional" marks a paragraph that is left out if the capture cannot answer it. "Closer look"
 * ends a rule's first look: the part that runs with the panels, on the columnar path, to tell
 * whether the whole rule is worth running. It is if any aggregation has a value above 0.
 */
#ifndef ANALYZE_REPORT_PROGRAMS_H
#define ANALYZE_REPORT_PROGRAMS_H

#include "analyze/replay/catalog.h"
#include "analyze/report/panels.h"

struct tailoring {
    const struct panel *panel;
    const struct catalog *catalog;
    uint64_t step;
    uint32_t options; /* a bit for each optional paragraph that is kept, from the lowest */
    bool is_first_look;
};

/* What $period stands for. */
uint64_t program_sampling_period(const struct catalog *catalog);

uint32_t program_all_options(const struct panel *panel);
bool program_has_first_look(const struct panel *panel);

/* Replaces the buffer's contents. */
void program_write(const struct tailoring *tailoring, struct buffer *out);

/* Blanks out the statements that fill a table's later columns, and the views of the page alone. */
void program_keep_first_columns(const struct panel *panel, struct buffer *program);

#endif
