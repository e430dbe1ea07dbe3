/* The table of --diff. As in DTrace's tables, what matters most comes last. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analyze/formats/formats.h"
#include "analyze/formats/values.h"

#define NUMBERS "%14s %14s %14s %9s"

struct change {
    const struct result_table *table; /* one that has the row */
    uint32_t row;
    const int64_t *before, *after; /* either may be NULL */
    double size;
    size_t position;
};

struct comparison {
    const struct interner *labels;
    const struct result_table *before, *after;
    VECTOR(struct change) changes;
    struct buffer *out;
};

static int64_t before_value(const struct comparison *comparison, const struct change *change,
                            uint32_t index)
{
    return change->before ? result_scaled(comparison->before, change->before[index]) : 0;
}

static int64_t after_value(const struct change *change, uint32_t index)
{
    return change->after ? change->after[index] : 0;
}

static bool add_changes(struct comparison *comparison, const struct result_table *table)
{
    for (uint32_t row = 0; row < result_row_count(table); row++) {
        struct change change = {table, row, result_lookup(comparison->before, table, row),
                                result_lookup(comparison->after, table, row),
                                .position = comparison->changes.count};
        if (!table->is_present.items[row] || (table == comparison->before && change.after))
            continue;
        change.size =
            fabs((double)after_value(&change, 0) - (double)before_value(comparison, &change, 0));
        if (!VECTOR_PUSH(&comparison->changes, change))
            return false;
    }
    return true;
}

static int by_size(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    return a->size != b->size ? COMPARE(a->size, b->size) : COMPARE(a->position, b->position);
}

/* A count that is absent is 0, but an average that is absent is nothing. */
static void add_numbers(const struct comparison *comparison, const struct change *change,
                        uint32_t index)
{
    int64_t before = before_value(comparison, change, index), after = after_value(change, index);
    bool adds = result_adds_up(change->table->definition->function);
    char first[24] = "-", second[24] = "-", difference[24] = "-", share[32] = "";

    if (adds || change->before)
        snprintf(first, sizeof first, "%" PRId64, before);
    if (adds || change->after)
        snprintf(second, sizeof second, "%" PRId64, after);
    if (adds || (change->before && change->after))
        snprintf(difference, sizeof difference, "%c%" PRIu64, after < before ? '-' : '+',
                 (uint64_t)MAX_OF(before, after) - (uint64_t)MIN_OF(before, after));
    if (!change->before || !change->after)
        snprintf(share, sizeof share, "%s", change->after ? "new" : "gone");
    else if (before != 0)
        snprintf(share, sizeof share, "%+.1f%%",
                 100 * ((double)after - (double)before) / fabs((double)before));
    else
        snprintf(share, sizeof share, "-");
    buffer_printf(comparison->out, NUMBERS, first, second, difference, share);
}

static void add_keys(const struct comparison *comparison, const struct change *change,
                     bool are_stacks)
{
    const struct d_aggregation *definition = change->table->definition;

    for (uint32_t i = 0; i < definition->key_count; i++) {
        struct result_key key = result_key(change->table, change->row, i);
        if (type_is_stack(definition->key_types[i]) != are_stacks)
            continue;
        for (uint32_t at = key.count; at-- > 0;) {
            if (are_stacks)
                buffer_printf(comparison->out, "\n" NUMBERS "  ", "", "", "", "");
            buffer_printf(comparison->out, "  %s", label_text(comparison->labels, key.labels[at]));
        }
    }
}

static void add_bounds(const struct aggregate_bucket *bucket, struct buffer *out)
{
    if (bucket->low == INT64_MIN)
        buffer_printf(out, "    up to %" PRId64 "\n", bucket->high);
    else if (bucket->high == INT64_MAX)
        buffer_printf(out, "    from %" PRId64 "\n", bucket->low);
    else
        buffer_printf(out, "    %" PRId64 " to %" PRId64 "\n", bucket->low, bucket->high);
}

static void add_row(const struct comparison *comparison, const struct change *change)
{
    add_numbers(comparison, change, 0);
    add_keys(comparison, change, false);
    add_keys(comparison, change, true);
    buffer_add_char(comparison->out, '\n');
    for (uint32_t i = 0; i < change->table->bucket_count; i++) {
        if (before_value(comparison, change, 1 + i) == 0 && after_value(change, 1 + i) == 0)
            continue;
        add_numbers(comparison, change, 1 + i);
        add_bounds(&change->table->buckets[i], comparison->out);
    }
}

static void compare_tables(struct comparison *comparison)
{
    const struct d_aggregation *definition = comparison->after->definition;
    struct buffer *out = comparison->out;

    if (!add_changes(comparison, comparison->after) || !add_changes(comparison, comparison->before))
        out->failed = true;
    VECTOR_SORT(&comparison->changes, by_size);
    buffer_printf(out, "%s@%s: %s()", out->size ? "\n" : "", definition->name,
                  aggregating_function_name(definition->function));
    if (comparison->before->scale != 1)
        buffer_printf(out, ", with BEFORE multiplied by %.4g", comparison->before->scale);
    buffer_printf(out, "\n" NUMBERS "%s\n", "BEFORE", "AFTER", "CHANGE", "%",
                  definition->key_count ? "  KEY" : "");
    VECTOR_EACH(change, &comparison->changes)
        add_row(comparison, change);
    VECTOR_FREE(&comparison->changes);
}

void format_draw_difference(const struct format_input *input, struct buffer *out)
{
    for (uint32_t i = 0; i < input->results->table_count; i++) {
        const struct result_table *after = &input->results->tables[i];
        const struct result_table *before = results_counterpart(input->before, after);
        if (before)
            compare_tables(&(struct comparison){input->results->labels, before, after, {0}, out});
    }
}
