/* The aggregating functions. Each keeps a row's state in words that start as zeros. */
#ifndef ANALYZE_AGGREGATE_FUNCTION_H
#define ANALYZE_AGGREGATE_FUNCTION_H

#include "analyze/aggregate/snapshot.h"

/* Rounded up, since 32-bit pointers leave half a word. */
#define AGGREGATE_WORDS(type) ((sizeof(type) + sizeof(uint64_t) - 1) / sizeof(uint64_t))

/* What an aggregation's rows share: the buckets of a distribution, and the memory's account. */
struct scale {
    struct aggregate_bucket *buckets;
    uint32_t count;
    int64_t low, step; /* lquantize() */
    struct account account;
};

/* Many updates of one aggregation. */
struct aggregate_updates {
    const uint32_t *rows;      /* from aggregation_find_row() */
    const int64_t *values;     /* may be NULL for count() */
    const int64_t *increments; /* NULL for all 1 */
    size_t count;
};

enum {
    AGGREGATE_MOST_FLAT_WORDS = 8192
};

struct aggregate_function {
    uint32_t words; /* of state */
    /* Only distributions have this. The functions that give a bool fail when memory runs out. */
    bool (*make_scale)(struct scale *scale, const struct d_aggregation *definition);
    bool (*add)(struct scale *scale, uint64_t *state, int64_t value, int64_t increment);
    bool (*add_many)(struct scale *scale, uint64_t *states, size_t words,
                     const struct aggregate_updates *updates);
    /* NULL adds word to word. */
    bool (*merge)(struct scale *scale, uint64_t *into, const uint64_t *from);
    /* NULL for a distribution. */
    int64_t (*value)(const uint64_t *state, const struct d_aggregation *definition);
    /* Frees what the state points to. May be NULL. */
    void (*release)(struct scale *scale, uint64_t *state);
    /* Only for percentile(): all of the state as plain words, and how many those are. */
    size_t (*flatten)(const uint64_t *state, uint64_t *words);
    /* Makes a state that points into untrusted `words`. False if flatten() could not give them. */
    bool (*unflatten)(uint64_t *state, uint64_t *words, size_t count);
};

extern const struct aggregate_function aggregate_count, aggregate_sum, aggregate_avg, aggregate_min,
    aggregate_max, aggregate_stddev, aggregate_quantize, aggregate_lquantize, aggregate_llquantize,
    aggregate_percentile;

/* Defines NAME_many from NAME, with NAME inlined into the loop. */
#define AGGREGATE_DEFINE_MANY(add)                                                  \
    static bool add##_many(struct scale *scale, uint64_t *states, size_t words,     \
                           const struct aggregate_updates *updates)                 \
    {                                                                               \
        const struct aggregate_updates u = *updates;                                \
        for (size_t i = 0; i < u.count; i++) {                                      \
            if (!add(scale, states + u.rows[i] * words, u.values ? u.values[i] : 0, \
                     u.increments ? u.increments[i] : 1))                           \
                return false;                                                       \
        }                                                                           \
        return true;                                                                \
    }

#define AGGREGATE_EXACT_LIMIT (UINT64_C(1) << 52) /* a double holds twice this exactly */

/*
 * The position of a positive number's highest bit, followed by the `detail` bits below that one. A
 * double is laid out just so, and converting to one is quicker than the bit scan of AMD processors.
 */
static inline uint32_t aggregate_logarithm(int64_t number, unsigned detail)
{
    double real = (double)number;
    uint64_t bits;

    memcpy(&bits, &real, sizeof bits);
    return (uint32_t)(bits >> (52 - detail)) - (1023U << detail);
}

/*
 * For a function that keeps counts by bucket. `find` gives a value's count, or NULL if it takes
 * `add` to make room for it. Most updates then go in strides: see STRIDE.
 */
static ALWAYS_INLINE bool
aggregate_count_many(struct scale *scale, uint64_t *states, size_t words,
                     struct aggregate_updates u, uint64_t *(*find)(const uint64_t *, int64_t),
                     bool (*add)(struct scale *, uint64_t *, int64_t, int64_t))
{
    for (size_t next = 0; next < u.count; next++) {
        for (; !u.increments && next + STRIDE < u.count; next += STRIDE) {
            uint64_t *counts[STRIDE];
            EACH_OF_STRIDE(i, STRIDE) {
                counts[i] = find(states + u.rows[next + i] * words, u.values[next + i]);
                if (UNLIKELY(!counts[i]))
                    goto slowly;
            }
            EACH_OF_STRIDE(i, STRIDE)
                ++*counts[i];
        }
    slowly:
        if (!add(scale, states + u.rows[next] * words, u.values[next],
                 u.increments ? u.increments[next] : 1))
            return false;
    }
    return true;
}

#define AGGREGATE_DEFINE_COUNT_MANY(add, find)                                  \
    static bool add##_many(struct scale *scale, uint64_t *states, size_t words, \
                           const struct aggregate_updates *updates)             \
    {                                                                           \
        return aggregate_count_many(scale, states, words, *updates, find, add); \
    }

#endif
