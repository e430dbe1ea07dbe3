/* quantize(), lquantize() and llquantize(): a count for each bucket of a scale. */
#include "analyze/aggregate/function.h"

#include "base/vector.h"

enum {
    POWER_COUNT = 63 /* buckets of quantize() on each side of zero */
};

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static bool allocate_buckets(struct scale *scale, size_t count)
{
    if (!account_add(&scale->account, count * sizeof(*scale->buckets)))
        return false;
    scale->buckets = calloc(count, sizeof(*scale->buckets));
    scale->count = (uint32_t)count;
    return scale->buckets != NULL;
}

static inline bool add_to_bucket(struct scale *scale, uint64_t *state, uint32_t number,
                                 int64_t increment)
{
    return counts_add((struct bucket_counts *)state, scale->count, number, (uint64_t)increment,
                      &scale->account);
}

/* A scale that is the same on both sides of zero. `bounds` rise; the last bucket has no end. */
static bool make_mirrored_scale(struct scale *scale, const int64_t *bounds, size_t count)
{
    if (!allocate_buckets(scale, 2 * count + 1))
        return false;

    struct aggregate_bucket *middle = scale->buckets + count;
    *middle = (struct aggregate_bucket){bounds[0] > 1 ? BUCKET_NEAR_ZERO : BUCKET_PLAIN,
                                        1 - bounds[0], bounds[0] - 1, 0};
    for (size_t i = 0; i < count; i++) {
        bool is_last = i + 1 == count;
        int64_t high = is_last ? INT64_MAX : bounds[i + 1] - 1;
        middle[i + 1] = (struct aggregate_bucket){BUCKET_PLAIN, bounds[i], high, bounds[i]};
        *(middle - i - 1) = (struct aggregate_bucket){BUCKET_PLAIN, is_last ? INT64_MIN : -high,
                                                      -bounds[i], -bounds[i]};
    }
    return true;
}

static bool make_power_scale(struct scale *scale, const struct d_aggregation *definition)
{
    int64_t bounds[POWER_COUNT];

    (void)definition;
    for (int i = 0; i < POWER_COUNT; i++)
        bounds[i] = INT64_C(1) << i;
    return make_mirrored_scale(scale, bounds, POWER_COUNT);
}

static inline bool add_power(struct scale *scale, uint64_t *state, int64_t value, int64_t increment)
{
    int number;

    if (LIKELY(value >= 0)) /* The bit below the value makes 0 a case like any other. */
        number = POWER_COUNT + 63 - __builtin_clzll((uint64_t)value << 1 | 1);
    else
        number = POWER_COUNT - MIN_OF(64 - __builtin_clzll(magnitude(value)), POWER_COUNT);
    return add_to_bucket(scale, state, (uint32_t)number, increment);
}

static ALWAYS_INLINE uint64_t *find_power(const uint64_t *state, int64_t value)
{
    const struct bucket_counts *counts = (const struct bucket_counts *)state;

    if (counts->used != COUNTS_DENSE || (uint64_t)value >= AGGREGATE_EXACT_LIMIT)
        return NULL;
    return counts->dense + POWER_COUNT + aggregate_logarithm(2 * value + 1, 0);
}

static bool make_linear_scale(struct scale *scale, const struct d_aggregation *definition)
{
    int64_t low = definition->linear.low, step = definition->linear.step;
    int64_t levels = (definition->linear.high - low) / step;
    int64_t end = low + levels * step;

    if (!allocate_buckets(scale, (size_t)levels + 2))
        return false;
    scale->low = low;
    scale->step = step;
    scale->buckets[0] = (struct aggregate_bucket){BUCKET_UNDERFLOW, INT64_MIN, low - 1, low};
    for (int64_t i = 0; i < levels; i++) {
        int64_t from = low + i * step;
        scale->buckets[i + 1] =
            (struct aggregate_bucket){BUCKET_PLAIN, from, from + step - 1, from};
    }
    scale->buckets[levels + 1] = (struct aggregate_bucket){BUCKET_OVERFLOW, end, INT64_MAX, end};
    return true;
}

static inline bool add_linear(struct scale *scale, uint64_t *state, int64_t value,
                              int64_t increment)
{
    uint64_t number = 0;

    if (value >= scale->low) {
        uint64_t level = ((uint64_t)value - (uint64_t)scale->low) / (uint64_t)scale->step;
        number = 1 + MIN_OF(level, scale->count - 2);
    }
    return add_to_bucket(scale, state, (uint32_t)number, increment);
}

/* Each magnitude starts at a power of the factor, and is cut at multiples of its step. */
static bool make_log_linear_scale(struct scale *scale, const struct d_aggregation *definition)
{
    VECTOR(int64_t) bounds = {0};
    int64_t power = 1, next;
    bool ok = true;

    for (int64_t order = 0; order <= definition->log_linear.high; order++, power = next) {
        if (__builtin_mul_overflow(power, definition->log_linear.factor, &next))
            break;
        if (order < definition->log_linear.low)
            continue;
        int64_t step = MAX_OF(next / definition->log_linear.steps, 1);
        for (uint64_t bound = (uint64_t)power; ok && bound < (uint64_t)next;
             bound += (uint64_t)step - bound % (uint64_t)step)
            ok = VECTOR_PUSH(&bounds, (int64_t)bound);
    }
    ok =
        ok && VECTOR_PUSH(&bounds, power) && make_mirrored_scale(scale, bounds.items, bounds.count);
    if (ok) {
        scale->buckets[0].kind = BUCKET_UNDERFLOW;
        scale->buckets[scale->count - 1].kind = BUCKET_OVERFLOW;
    }
    VECTOR_FREE(&bounds);
    return ok;
}

static inline bool add_log_linear(struct scale *scale, uint64_t *state, int64_t value,
                                  int64_t increment)
{
    uint32_t number = 0;

    for (uint32_t left = scale->count; left > 1; left -= left / 2)
        number += scale->buckets[number + left / 2].low <= value ? left / 2 : 0;
    return add_to_bucket(scale, state, number, increment);
}

AGGREGATE_DEFINE_COUNT_MANY(add_power, find_power)
AGGREGATE_DEFINE_MANY(add_linear)
AGGREGATE_DEFINE_MANY(add_log_linear)

static bool merge_counts(struct scale *scale, uint64_t *into, const uint64_t *from)
{
    const struct bucket_counts *counts = (const struct bucket_counts *)from;

    COUNTS_EACH(number, counts)
        if (!add_to_bucket(scale, into, number, (int64_t)counts_get(counts, number)))
            return false;
    return true;
}

static void release_counts(struct scale *scale, uint64_t *state)
{
    counts_free((struct bucket_counts *)state, &scale->account);
}

#define DISTRIBUTION(make, add_one)                                                             \
    {                                                                                           \
        .words = AGGREGATE_WORDS(struct bucket_counts), .make_scale = (make), .add = (add_one), \
        .add_many = add_one##_many, .merge = merge_counts, .release = release_counts            \
    }

const struct aggregate_function aggregate_quantize = DISTRIBUTION(make_power_scale, add_power);
const struct aggregate_function aggregate_lquantize = DISTRIBUTION(make_linear_scale, add_linear);
const struct aggregate_function aggregate_llquantize =
    DISTRIBUTION(make_log_linear_scale, add_log_linear);
