/*
 * percentile(): a histogram so fine that the middle of a bucket is within 1/128 of all its values.
 *
 * Magnitudes below 128 have a bucket each. Above that, a bucket is named by the position of the
 * highest bit and the six bits after it. Buckets come in pages of 64, one page to a power of two,
 * and only the pages in use exist: a mask for each sign says which, and they lie in one block in
 * the order of the masks' bits. Counts only add, so merging is exact.
 */
#include "analyze/aggregate/function.h"

#include <stdlib.h>

enum {
    PAGE_BITS = 6,
    PAGE_BUCKETS = 1 << PAGE_BITS,
    QUICK_PAGES = 48, /* enough for the values below AGGREGATE_EXACT_LIMIT */
    BUCKET_LIMIT = 59 * PAGE_BUCKETS,
    RANK_PRECISION = 1000000000, /* parts of the whole */
};

struct __attribute__((may_alias)) sketch {
    int64_t least, greatest;
    uint64_t masks[2]; /* of values from 0 up, and of negative ones */
    uint64_t *counts;
    uint8_t
        places[QUICK_PAGES]; /* for values from 0 up: a page's place in the block plus 1, or 0 */
};

static uint32_t bucket_of(uint64_t magnitude)
{
    int shift = 63 - __builtin_clzll(magnitude | PAGE_BUCKETS) - PAGE_BITS;

    return (uint32_t)shift * PAGE_BUCKETS + (uint32_t)(magnitude >> shift);
}

static uint64_t middle_of(uint32_t bucket)
{
    if (bucket < 2 * PAGE_BUCKETS)
        return bucket;

    uint32_t shift = bucket / PAGE_BUCKETS - 1;
    return ((uint64_t)(PAGE_BUCKETS + bucket % PAGE_BUCKETS) << shift) +
           (UINT64_C(1) << (shift - 1));
}

static bool has_page(const struct sketch *sketch, bool is_negative, uint32_t page)
{
    return sketch->masks[is_negative] >> page & 1;
}

/* Where the page starts among the counts, or would. */
static size_t page_start(const struct sketch *sketch, bool is_negative, uint32_t page)
{
    int before = __builtin_popcountll(sketch->masks[is_negative] & ((UINT64_C(1) << page) - 1));

    if (is_negative)
        before += __builtin_popcountll(sketch->masks[0]);
    return (size_t)before * PAGE_BUCKETS;
}

static void list_places(struct sketch *sketch)
{
    uint8_t place = 0;

    for (uint32_t page = 0; page < QUICK_PAGES; page++)
        sketch->places[page] = has_page(sketch, false, page) ? ++place : 0;
}

static uint64_t *open_page(struct scale *scale, struct sketch *sketch, bool is_negative,
                           uint32_t page)
{
    size_t start = page_start(sketch, is_negative, page);

    if (LIKELY(has_page(sketch, is_negative, page)))
        return sketch->counts + start;

    size_t end = page_start(sketch, true, 63);
    if (!account_add(&scale->account, PAGE_BUCKETS * sizeof(uint64_t)))
        return NULL;
    uint64_t *counts = realloc(sketch->counts, (end + PAGE_BUCKETS) * sizeof(*counts));
    if (!counts)
        return NULL;
    memmove(counts + start + PAGE_BUCKETS, counts + start, (end - start) * sizeof(*counts));
    memset(counts + start, 0, PAGE_BUCKETS * sizeof(*counts));
    sketch->counts = counts;
    sketch->masks[is_negative] |= UINT64_C(1) << page;
    list_places(sketch);
    return counts + start;
}

static bool is_empty(const struct sketch *sketch)
{
    return !(sketch->masks[0] | sketch->masks[1]);
}

static uint64_t count_samples(const struct sketch *sketch)
{
    uint64_t samples = 0;

    for (size_t i = page_start(sketch, true, 63); i-- > 0;)
        samples += sketch->counts[i];
    return samples;
}

/* Before the values are counted. */
static void widen(struct sketch *sketch, int64_t least, int64_t greatest)
{
    sketch->least = is_empty(sketch) ? least : MIN_OF(sketch->least, least);
    sketch->greatest = is_empty(sketch) ? greatest : MAX_OF(sketch->greatest, greatest);
}

/* The count of a value that changes nothing else, or NULL. */
static ALWAYS_INLINE uint64_t *find_sample(const uint64_t *state, int64_t value)
{
    const struct sketch *sketch = (const struct sketch *)state;

    if ((uint64_t)value >= AGGREGATE_EXACT_LIMIT || value < sketch->least ||
        value > sketch->greatest)
        return NULL;

    uint32_t bucket = aggregate_logarithm(value, PAGE_BITS) - (PAGE_BITS - 1) * PAGE_BUCKETS;
    if (value < PAGE_BUCKETS)
        bucket = (uint32_t)value;

    size_t place = sketch->places[bucket / PAGE_BUCKETS];
    return place ? sketch->counts + (place - 1) * PAGE_BUCKETS + bucket % PAGE_BUCKETS : NULL;
}

static uint64_t *open_sample(struct scale *scale, struct sketch *sketch, int64_t value)
{
    uint32_t bucket = bucket_of(value < 0 ? -(uint64_t)value : (uint64_t)value);

    widen(sketch, value, value);

    uint64_t *page = open_page(scale, sketch, value < 0, bucket / PAGE_BUCKETS);
    return page ? page + bucket % PAGE_BUCKETS : NULL;
}

static bool add_sample(struct scale *scale, uint64_t *state, int64_t value, int64_t increment)
{
    uint64_t *count = find_sample(state, value);

    (void)increment;
    if (!count && !(count = open_sample(scale, (struct sketch *)state, value)))
        return false;
    ++*count;
    return true;
}

AGGREGATE_DEFINE_COUNT_MANY(add_sample, find_sample)

static bool merge_pages(struct scale *scale, struct sketch *into, const struct sketch *from,
                        bool is_negative)
{
    for (uint64_t mask = from->masks[is_negative]; mask; mask &= mask - 1) {
        uint32_t number = (uint32_t)__builtin_ctzll(mask);
        const uint64_t *source = from->counts + page_start(from, is_negative, number);
        uint64_t *page = open_page(scale, into, is_negative, number);
        if (!page)
            return false;
        for (int i = 0; i < PAGE_BUCKETS; i++)
            page[i] += source[i];
    }
    return true;
}

static bool merge_sketches(struct scale *scale, uint64_t *into_state, const uint64_t *from_state)
{
    struct sketch *into = (struct sketch *)into_state;
    const struct sketch *from = (const struct sketch *)from_state;

    if (!is_empty(from))
        widen(into, from->least, from->greatest);
    return merge_pages(scale, into, from, false) && merge_pages(scale, into, from, true);
}

/* The middle of the bucket that holds the sample of this rank, counting from 1. */
static __int128 sample_at(const struct sketch *sketch, uint64_t rank)
{
    for (int32_t first = -BUCKET_LIMIT; first < BUCKET_LIMIT; first += PAGE_BUCKETS) {
        bool is_negative = first < 0;
        uint32_t page = (uint32_t)(is_negative ? -first - 1 : first) / PAGE_BUCKETS;
        if (!has_page(sketch, is_negative, page))
            continue;

        const uint64_t *counts = sketch->counts + page_start(sketch, is_negative, page);
        for (uint32_t i = 0; i < PAGE_BUCKETS; i++) {
            uint32_t slot = is_negative ? PAGE_BUCKETS - 1 - i : i;
            if (counts[slot] >= rank)
                return (__int128)middle_of(page * PAGE_BUCKETS + slot) * (is_negative ? -1 : 1);
            rank -= counts[slot];
        }
    }
    return sketch->greatest;
}

/* The least value that the given share of all samples does not exceed. */
static int64_t percentile(const uint64_t *state, const struct d_aggregation *definition)
{
    const struct sketch *sketch = (const struct sketch *)state;
    uint64_t share = (uint64_t)(definition->percentile * (RANK_PRECISION / 100.0) + 0.5);
    uint64_t samples = count_samples(sketch);
    uint64_t rank =
        (uint64_t)(((unsigned __int128)samples * share + RANK_PRECISION - 1) / RANK_PRECISION);

    if (rank <= 1)
        return sketch->least;
    if (rank >= samples)
        return sketch->greatest;

    __int128 value = sample_at(sketch, rank);
    return (int64_t)MIN_OF(MAX_OF(value, sketch->least), sketch->greatest);
}

static void release_sketch(struct scale *scale, uint64_t *state)
{
    struct sketch *sketch = (struct sketch *)state;

    account_remove(&scale->account, page_start(sketch, true, 63) * sizeof(uint64_t));
    free(sketch->counts);
}

/* A flat sketch is the number of samples, the members before the counts, and the counts. */
enum {
    HEAD_WORDS = 1 + offsetof(struct sketch, counts) / sizeof(uint64_t)
};
_Static_assert(HEAD_WORDS + 2 * BUCKET_LIMIT <= AGGREGATE_MOST_FLAT_WORDS, "a sketch must fit");

static size_t flatten_sketch(const uint64_t *state, uint64_t *words)
{
    const struct sketch *sketch = (const struct sketch *)state;
    size_t count = page_start(sketch, true, 63);

    words[0] = count_samples(sketch);
    memcpy(words + 1, state, offsetof(struct sketch, counts));
    if (count > 0)
        memcpy(words + HEAD_WORDS, sketch->counts, count * sizeof(*words));
    return HEAD_WORDS + count;
}

static bool unflatten_sketch(uint64_t *state, uint64_t *words, size_t count)
{
    struct sketch *sketch = (struct sketch *)state;

    if (count < HEAD_WORDS)
        return false;
    memcpy(state, words + 1, offsetof(struct sketch, counts));
    sketch->counts = words + HEAD_WORDS;
    if ((sketch->masks[0] | sketch->masks[1]) >> (BUCKET_LIMIT / PAGE_BUCKETS) ||
        count != HEAD_WORDS + page_start(sketch, true, 63))
        return false;
    for (size_t page = HEAD_WORDS; page < count; page += PAGE_BUCKETS) {
        uint64_t any = 0;
        for (size_t i = 0; i < PAGE_BUCKETS; i++)
            any |= words[page + i];
        if (!any)
            return false;
    }
    return true;
}

const struct aggregate_function aggregate_percentile = {
    .words = AGGREGATE_WORDS(struct sketch),
    .add = add_sample,
    .add_many = add_sample_many,
    .merge = merge_sketches,
    .value = percentile,
    .release = release_sketch,
    .flatten = flatten_sketch,
    .unflatten = unflatten_sketch,
};
