/* Distributions as rows of bars. */
#include "analyze/print/text.h"

enum {
    BAR_COLUMNS = 40,
    LABEL_COLUMNS = 16,
    COUNT_COLUMNS = 9,
    ZOOM_PERCENT = 95,
    EIGHTHS = 8,
};

static uint64_t magnitude(int64_t count)
{
    return count < 0 ? -(uint64_t)count : (uint64_t)count;
}

void text_bars_include(struct text_bars *bars, int64_t count)
{
    bars->total += magnitude(count);
    bars->greatest = MAX_OF(bars->greatest, magnitude(count));
    bars->has_positive |= count > 0;
    bars->has_negative |= count < 0;
}

size_t text_bars_length(const struct print_context *context, const struct text_bars *bars,
                        int64_t count, size_t steps)
{
    unsigned __int128 part = (unsigned __int128)magnitude(count) * steps, whole = bars->total;

    if (context->options->values[D_OPTION_AGGZOOM]) {
        part *= ZOOM_PERCENT;
        whole = (unsigned __int128)bars->greatest * 100;
    }
    return whole ? (size_t)((2 * part + whole) / (2 * whole)) : 0;
}

/* Unicode has blocks from U+2588, the full one, to U+258F, an eighth of it. */
static void add_block_bar(struct buffer *out, size_t eighths)
{
    for (size_t column = 0; column < BAR_COLUMNS; column++) {
        size_t filled = MIN_OF(eighths, EIGHTHS);
        const char block[] = {'\xe2', '\x96', (char)(0x90 - filled), '\0'};
        buffer_add_string(out, filled ? block : " ");
        eighths -= filled;
    }
}

/* Negative counts grow leftwards from the axis, which stands `left` columns in. */
static void add_plain_bar(struct buffer *out, size_t left, size_t length, bool is_negative)
{
    size_t before = is_negative ? length : 0, after = length - before;

    buffer_fill(out, ' ', left - before);
    buffer_fill(out, '@', before);
    buffer_add_char(out, '|');
    buffer_fill(out, '@', after);
    buffer_fill(out, ' ', BAR_COLUMNS - left - after);
}

void text_bar(struct print_context *context, const struct text_bars *bars, int64_t count,
              int64_t shown_count)
{
    struct buffer *out = context->out;

    buffer_add_char(out, ' ');
    if (bars->has_negative) {
        size_t left = bars->has_positive ? BAR_COLUMNS / 2 : BAR_COLUMNS;
        add_plain_bar(out, left, text_bars_length(context, bars, count, left), count < 0);
    } else if (context->options->values[D_OPTION_ENCODING] == D_ENCODING_UTF8) {
        buffer_add_char(out, '|');
        add_block_bar(out, text_bars_length(context, bars, count, (size_t)BAR_COLUMNS * EIGHTHS));
    } else {
        add_plain_bar(out, 0, text_bars_length(context, bars, count, BAR_COLUMNS), false);
    }
    buffer_add_char(out, ' ');
    text_signed(out, shown_count, text_left(COUNT_COLUMNS));
    buffer_add_char(out, '\n');
}

void text_histogram_heading(struct buffer *out, const char *label, size_t width)
{
    buffer_printf(out, "\n%*s  ------------- Distribution ------------- %-*s\n", (int)width, label,
                  COUNT_COLUMNS, "count");
}

void text_bucket_label(struct buffer *out, const struct aggregation *aggregation, uint32_t number,
                       struct text_field field)
{
    struct aggregate_bucket bucket = aggregation_bucket(aggregation, number);
    size_t start = out->size;

    if (bucket.kind == BUCKET_UNDERFLOW)
        buffer_add_string(out, bucket.label == bucket.high ? "<= " : "< ");
    else if (bucket.kind == BUCKET_OVERFLOW)
        buffer_add_string(out, ">= ");
    else if (bucket.kind == BUCKET_NEAR_ZERO)
        buffer_add_string(out, "abs() < ");
    text_signed(out, bucket.kind == BUCKET_NEAR_ZERO ? bucket.high + 1 : bucket.label,
                text_left(0));
    text_pad(out, start, field);
}

/* The middle one of the three buckets that DTrace shows of an empty distribution. */
static uint32_t bucket_for_none(const struct aggregation *aggregation)
{
    enum d_aggregating_function function = aggregation_definition(aggregation)->function;
    uint32_t zero = aggregation_bucket_count(aggregation) / 2;

    return function == D_AGG_LQUANTIZE ? 1 : zero + (function == D_AGG_LLQUANTIZE);
}

void text_bucket_range(const struct aggregate_row *rows, size_t row_count, size_t column,
                       uint32_t *first, uint32_t *last)
{
    const struct aggregation *aggregation = rows[0].cells[column].aggregation;
    uint32_t count = aggregation_bucket_count(aggregation), low = count, high = 0;

    for (size_t row = 0; row < row_count; row++) {
        COUNTS_EACH(number, aggregate_cell_counts(&rows[row].cells[column])) {
            low = MIN_OF(low, number);
            high = MAX_OF(high, number);
        }
    }
    if (low == count)
        low = high = bucket_for_none(aggregation);
    *first = low - (low > 0);
    *last = MIN_OF(high + 1, count - 1);
}

void text_histogram(struct print_context *context, const struct aggregate_cell *cell)
{
    const struct aggregate_row row = {.cells = cell};
    struct text_bars bars = {0};
    uint32_t first, last;

    text_bucket_range(&row, 1, 0, &first, &last);
    for (uint32_t number = first; number <= last; number++)
        text_bars_include(&bars, aggregate_cell_count(cell, number));
    text_histogram_heading(context->out, "value", LABEL_COLUMNS);
    for (uint32_t number = first; number <= last; number++) {
        text_bucket_label(context->out, cell->aggregation, number, text_right(LABEL_COLUMNS));
        text_bar(context, &bars, aggregate_cell_count(cell, number),
                 aggregate_cell_shown_count(cell, number));
    }
}
