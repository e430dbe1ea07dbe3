/*
 * The output formats of --format. One that streams is a print style. The others draw the results
 * of the whole run, once it is over.
 */
#ifndef ANALYZE_FORMATS_FORMATS_H
#define ANALYZE_FORMATS_FORMATS_H

#include "analyze/analyze.h"
#include "analyze/formats/results.h"
#include "base/notes.h"

struct catalog;

/* What a drawing is made from. */
struct format_input {
    const struct results *results;
    const struct results *before; /* what they are compared with, on the same labels; or NULL */
    const char *title;
    const struct notes *notes;
    /* Writes and empties the drawing so far. After a failure it only empties it. */
    void (*write)(void *context, struct buffer *out);
    void *context;
    const struct d_program *program;
    const struct catalog *catalog;
};

/* A drawing that may be far larger than its results calls this between lines. */
static inline void format_drain(const struct format_input *input, struct buffer *out)
{
    if (out->size >= 1 << 16)
        input->write(input->context, out);
}

struct analyze_format {
    const char *name;
    const struct print_style *style; /* if it streams; its owner must be the program */
    /* Refuses a program of which the format would show nothing, and notes what it leaves out. */
    bool (*check)(const struct d_program *program, const struct notes *notes, struct error *error);
    void (*draw)(const struct format_input *input, struct buffer *out);
    bool compares; /* `draw` takes a `before` */
    bool is_binary;
};

/* DTrace's text, and the table of --diff. */
extern const struct analyze_format format_text;

/* For the files that implement the above. */

extern const struct print_style format_json_style, format_csv_style, format_timeline_style;
void format_draw_difference(const struct format_input *input, struct buffer *out);
void format_draw_folded(const struct format_input *input, struct buffer *out);
void format_draw_flame_graph(const struct format_input *input, struct buffer *out);
void format_draw_pprof(const struct format_input *input, struct buffer *out);

#endif
