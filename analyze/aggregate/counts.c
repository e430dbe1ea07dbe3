#include "analyze/aggregate/counts.h"

#include <stdlib.h>
#include <string.h>

enum {
    DENSE_SHARE = 8,        /* with one bucket in this many in use, the counts become an array */
    SMALL_SCALE = 1024,     /* up to this many buckets, they also do when the row is busy, */
    BUCKETS_PER_UPDATE = 4, /* that is, once it has had an update for every few buckets */
    MALLOC_OVERHEAD = 16,
};

struct bucket_count {
    uint64_t count;
    uint32_t bucket;
};

/* The list has room for the next power of two. */
static size_t sparse_size(uint32_t used)
{
    return used ? sizeof(struct bucket_count) << (31 - __builtin_clz(2 * used - 1)) : 0;
}

static size_t size_of(const struct bucket_counts *counts)
{
    if (counts->used == COUNTS_DENSE)
        return counts->updates * sizeof *counts->dense;
    return counts->used ? sparse_size(counts->used) + MALLOC_OVERHEAD : 0;
}

/* Where the bucket is in the list, or would be. */
static uint32_t position_of(const struct bucket_counts *counts, uint32_t bucket)
{
    uint32_t low = 0, left = counts->used;

    for (; left > 1; left -= left / 2)
        low += counts->sparse[low + left / 2 - 1].bucket < bucket ? left / 2 : 0;
    return low + (left > 0 && counts->sparse[low].bucket < bucket);
}

static bool make_dense(struct bucket_counts *counts, uint32_t bucket_count, struct account *account)
{
    uint64_t *dense;

    if (!account_add(account, bucket_count * sizeof *dense) ||
        !(dense = calloc(bucket_count, sizeof *dense)))
        return false;
    for (uint32_t i = 0; i < counts->used; i++)
        dense[counts->sparse[i].bucket] = counts->sparse[i].count;
    counts_free(counts, account);
    *counts = (struct bucket_counts){.dense = dense, .used = COUNTS_DENSE, .updates = bucket_count};
    return true;
}

static bool insert(struct bucket_counts *counts, uint32_t at, uint32_t bucket,
                   struct account *account)
{
    size_t size = sparse_size(counts->used + 1);

    if (size > sparse_size(counts->used)) {
        if (!account_change(account, size_of(counts), size + MALLOC_OVERHEAD))
            return false;
        struct bucket_count *larger = realloc(counts->sparse, size);
        if (!larger)
            return false;
        counts->sparse = larger;
    }
    memmove(counts->sparse + at + 1, counts->sparse + at,
            (counts->used++ - at) * sizeof *counts->sparse);
    counts->sparse[at] = (struct bucket_count){.bucket = bucket};
    return true;
}

bool counts_add_sparse(struct bucket_counts *counts, uint32_t bucket_count, uint32_t bucket,
                       uint64_t increment, struct account *account)
{
    uint32_t at = position_of(counts, bucket);

    if ((at == counts->used || counts->sparse[at].bucket != bucket) &&
        !insert(counts, at, bucket, account))
        return false;
    counts->sparse[at].count += increment;

    bool is_busy =
        bucket_count <= SMALL_SCALE && ++counts->updates > bucket_count / BUCKETS_PER_UPDATE;
    return (!is_busy && counts->used <= bucket_count / DENSE_SHARE) ||
           make_dense(counts, bucket_count, account);
}

uint64_t counts_get(const struct bucket_counts *counts, uint32_t bucket)
{
    if (counts->used == COUNTS_DENSE)
        return counts->dense[bucket];

    uint32_t at = position_of(counts, bucket);
    return at < counts->used && counts->sparse[at].bucket == bucket ? counts->sparse[at].count : 0;
}

uint32_t counts_next(const struct bucket_counts *counts, uint32_t from)
{
    if (counts->used == COUNTS_DENSE) {
        for (uint32_t bucket = from; bucket < counts->updates; bucket++)
            if (counts->dense[bucket] != 0)
                return bucket;
        return COUNTS_END;
    }
    for (uint32_t at = position_of(counts, from); at < counts->used; at++)
        if (counts->sparse[at].count != 0)
            return counts->sparse[at].bucket;
    return COUNTS_END;
}

void counts_free(struct bucket_counts *counts, struct account *account)
{
    account_remove(account, size_of(counts));
    free(counts->dense);
    *counts = (struct bucket_counts){0};
}
