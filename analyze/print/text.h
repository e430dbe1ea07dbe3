/* The pieces of DTrace's text, shared by the files that make it. */
#ifndef ANALYZE_PRINT_TEXT_H
#define ANALYZE_PRINT_TEXT_H

#include "analyze/print/style.h"

/* How to lay out one value. */
struct text_field {
    uint32_t flags; /* enum d_format_flag */
    size_t width;
    size_t precision; /* 0 for none, as in DTrace */
};

static inline struct text_field text_right(size_t width)
{
    return (struct text_field){.width = width};
}

static inline struct text_field text_left(size_t width)
{
    return (struct text_field){.flags = D_FORMAT_LEFT, .width = width};
}

/* fields.c */

/* Pads what was appended since `start` to the field's width. */
void text_pad(struct buffer *out, size_t start, struct text_field field);
void text_signed(struct buffer *out, int64_t value, struct text_field field);
/* `conversion` is one of "uoxX". */
void text_unsigned(struct buffer *out, uint64_t value, char conversion, struct text_field field);
/* Text from a capture, which is escaped on its way to a terminal. */
void text_traced(struct print_context *context, const char *text, size_t size,
                 struct text_field field);
void text_string(struct print_context *context, const struct print_value *value,
                 struct text_field field);
/* With C's escapes for all but printable ASCII. */
void text_quoted(struct buffer *out, const char *text, size_t size);
/* A newline, then a line for each frame. */
void text_stack(struct print_context *context, uint64_t word, size_t indent,
                struct text_field field);
void text_hex_dump(struct print_context *context, const void *bytes, size_t size);

/* format.c */

/* One row of printa(): %@ takes the cells in turn, and then repeats the last. */
void text_format_row(struct print_context *context, const struct d_format *format,
                     const struct print_value *keys, size_t key_count,
                     const struct aggregate_cell *cells, size_t cell_count);

/* text.c */

/* A traced value or a key that is not a scalar. Strings take `width` columns, unless that is 0. */
void text_datum(struct print_context *context, const struct print_value *value, size_t width);

/* typed.c */
void text_typed(struct print_context *context, const struct print_value *value,
                const uint64_t *address);

/* tables.c */
void text_table(struct print_context *context, const struct d_format *format,
                const struct aggregate_snapshot *snapshot);

/* histogram.c */

/* What the bars of one histogram are measured against. Start it zeroed. */
struct text_bars {
    unsigned __int128 total;
    uint64_t greatest;
    bool has_positive, has_negative;
};

void text_bars_include(struct text_bars *bars, int64_t count);
/* `count` out of the whole, in `steps` steps. Under aggzoom the greatest bar is 95% of it. */
size_t text_bars_length(const struct print_context *context, const struct text_bars *bars,
                        int64_t count, size_t steps);
/* The rest of a line after its label. */
void text_bar(struct print_context *context, const struct text_bars *bars, int64_t count,
              int64_t shown_count);
void text_histogram_heading(struct buffer *out, const char *label, size_t width);
void text_bucket_label(struct buffer *out, const struct aggregation *aggregation, uint32_t number,
                       struct text_field field);
/* The buckets worth showing: those in use in any of the cells, and one more on each side. */
void text_bucket_range(const struct aggregate_row *rows, size_t row_count, size_t column,
                       uint32_t *first, uint32_t *last);
void text_histogram(struct print_context *context, const struct aggregate_cell *cell);

#endif
