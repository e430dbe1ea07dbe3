/*
 * The counts of one distribution's buckets. A scale may have 65,000 buckets, of which a row uses
 * few, so counts start as a sorted list of the buckets in use. They become a plain array when that
 * would not be much larger, or when the row is busy and its scale is small. Zeroed counts are
 * empty.
 */
#ifndef ANALYZE_AGGREGATE_COUNTS_H
#define ANALYZE_AGGREGATE_COUNTS_H

#include "base/budget.h"
#include "base/macros.h"

#define COUNTS_DENSE UINT32_MAX
#define COUNTS_END UINT32_MAX

struct __attribute__((may_alias)) bucket_counts {
    union {
        uint64_t *dense; /* by bucket */
        struct bucket_count *sparse;
    };
    uint32_t used;    /* entries of `sparse`, or COUNTS_DENSE */
    uint32_t updates; /* while it is sparse; then the number of buckets */
};

bool counts_add_sparse(struct bucket_counts *counts, uint32_t bucket_count, uint32_t bucket,
                       uint64_t increment, struct account *account);

/* `bucket` is below `bucket_count`, which never changes. False when memory runs out. */
static inline bool counts_add(struct bucket_counts *counts, uint32_t bucket_count, uint32_t bucket,
                              uint64_t increment, struct account *account)
{
    if (UNLIKELY(counts->used != COUNTS_DENSE))
        return counts_add_sparse(counts, bucket_count, bucket, increment, account);
    counts->dense[bucket] += increment;
    return true;
}

uint64_t counts_get(const struct bucket_counts *counts, uint32_t bucket);

/* The first bucket from `from` on whose count is not 0, or COUNTS_END. */
uint32_t counts_next(const struct bucket_counts *counts, uint32_t from);

/* `bucket` is each one whose count is not 0, in rising order. */
#define COUNTS_EACH(bucket, counts)                                        \
    for (uint32_t bucket = counts_next(counts, 0); (bucket) != COUNTS_END; \
         (bucket) = counts_next(counts, (bucket) + 1))

void counts_free(struct bucket_counts *counts, struct account *account);

#endif
