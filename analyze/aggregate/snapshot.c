/*
 * Joins and sorts aggregations.
 *
 * Two different keys never compare equal, so the order owes nothing to hashing or to the order of
 * arrival: every way of computing an aggregation prints the same bytes.
 */
#include "analyze/aggregate/table.h"

#include <stdlib.h>

/* What a cell is sorted by. A distribution weighs its buckets' values, then its zeros. */
struct weight {
    __int128 total;
    int64_t zeros;
};

struct order {
    const struct aggregate_snapshot *snapshot;
    bool by_key, is_reversed;
    size_t first_key, first_column;
};

/* A row while it is sorted. What decides most comparisons is at hand. */
struct entry {
    int64_t leading;    /* the first weight, or the nearest to it that fits */
    uint64_t first_key; /* if it is a scalar, else 0 */
    struct aggregate_row row;
};

static int64_t representative(const struct aggregation *aggregation, uint32_t number)
{
    const struct aggregate_bucket *bucket = &aggregation->scale.buckets[number];

    if (aggregation->definition->function != D_AGG_LQUANTIZE || bucket->kind == BUCKET_PLAIN)
        return bucket->label;
    return bucket->label + (bucket->kind == BUCKET_OVERFLOW ? 1 : -1);
}

static struct weight weigh(const struct aggregate_cell *cell)
{
    const struct aggregation *aggregation = cell->aggregation;
    struct weight weight = {0};
    unsigned __int128 total = 0;

    if (!cell->state)
        return weight;
    if (aggregation->function->value)
        return (struct weight){aggregation->function->value(cell->state, aggregation->definition),
                               0};
    COUNTS_EACH(i, aggregate_cell_counts(cell)) {
        int64_t value = representative(aggregation, i), count = aggregate_cell_count(cell, i);
        total += (unsigned __int128)((__int128)value * count);
        if (value == 0)
            weight.zeros = count;
    }
    weight.total = (__int128)total;
    return weight;
}

/* Integers compare as unsigned, as in DTrace. */
static int compare_keys(const struct order *order, const uint64_t *left, const uint64_t *right)
{
    const struct aggregate_snapshot *snapshot = order->snapshot;

    for (size_t step = 0, i = order->first_key; step < snapshot->key_count; step++) {
        if (left[i] != right[i]) {
            int result = aggregate_key_is_name(snapshot->key_types[i])
                             ? names_compare(snapshot->names, left[i], right[i])
                             : 0;
            return result ? result : COMPARE(left[i], right[i]);
        }
        i = i + 1 < snapshot->key_count ? i + 1 : 0;
    }
    return 0;
}

static int compare_values(const struct order *order, const struct entry *left,
                          const struct entry *right)
{
    size_t count = order->snapshot->column_count;

    if (left->leading != right->leading)
        return COMPARE(left->leading, right->leading);
    if (count == 1 && order->snapshot->columns[0]->function->value)
        return 0;
    for (size_t step = 0; step < count; step++) {
        size_t i = (order->first_column + step) % count;
        struct weight a = weigh(&left->row.cells[i]), b = weigh(&right->row.cells[i]);
        if (a.total != b.total)
            return COMPARE(a.total, b.total);
        if (a.zeros != b.zeros)
            return COMPARE(a.zeros, b.zeros);
    }
    return 0;
}

static bool precedes(const struct order *order, const struct entry *left, const struct entry *right)
{
    int result = order->by_key ? 0 : compare_values(order, left, right);

    if (result == 0)
        result = COMPARE(left->first_key, right->first_key);
    if (result == 0)
        result = compare_keys(order, left->row.keys, right->row.keys);
    return order->is_reversed ? result > 0 : result < 0;
}

/* A merge sort, since qsort() passes no context. `spare` has room for half of the entries. */
static void sort_entries(const struct order *order, struct entry *entries, struct entry *spare,
                         size_t count)
{
    size_t middle = count / 2;

    if (count < 2)
        return;
    sort_entries(order, entries, spare, middle);
    sort_entries(order, entries + middle, spare, count - middle);
    memcpy(spare, entries, middle * sizeof(*entries));
    for (size_t left = 0, right = middle, i = 0; left < middle; i++) {
        bool takes_right = right < count && precedes(order, &entries[right], &spare[left]);
        entries[i] = takes_right ? entries[right++] : spare[left++];
    }
}

static struct entry entry_of(const struct order *order, struct aggregate_row row)
{
    const struct aggregate_snapshot *snapshot = order->snapshot;
    __int128 weight = weigh(&row.cells[order->first_column]).total;
    bool has_scalar =
        snapshot->key_count > 0 && !aggregate_key_is_name(snapshot->key_types[order->first_key]);

    return (struct entry){(int64_t)MIN_OF(MAX_OF(weight, INT64_MIN), INT64_MAX),
                          has_scalar ? row.keys[order->first_key] : 0, row};
}

static bool sort_rows(const struct order *order, struct aggregate_row *rows, size_t count)
{
    /*
     * The entries hold all that the rows did, so those are the spare room. With 32-bit pointers
     * they are too small, and the room follows the entries.
     */
    bool rows_suffice = sizeof(struct entry) <= 2 * sizeof(*rows);
    struct entry *entries = calloc(count + (rows_suffice ? 0 : count / 2) + 1, sizeof(*entries));

    if (!entries)
        return false;
    for (size_t i = 0; i < count; i++)
        entries[i] = entry_of(order, rows[i]);
    sort_entries(order, entries, rows_suffice ? (struct entry *)(void *)rows : entries + count,
                 count);
    for (size_t i = 0; i < count; i++)
        rows[i] = entries[i].row;
    free(entries);
    return true;
}

/* Fills the cells for a row of one column. False if an earlier column has the key too. */
static bool join_row(const struct aggregate_snapshot *snapshot, size_t owner, uint32_t owner_row,
                     struct aggregate_cell *cells)
{
    const uint64_t *keys = aggregation_keys(snapshot->columns[owner], owner_row);

    for (size_t i = 0; i < snapshot->column_count; i++) {
        const struct aggregation *column = snapshot->columns[i];
        uint32_t row = owner_row;
        if (i != owner)
            row = column->row_count > 0 ? aggregation_lookup(column, keys) : AGGREGATE_NO_ROW;
        if (i < owner && row != AGGREGATE_NO_ROW)
            return false;
        cells[i] = (struct aggregate_cell){
            column, row == AGGREGATE_NO_ROW ? NULL : aggregation_state(column, row)};
    }
    return true;
}

static struct aggregate_row *join(struct aggregate_snapshot *snapshot)
{
    size_t most = 1, width = snapshot->column_count;

    for (size_t i = 0; i < width; i++)
        most += snapshot->columns[i]->row_count;

    size_t row_size = sizeof(struct aggregate_row) + width * sizeof(struct aggregate_cell);
    struct aggregate_row *rows =
        account_add(&snapshot->account, (uint64_t)most * row_size) ? calloc(most, row_size) : NULL;
    if (!rows)
        return NULL;

    struct aggregate_cell *cells = (struct aggregate_cell *)(rows + most);
    size_t count = 0;
    for (size_t i = 0; i < width; i++) {
        for (uint32_t row = 0; row < snapshot->columns[i]->row_count; row++) {
            if (!join_row(snapshot, i, row, cells))
                continue;
            rows[count++] =
                (struct aggregate_row){aggregation_keys(snapshot->columns[i], row), cells};
            cells += width;
        }
    }
    snapshot->row_count = count;
    snapshot->rows = rows;
    snapshot->memory = rows;
    return rows;
}

static size_t position(const struct d_options *options, enum d_option option, size_t count)
{
    return (uint64_t)options->values[option] < count ? (size_t)options->values[option] : 0;
}

bool aggregate_snapshot_take(struct aggregate_snapshot *snapshot,
                             struct aggregation *const *columns, size_t column_count,
                             const struct d_options *options, struct error *error)
{
    *snapshot = (struct aggregate_snapshot){
        .names = columns[0]->names,
        .key_types = columns[0]->definition->key_types,
        .key_count = columns[0]->key_count,
        .columns = columns,
        .column_count = column_count,
        .account.budget = names_budget(columns[0]->names),
    };
    struct order order = {
        .snapshot = snapshot,
        .by_key = options->values[D_OPTION_AGGSORTKEY] != 0,
        .is_reversed = options->values[D_OPTION_AGGSORTREV] != 0,
        .first_key = position(options, D_OPTION_AGGSORTKEYPOS, snapshot->key_count),
        .first_column = position(options, D_OPTION_AGGSORTPOS, column_count),
    };
    struct aggregate_row *rows = join(snapshot);

    if (rows && sort_rows(&order, rows, snapshot->row_count))
        return true;
    aggregate_snapshot_free(snapshot);
    return error_no_memory(error);
}

void aggregate_snapshot_free(struct aggregate_snapshot *snapshot)
{
    free(snapshot->memory);
    account_close(&snapshot->account);
    *snapshot = (struct aggregate_snapshot){0};
}

static bool keep_extremes(struct aggregation *aggregation, size_t count, bool keeps_greatest,
                          struct error *error)
{
    struct d_options by_value = {.values[D_OPTION_AGGSORTREV] = keeps_greatest};
    struct aggregate_snapshot snapshot;

    if (!aggregate_snapshot_take(&snapshot, &aggregation, 1, &by_value, error))
        return false;

    bool *kept = calloc(aggregation->row_count, sizeof(*kept));
    for (size_t i = 0; kept && i < MIN_OF(count, snapshot.row_count); i++) {
        size_t offset = (size_t)(snapshot.rows[i].cells[0].state - aggregation->states);
        kept[offset / aggregation->state_words] = true;
    }
    aggregate_snapshot_free(&snapshot);
    if (!kept)
        return error_no_memory(error);
    aggregation_keep_rows(aggregation, kept);
    free(kept);
    return true;
}

bool aggregation_truncate(struct aggregation *aggregation, int64_t count, struct error *error)
{
    uint64_t kept = count < 0 ? -(uint64_t)count : (uint64_t)count;

    if (kept == 0) {
        aggregation->resets++;
        aggregation_keep_rows(aggregation, NULL);
        return true;
    }
    return kept >= aggregation->row_count || keep_extremes(aggregation, kept, count > 0, error);
}
