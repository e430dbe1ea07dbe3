/* count(), sum(), avg(), min(), max() and stddev(). */
#include "analyze/aggregate/function.h"

/* Where things stand in the states. Wide numbers take two words, the low one first. */
enum {
    SAMPLES = 0,
    EXTREME = 1,
    TOTAL = 1,
    SQUARES = 3,
};

static unsigned __int128 load_wide(const uint64_t *words)
{
    return (unsigned __int128)words[1] << 64 | words[0];
}

static void add_wide(uint64_t *words, unsigned __int128 more)
{
    unsigned __int128 sum = load_wide(words) + more;

    words[0] = (uint64_t)sum;
    words[1] = (uint64_t)(sum >> 64);
}

static inline bool add_count(struct scale *scale, uint64_t *state, int64_t value, int64_t increment)
{
    (void)scale, (void)value, (void)increment;
    state[0]++;
    return true;
}

static inline bool add_sum(struct scale *scale, uint64_t *state, int64_t value, int64_t increment)
{
    (void)scale, (void)increment;
    state[0] += (uint64_t)value;
    return true;
}

static inline bool add_avg(struct scale *scale, uint64_t *state, int64_t value, int64_t increment)
{
    (void)scale, (void)increment;
    state[SAMPLES]++;
    add_wide(state + TOTAL, (unsigned __int128)(__int128)value);
    return true;
}

static inline bool add_stddev(struct scale *scale, uint64_t *state, int64_t value,
                              int64_t increment)
{
    add_wide(state + SQUARES, (unsigned __int128)((__int128)value * value));
    return add_avg(scale, state, value, increment);
}

static inline bool add_min(struct scale *scale, uint64_t *state, int64_t value, int64_t increment)
{
    (void)scale, (void)increment;
    if (value < (int64_t)state[EXTREME] || !state[SAMPLES])
        state[EXTREME] = (uint64_t)value;
    state[SAMPLES] = 1;
    return true;
}

static inline bool add_max(struct scale *scale, uint64_t *state, int64_t value, int64_t increment)
{
    (void)scale, (void)increment;
    if (value > (int64_t)state[EXTREME] || !state[SAMPLES])
        state[EXTREME] = (uint64_t)value;
    state[SAMPLES] = 1;
    return true;
}

AGGREGATE_DEFINE_MANY(add_count)
AGGREGATE_DEFINE_MANY(add_sum)
AGGREGATE_DEFINE_MANY(add_avg)
AGGREGATE_DEFINE_MANY(add_stddev)
AGGREGATE_DEFINE_MANY(add_min)
AGGREGATE_DEFINE_MANY(add_max)

static bool merge_avg(struct scale *scale, uint64_t *into, const uint64_t *from)
{
    (void)scale;
    into[SAMPLES] += from[SAMPLES];
    add_wide(into + TOTAL, load_wide(from + TOTAL));
    return true;
}

static bool merge_stddev(struct scale *scale, uint64_t *into, const uint64_t *from)
{
    (void)scale;
    add_wide(into + SQUARES, load_wide(from + SQUARES));
    return merge_avg(scale, into, from);
}

static bool merge_min(struct scale *scale, uint64_t *into, const uint64_t *from)
{
    (void)scale;
    return !from[SAMPLES] || add_min(NULL, into, (int64_t)from[EXTREME], 1);
}

static bool merge_max(struct scale *scale, uint64_t *into, const uint64_t *from)
{
    (void)scale;
    return !from[SAMPLES] || add_max(NULL, into, (int64_t)from[EXTREME], 1);
}

static int64_t only_word(const uint64_t *state, const struct d_aggregation *definition)
{
    (void)definition;
    return (int64_t)state[0];
}

static int64_t extreme(const uint64_t *state, const struct d_aggregation *definition)
{
    (void)definition;
    return (int64_t)state[EXTREME];
}

static int64_t mean(const uint64_t *state, const struct d_aggregation *definition)
{
    (void)definition;
    return state[SAMPLES] ? (int64_t)((__int128)load_wide(state + TOTAL) / state[SAMPLES]) : 0;
}

static uint64_t square_root(unsigned __int128 square)
{
    uint64_t root = 0;

    for (uint64_t bit = UINT64_C(1) << 63; bit; bit >>= 1) {
        if ((unsigned __int128)(root | bit) * (root | bit) <= square)
            root |= bit;
    }
    return root;
}

/* As in DTrace, both means are whole numbers before one is taken from the other. */
static int64_t deviation(const uint64_t *state, const struct d_aggregation *definition)
{
    if (!state[SAMPLES])
        return 0;

    __int128 average = mean(state, definition);
    unsigned __int128 squared_mean = (unsigned __int128)(average * average);
    unsigned __int128 mean_square = load_wide(state + SQUARES) / state[SAMPLES];

    return mean_square > squared_mean ? (int64_t)square_root(mean_square - squared_mean) : 0;
}

const struct aggregate_function aggregate_count = {
    .words = 1, .add = add_count, .add_many = add_count_many, .value = only_word};
const struct aggregate_function aggregate_sum = {
    .words = 1, .add = add_sum, .add_many = add_sum_many, .value = only_word};
const struct aggregate_function aggregate_avg = {
    .words = 3, .add = add_avg, .add_many = add_avg_many, .merge = merge_avg, .value = mean};
const struct aggregate_function aggregate_min = {
    .words = 2, .add = add_min, .add_many = add_min_many, .merge = merge_min, .value = extreme};
const struct aggregate_function aggregate_max = {
    .words = 2, .add = add_max, .add_many = add_max_many, .merge = merge_max, .value = extreme};
const struct aggregate_function aggregate_stddev = {.words = 5,
                                                    .add = add_stddev,
                                                    .add_many = add_stddev_many,
                                                    .merge = merge_stddev,
                                                    .value = deviation};
