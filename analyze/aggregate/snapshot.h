/*
 * Aggregations as sorted rows, for any output format to show. Several aggregations with the same
 * key types make one table, joined on the key. A snapshot lasts until one of them changes.
 */
#ifndef ANALYZE_AGGREGATE_SNAPSHOT_H
#define ANALYZE_AGGREGATE_SNAPSHOT_H

#include "analyze/aggregate/aggregate.h"
#include "analyze/aggregate/counts.h"

/* One aggregation's value for one key. */
struct aggregate_cell {
    const struct aggregation *aggregation;
    const uint64_t *state; /* NULL where the aggregation lacks the key: it reads as zero */
};

struct aggregate_row {
    const uint64_t *keys;
    const struct aggregate_cell *cells; /* one for each column */
};

struct aggregate_snapshot {
    const struct names *names;
    const struct d_type *const *key_types;
    uint32_t key_count;
    struct aggregation *const *columns;
    size_t column_count;
    const struct aggregate_row *rows;
    size_t row_count;
    void *memory;
    struct account account;
};

/* Sorts as the aggsort options say. `columns` is not copied. */
bool aggregate_snapshot_take(struct aggregate_snapshot *snapshot,
                             struct aggregation *const *columns, size_t column_count,
                             const struct d_options *options, struct error *error);
void aggregate_snapshot_free(struct aggregate_snapshot *snapshot);

/* Sorted rows lie all over memory. Going through them, this fetches those that come soon. */
static ALWAYS_INLINE const struct aggregate_row *
aggregate_snapshot_row(const struct aggregate_snapshot *snapshot, size_t index)
{
    if (index + 16 < snapshot->row_count) {
        __builtin_prefetch(snapshot->rows[index + 16].keys);
        __builtin_prefetch(snapshot->rows[index + 16].cells);
        __builtin_prefetch(snapshot->rows[index + 8].cells->state);
    }
    return &snapshot->rows[index];
}

const struct d_aggregation *aggregation_definition(const struct aggregation *aggregation);
int64_t aggregation_divisor(const struct aggregation *aggregation);
/* How often clear() or trunc() has made it start again from nothing. */
uint64_t aggregation_resets(const struct aggregation *aggregation);

/* A normalized number. For a distribution it is the total of its counts. */
int64_t aggregate_cell_value(const struct aggregate_cell *cell);

enum aggregate_bucket_kind {
    BUCKET_PLAIN,
    BUCKET_UNDERFLOW, /* everything up to `high` */
    BUCKET_OVERFLOW,  /* everything from `low` */
    BUCKET_NEAR_ZERO, /* llquantize(): values of either sign below its first magnitude */
};

struct aggregate_bucket {
    enum aggregate_bucket_kind kind;
    int64_t low, high; /* both included */
    int64_t label;     /* the bound that DTrace shows */
};

/* Buckets rise with their number. There are none unless the aggregation is a distribution. */
uint32_t aggregation_bucket_count(const struct aggregation *aggregation);
struct aggregate_bucket aggregation_bucket(const struct aggregation *aggregation, uint32_t number);

/* Of a distribution, before normalization. Those of any other cell are empty. */
const struct bucket_counts *aggregate_cell_counts(const struct aggregate_cell *cell);

static inline int64_t aggregate_cell_count(const struct aggregate_cell *cell, uint32_t number)
{
    return (int64_t)counts_get(aggregate_cell_counts(cell), number);
}

/* Normalized. */
int64_t aggregate_cell_shown_count(const struct aggregate_cell *cell, uint32_t number);

#endif
