/* Aggregations as text: with a format, in the default layout, or as agghist and aggpack ask. */
#include "analyze/print/text.h"

#include <stdlib.h>

enum {
    KEY_COLUMNS = 50,
    VALUE_COLUMNS = 16,
    PACKED_KEY_COLUMNS = 16,
    PACKED_LEVELS = 8,
};

static void show_formatted(struct print_context *context, const struct d_format *format,
                           const struct aggregate_snapshot *snapshot)
{
    struct print_value *keys = calloc(snapshot->key_count + 1, sizeof(*keys));

    context->out->failed |= !keys;
    for (size_t i = 0; keys && i < snapshot->row_count; i++) {
        const struct aggregate_row *row = aggregate_snapshot_row(snapshot, i);
        for (uint32_t key = 0; key < snapshot->key_count; key++)
            keys[key] = print_key_value(snapshot->names, snapshot->key_types[key], row->keys[key]);
        text_format_row(context, format, keys, snapshot->key_count, row->cells,
                        snapshot->column_count);
        context->spill(context);
    }
    free(keys);
}

/* DTrace shows a key by its size alone: unsigned up to 16 bits, and signed above. */
static void add_scalar_key(struct buffer *out, const struct print_value *key, bool is_packed)
{
    int64_t value = (int64_t)key->word;
    size_t width = VALUE_COLUMNS;

    if (key->type->size == 1)
        value = (uint8_t)value, width = 3;
    else if (key->type->size == 2)
        value = (uint16_t)value, width = 5;
    else if (key->type->size == 4)
        value = (int32_t)value, width = 8;
    buffer_add_char(out, ' ');
    text_signed(out, value, text_right(is_packed ? PACKED_KEY_COLUMNS : width));
}

static bool is_one_line(const struct d_type *type)
{
    return type->kind == D_TYPE_STRING || (d_type_is_handle(type) && type->kind != D_TYPE_STACK &&
                                           type->kind != D_TYPE_USER_STACK);
}

static void add_keys(struct print_context *context, const struct aggregate_snapshot *snapshot,
                     const struct aggregate_row *row, bool is_packed)
{
    for (uint32_t i = 0; i < snapshot->key_count; i++) {
        struct print_value key =
            print_key_value(snapshot->names, snapshot->key_types[i], row->keys[i]);
        if (d_type_is_scalar(key.type)) {
            add_scalar_key(context->out, &key, is_packed);
        } else if (is_packed && is_one_line(key.type)) {
            struct names_text text = names_text(snapshot->names, key.word);
            buffer_add_char(context->out, ' ');
            text_traced(context, text.bytes, text.size, text_right(PACKED_KEY_COLUMNS));
        } else {
            text_datum(context, &key, KEY_COLUMNS);
        }
    }
}

static void show_row(struct print_context *context, const struct aggregate_snapshot *snapshot,
                     const struct aggregate_row *row)
{
    add_keys(context, snapshot, row, false);
    for (size_t i = 0; i < snapshot->column_count; i++) {
        if (aggregation_bucket_count(snapshot->columns[i]) > 0) {
            text_histogram(context, &row->cells[i]);
        } else {
            buffer_add_char(context->out, ' ');
            text_signed(context->out, aggregate_cell_value(&row->cells[i]),
                        text_right(VALUE_COLUMNS));
        }
    }
    buffer_add_char(context->out, '\n');
    context->spill(context);
}

static size_t packed_key_width(const struct aggregate_snapshot *snapshot)
{
    return (size_t)snapshot->key_count * (PACKED_KEY_COLUMNS + 1);
}

/* agghist: each row's number is a bar. */
static void show_bars(struct print_context *context, const struct aggregate_snapshot *snapshot)
{
    struct text_bars bars = {0};

    for (size_t i = 0; i < snapshot->row_count; i++)
        text_bars_include(&bars, aggregate_cell_value(snapshot->rows[i].cells));
    text_histogram_heading(context->out, "key", packed_key_width(snapshot));
    for (size_t i = 0; i < snapshot->row_count; i++) {
        int64_t value = aggregate_cell_value(snapshot->rows[i].cells);
        add_keys(context, snapshot, &snapshot->rows[i], true);
        text_bar(context, &bars, value, value);
    }
}

/* aggpack: each distribution is one line, with a character for each bucket. */
struct packing {
    uint32_t first, last;
    struct text_field low, high; /* of the labels on either side */
    bool uses_blocks;
};

static size_t label_size(struct buffer *out, const struct aggregation *aggregation, uint32_t number)
{
    size_t start = out->size;

    text_bucket_label(out, aggregation, number, text_left(0));
    size_t size = out->size - start;
    out->size = start;
    return size;
}

static struct packing plan_packing(struct print_context *context,
                                   const struct aggregate_snapshot *snapshot)
{
    const struct aggregation *aggregation = snapshot->columns[0];
    const struct d_options *options = context->options;
    bool is_linear = aggregation_definition(aggregation)->function == D_AGG_LQUANTIZE;
    struct packing packing = {.last = aggregation_bucket_count(aggregation) - 1};

    if (!is_linear)
        text_bucket_range(snapshot->rows, snapshot->row_count, 0, &packing.first, &packing.last);

    size_t low = label_size(context->out, aggregation, packing.first) + 1;
    size_t high = label_size(context->out, aggregation, packing.last) + 1;
    packing.low = text_right(MAX_OF(low, is_linear ? 8U : 5U));
    packing.high = text_left(MAX_OF(high, is_linear ? 9U : 5U));
    packing.uses_blocks = options->is_set[D_OPTION_ENCODING]
                              ? options->values[D_OPTION_ENCODING] == D_ENCODING_UTF8
                              : context->is_terminal;
    return packing;
}

/* Unicode has blocks from U+2581, an eighth high, to U+2588, the full one. */
static void add_packed_buckets(struct print_context *context, const struct packing *packing,
                               const struct aggregate_cell *cell)
{
    struct text_bars bars = {0};

    for (uint32_t number = packing->first; number <= packing->last; number++)
        text_bars_include(&bars, aggregate_cell_count(cell, number));
    for (uint32_t number = packing->first; number <= packing->last; number++) {
        int64_t count = aggregate_cell_count(cell, number);
        size_t level = text_bars_length(context, &bars, count, PACKED_LEVELS - 1);
        const char block[] = {'\xe2', '\x96', (char)(0x81 + level), '\0'};
        if (count == 0)
            buffer_add_char(context->out, ' ');
        else if (packing->uses_blocks && !bars.has_negative)
            buffer_add_string(context->out, block);
        else
            buffer_add_char(context->out, (count > 0 ? "__xxxxXX" : "vvvvVVVV")[level]);
    }
}

static void show_packed(struct print_context *context, const struct aggregate_snapshot *snapshot)
{
    struct packing packing = plan_packing(context, snapshot);
    struct buffer *out = context->out;

    buffer_printf(out, "\n%*s%*s .", (int)packed_key_width(snapshot),
                  snapshot->key_count ? "key" : "", (int)packing.low.width, "min");
    buffer_fill(out, '-', packing.last - packing.first + 1);
    buffer_printf(out, ". %-*s| count\n", (int)packing.high.width, "max");
    for (size_t i = 0; i < snapshot->row_count; i++) {
        const struct aggregate_row *row = aggregate_snapshot_row(snapshot, i);
        add_keys(context, snapshot, row, true);
        text_bucket_label(out, snapshot->columns[0], packing.first, packing.low);
        buffer_add_string(out, " :");
        add_packed_buckets(context, &packing, row->cells);
        buffer_add_string(out, ": ");
        text_bucket_label(out, snapshot->columns[0], packing.last, packing.high);
        buffer_add_string(out, "| ");
        text_signed(out, aggregate_cell_value(row->cells), text_left(0));
        buffer_add_char(out, '\n');
    }
}

static void show_default(struct print_context *context, const struct aggregate_snapshot *snapshot)
{
    const int64_t *options = context->options->values;
    bool is_single = snapshot->column_count == 1 && snapshot->row_count > 0;
    bool is_distribution = aggregation_bucket_count(snapshot->columns[0]) > 0;

    if (context->event)
        buffer_add_char(context->out, '\n');
    if (is_single && is_distribution && options[D_OPTION_AGGPACK]) {
        show_packed(context, snapshot);
    } else if (is_single && !is_distribution && snapshot->key_count && options[D_OPTION_AGGHIST]) {
        show_bars(context, snapshot);
    } else {
        for (size_t i = 0; i < snapshot->row_count; i++)
            show_row(context, snapshot, aggregate_snapshot_row(snapshot, i));
    }
}

void text_table(struct print_context *context, const struct d_format *format,
                const struct aggregate_snapshot *snapshot)
{
    if (format)
        show_formatted(context, format, snapshot);
    else
        show_default(context, snapshot);
}
