/*
 * A program's aggregations. A key is one word for each of the key types: a scalar is itself, a
 * handle is its word from `names`, and a string, array or struct is names_add_text() of its bytes
 * (a string's without the NUL).
 *
 * State is mergeable: adding values to several sets and merging them, in any order and grouping,
 * gives exactly what adding them all to one set gives. A set belongs to one thread at a time.
 */
#ifndef ANALYZE_AGGREGATE_AGGREGATE_H
#define ANALYZE_AGGREGATE_AGGREGATE_H

#include "analyze/names/names.h"
#include "dlang/program.h"

struct aggregates;
struct aggregation;

/* `program` and `names` must outlive the set. */
struct aggregates *aggregates_open(const struct d_program *program, struct names *names,
                                   struct error *error);
void aggregates_close(struct aggregates *set);

/* By the index of its struct d_aggregation. It lasts as long as the set. */
struct aggregation *aggregates_get(const struct aggregates *set, uint32_t index);

/* Moves all rows of `from`, a set of the same program, which is left empty. */
bool aggregates_merge(struct aggregates *into, struct aggregates *from, struct error *error);

/* Roughly, the bytes that its rows take. */
size_t aggregates_size(const struct aggregates *set);

/* For a collection of the set's names: marks every key. */
void aggregates_mark(const struct aggregates *set);

/* @[keys] = function(value, increment). Without one, `increment` is 1. False: out of memory. */
bool aggregation_add(struct aggregation *aggregation, const uint64_t *keys, int64_t value,
                     int64_t increment) MUST_CHECK;

/* clear(): zeroes the values and keeps the keys. */
void aggregation_clear(struct aggregation *aggregation);

/* trunc(): keeps the `count` greatest rows, or the least if it is negative. */
bool aggregation_truncate(struct aggregation *aggregation, int64_t count, struct error *error);

/* normalize(): values are divided by `divisor` when they are shown. denormalize() is 1. */
void aggregation_normalize(struct aggregation *aggregation, int64_t divisor);

#endif
