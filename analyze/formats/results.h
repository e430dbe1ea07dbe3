/*
 * The aggregations that a run showed, kept after it is over, for formats that need the whole.
 *
 * Keys are text here, and frames are names without offsets, so that equal things from different
 * captures and builds are one row. An aggregation that is shown again replaces what it showed
 * before, unless it was cleared in between: then the two add up.
 */
#ifndef ANALYZE_FORMATS_RESULTS_H
#define ANALYZE_FORMATS_RESULTS_H

#include "analyze/aggregate/counts.h"
#include "analyze/print/style.h"
#include "base/interner.h"

/* A label is one of these letters, then text that is escaped to stay on its line. */
enum label_kind {
    LABEL_NUMBER = 'n',
    LABEL_TEXT = 't',
    LABEL_USER_FRAME = 'u',
    LABEL_KERNEL_FRAME = 'k',
    LABEL_JIT_FRAME = 'j',
};

/* INTERNER_NONE when memory runs out. */
uint32_t label_add(struct interner *labels, enum label_kind kind, const char *text, size_t size);

static inline enum label_kind label_kind(const struct interner *labels, uint32_t label)
{
    return (enum label_kind)labels->entries.items[label].bytes[0];
}

static inline const char *label_text(const struct interner *labels, uint32_t label)
{
    return labels->entries.items[label].bytes + 1;
}

/* One key of a row: a label, or a stack's labels from the outermost. */
struct result_key {
    const uint32_t *labels;
    uint32_t count;
};

struct result_value {
    int64_t number; /* of a distribution: the total of its counts */
    struct bucket_counts counts;
};

struct result_table {
    const struct d_aggregation *definition;
    struct aggregate_bucket *buckets;
    uint32_t bucket_count;
    double scale; /* what a comparison multiplies its values by; 1 at first */

    struct interner rows;               /* for each key, a count and then that many labels */
    VECTOR(struct result_value) values; /* by row */
    VECTOR(bool) is_present;            /* a row may have been shown and then truncated away */
    VECTOR(int64_t) latest;             /* the last showing, not yet in `values`; see keep_cell() */
    struct account account;
    uint64_t resets;
};

struct results {
    struct print_style style; /* gathers into these results, which must therefore stay in place */
    struct interner *labels;
    struct result_table *tables; /* by the aggregation's index */
    uint32_t table_count;
    uint64_t start_wall_time, duration; /* for the caller to set */
};

/* The program and the labels are borrowed. Close the results either way. */
bool results_open(struct results *results, const struct d_program *program, struct interner *labels,
                  struct error *error);
void results_close(struct results *results);

/* NULL if the program has no aggregation of that name. */
const struct result_table *results_find(const struct results *results, const char *name);

/* The table of the same name, function, keys and buckets, or NULL. */
const struct result_table *results_counterpart(const struct results *results,
                                               const struct result_table *table);

static inline uint32_t result_row_count(const struct result_table *table)
{
    return (uint32_t)table->is_present.count;
}

static inline const struct result_value *result_value(const struct result_table *table,
                                                      uint32_t row)
{
    return &table->values.items[row];
}

static inline int64_t result_count(const struct result_value *value, uint32_t bucket)
{
    return (int64_t)counts_get(&value->counts, bucket);
}

struct result_key result_key(const struct result_table *table, uint32_t row, uint32_t index);

/* The value that `table` has for the keys of a row of `other`, or NULL. */
const struct result_value *result_lookup(const struct result_table *table,
                                         const struct result_table *other, uint32_t row);

static inline bool result_is_total(enum d_aggregating_function function)
{
    return function == D_AGG_COUNT || function == D_AGG_SUM;
}

static inline bool result_is_distribution(enum d_aggregating_function function)
{
    return function == D_AGG_QUANTIZE || function == D_AGG_LQUANTIZE ||
           function == D_AGG_LLQUANTIZE;
}

static inline bool result_adds_up(enum d_aggregating_function function)
{
    return result_is_total(function) || result_is_distribution(function);
}

static inline int64_t result_add(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? INT64_MIN : INT64_MAX) : sum;
}

/* The value times the table's scale, to the nearest integer. */
int64_t result_scaled(const struct result_table *table, int64_t value);

#endif
