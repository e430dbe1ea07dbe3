/*
 * The inside of an aggregation, for the code that updates many rows at once or reads them all.
 * Rows are numbered densely. A number holds until the aggregation is truncated or merged away.
 */
#ifndef ANALYZE_AGGREGATE_TABLE_H
#define ANALYZE_AGGREGATE_TABLE_H

#include "analyze/aggregate/function.h"

#define AGGREGATE_NO_ROW UINT32_MAX

struct aggregate_slot {
    uint32_t hash;
    uint32_t row; /* plus 1; 0 when free */
};

struct aggregation {
    const struct d_aggregation *definition;
    const struct aggregate_function *function;
    struct names *names;
    struct scale scale;
    uint32_t key_count, state_words;

    uint64_t *keys, *states; /* row after row */
    uint32_t row_count, row_capacity;
    struct aggregate_slot *slots; /* twice the capacity, a power of two */
    uint64_t seed;

    int64_t divisor;
    uint64_t resets;
    bool was_shown;
};

struct aggregates {
    struct names *names;
    struct aggregation *items;
    uint32_t count;
};

static inline const uint64_t *aggregation_keys(const struct aggregation *aggregation, uint32_t row)
{
    return aggregation->keys + (size_t)row * aggregation->key_count;
}

static inline uint64_t *aggregation_state(const struct aggregation *aggregation, uint32_t row)
{
    return aggregation->states + (size_t)row * aggregation->state_words;
}

bool aggregation_init(struct aggregation *aggregation, const struct d_aggregation *definition,
                      struct names *names);
void aggregation_free(struct aggregation *aggregation);

/* AGGREGATE_NO_ROW if the key is absent. */
uint32_t aggregation_lookup(const struct aggregation *aggregation, const uint64_t *keys);

/* Adds the row if it is absent. AGGREGATE_NO_ROW when memory runs out. */
uint32_t aggregation_find_row(struct aggregation *aggregation, const uint64_t *keys);

/* The same for `count` keys, given as one column for each word. False when memory runs out. */
bool aggregation_find_rows(struct aggregation *aggregation, const uint64_t *const *columns,
                           size_t count, uint32_t *rows) MUST_CHECK;

bool aggregation_add_many(struct aggregation *aggregation,
                          const struct aggregate_updates *updates) MUST_CHECK;

/* Combines a state of the same function into a row. */
bool aggregation_merge_state(struct aggregation *aggregation, uint32_t row,
                             const uint64_t *state) MUST_CHECK;

/* Combines all rows of `from`, whose keys must mean the same here. False when memory runs out. */
bool aggregation_merge_rows(struct aggregation *into, const struct aggregation *from) MUST_CHECK;

/* Drops each row whose entry is false, or with NULL all of them. */
void aggregation_keep_rows(struct aggregation *aggregation, const bool *kept);

/* Whether a key of this type is a word from `names`. */
static inline bool aggregate_key_is_name(const struct d_type *type)
{
    return !d_type_is_scalar(type);
}

#endif
