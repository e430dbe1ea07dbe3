/* The table of --diff. As in DTrace's tables, what matters most comes last. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analyze/formats/formats.h"
#include "analyze/formats/values.h"

#define WHOLE_ROW UINT32_MAX /* in place of a bucket */
#define NUMBERS "%14s %14s %14s %9s"

struct change {
    const struct result_table *table; /* one that has the row */
    uint32_t row;
    const struct result_value *before, *after; /* either may be NULL */
    double size;
    size_t position;
};

struct comparison {
    const struct format_input *input;
    const struct result_table *before, *after;
    VECTOR(struct change) changes;
    struct buffer *out;
};

static int64_t number_of(const struct result_value *value, uint32_t bucket)
{
    return !value ? 0 : bucket == WHOLE_ROW ? value->number : result_count(value, bucket);
}

static uint32_t next_bucket(const struct change *change, uint32_t from)
{
    uint32_t before = change->before ? counts_next(&change->before->counts, from) : COUNTS_END;
    uint32_t after = change->after ? counts_next(&change->after->counts, from) : COUNTS_END;

    return MIN_OF(before, after);
}

static int64_t before_value(const struct comparison *comparison, const struct change *change,
                            uint32_t bucket)
{
    return result_scaled(comparison->before, number_of(change->before, bucket));
}

static int64_t after_value(const struct change *change, uint32_t bucket)
{
    return number_of(change->after, bucket);
}

static bool add_changes(struct comparison *comparison, const struct result_table *table)
{
    for (uint32_t row = 0; row < result_row_count(table); row++) {
        struct change change = {table, row, result_lookup(comparison->before, table, row),
                                result_lookup(comparison->after, table, row),
                                .position = comparison->changes.count};
        if (!table->is_present.items[row] || (table == comparison->before && change.after))
            continue;
        change.size = fabs((double)after_value(&change, WHOLE_ROW) -
                           (double)before_value(comparison, &change, WHOLE_ROW));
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
                        uint32_t bucket)
{
    int64_t before = before_value(comparison, change, bucket), after = after_value(change, bucket);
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
            buffer_printf(comparison->out, "  %s",
                          label_text(comparison->input->results->labels, key.labels[at]));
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
    add_numbers(comparison, change, WHOLE_ROW);
    add_keys(comparison, change, false);
    add_keys(comparison, change, true);
    buffer_add_char(comparison->out, '\n');
    for (uint32_t i = 0; (i = next_bucket(change, i)) != COUNTS_END; i++) {
        if (before_value(comparison, change, i) == 0 && after_value(change, i) == 0)
            continue;
        add_numbers(comparison, change, i);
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
    buffer_printf(out, "@%s: %s()", definition->name,
                  aggregating_function_name(definition->function));
    if (comparison->before->scale != 1)
        buffer_printf(out, ", with BEFORE multiplied by %.4g", comparison->before->scale);
    buffer_printf(out, "\n" NUMBERS "%s\n", "BEFORE", "AFTER", "CHANGE", "%",
                  definition->key_count ? "  KEY" : "");
    VECTOR_EACH(change, &comparison->changes) {
        add_row(comparison, change);
        format_drain(comparison->input, out);
    }
    VECTOR_FREE(&comparison->changes);
}

void format_draw_difference(const struct format_input *input, struct buffer *out)
{
    const char *separator = "";

    for (uint32_t i = 0; i < input->results->table_count; i++) {
        const struct result_table *after = &input->results->tables[i];
        const struct result_table *before = results_counterpart(input->before, after);
        if (!before)
            continue;
        buffer_add_string(out, separator);
        separator = "\n";
        compare_tables(&(struct comparison){input, before, after, {0}, out});
    }
}
