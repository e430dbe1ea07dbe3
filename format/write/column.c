/*
 * Each coding below either declines a column or turns it into simpler ones, which are coded in
 * turn. They judge by one pass of statistics and by small samples, and never compress on trial:
 * this runs on the machine being traced.
 */
#include "format/write/column.h"

#include <stdlib.h>

#include "base/map.h"
#include "format/write/bins.h"

enum {
    SHORT_COLUMN = 48,
    LONG_RUN = 12,
    SAMPLE_SIZE = 64,
    DICTIONARY_LIMIT = 8192,
};

struct column {
    uint64_t *values;
    size_t count;
    unsigned used; /* a bit for each coding that made this column */

    uint64_t low, high;
    uint64_t varying; /* bits that are not the same in all values */
    size_t run_count;
};

static void put(struct packer *packer, struct column *column);

static void put_part(struct packer *packer, const struct column *whole, enum coding coding,
                     uint64_t *values, size_t count)
{
    struct column part = {.count = count};
    part.values = values;
    part.used = whole->used | 1U << coding;
    put(packer, &part);
}

static void measure(struct column *column)
{
    const uint64_t *values = column->values;
    uint64_t low = values[0], high = low, varying = 0;
    size_t same = 1, run_count = 1;
    while (same < column->count && values[same] == low)
        same++;
    for (size_t i = same; i < column->count; i++) {
        low = MIN_OF(low, values[i]);
        high = MAX_OF(high, values[i]);
        varying |= values[i] ^ values[0];
        run_count += values[i] != values[i - 1];
    }
    column->low = low;
    column->high = high;
    column->varying = varying;
    column->run_count = run_count;
}

void column_put_constant(struct packer *packer, uint64_t value)
{
    put_varint(&packer->directory, CODING_CONSTANT);
    put_varint(&packer->directory, value);
}

static bool try_constant(struct packer *packer, struct column *column)
{
    if (column->varying)
        return false;
    column_put_constant(packer, column->low);
    return true;
}

static bool try_list(struct packer *packer, struct column *column)
{
    if (column->count > SHORT_COLUMN)
        return false;
    put_varint(&packer->directory, CODING_LIST);
    for (size_t i = 0; i < column->count; i++)
        put_varint(&packer->directory, zigzag(column->values[i] - (i ? column->values[i - 1] : 0)));
    return true;
}

static bool try_runs(struct packer *packer, struct column *column)
{
    if (column->run_count * LONG_RUN > column->count)
        return false;
    uint64_t *values = column->values;
    uint64_t *lengths = packer_scratch(packer, column->run_count, sizeof *lengths);
    if (!lengths)
        return true;
    size_t runs = 0;
    for (size_t start = 0, end = 0; start < column->count; start = end) {
        while (end < column->count && values[end] == values[start])
            end++;
        values[runs] = values[start];
        lengths[runs++] = end - start;
    }
    put_varint(&packer->directory, CODING_RUNS);
    put_varint(&packer->directory, runs);
    put_part(packer, column, CODING_RUNS, values, runs);
    put_part(packer, column, CODING_RUNS, lengths, runs);
    free(lengths);
    return true;
}

static bool try_exact_bins(struct packer *packer, struct column *column)
{
    return bins_put_exact(packer, column->values, column->count, column->count / 2);
}

/* Aligned addresses and sizes. */
static bool try_common_low_bits(struct packer *packer, struct column *column)
{
    unsigned shift = (unsigned)__builtin_ctzll(column->varying);
    if (shift == 0)
        return false;
    uint64_t divisor = UINT64_C(1) << shift;
    for (size_t i = 0; i < column->count; i++)
        column->values[i] >>= shift;
    put_varint(&packer->directory, CODING_SPLIT);
    put_varint(&packer->directory, divisor);
    put_part(packer, column, CODING_SPLIT, column->values, column->count);
    column_put_constant(packer, column->low % divisor);
    return true;
}

/* Compares the bits that a sample takes as differences and as they are. */
static bool differences_are_smaller(const struct column *column, unsigned margin)
{
    size_t step = column->count / SAMPLE_SIZE | 1, plain = 0, differences = 0;
    for (size_t i = 1; i < column->count; i += step) {
        plain += bit_width(column->values[i] - column->low);
        differences += bit_width(zigzag(column->values[i] - column->values[i - 1])) + margin;
    }
    return differences < plain;
}

static bool try_delta(struct packer *packer, struct column *column)
{
    if (!differences_are_smaller(column, 1))
        return false;
    uint64_t *values = column->values;
    put_varint(&packer->directory, CODING_DELTA);
    put_varint(&packer->directory, values[0]);
    for (size_t i = 0; i + 1 < column->count; i++)
        values[i] = zigzag(values[i + 1] - values[i]);
    put_part(packer, column, CODING_DELTA, values, column->count - 1);
    return true;
}

/* Numbers the values by first appearance. False if there are too many, or memory runs out. */
static bool find_entries(const struct column *column, size_t limit, uint64_t *entries,
                         uint64_t *indexes, size_t *entry_count)
{
    struct map numbers = {0};
    size_t i = 0;
    for (; i < column->count; i++) {
        size_t known = numbers.count;
        struct map_entry *entry = map_insert(&numbers, column->values[i]);
        if (!entry || numbers.count > limit)
            break;
        if (numbers.count > known) {
            entry->number = known;
            entries[known] = column->values[i];
        }
        indexes[i] = entry->number;
    }
    *entry_count = numbers.count;
    map_free(&numbers);
    return i == column->count;
}

/* For scattered values that come again, such as addresses. */
static bool try_dictionary(struct packer *packer, struct column *column)
{
    size_t limit = MIN_OF(column->count / 2, (size_t)DICTIONARY_LIMIT), entry_count;
    if (column->high - column->low < UINT64_C(1) << 20)
        return false;
    uint64_t *entries = packer_scratch(packer, limit + column->count, sizeof *entries);
    if (!entries)
        return true;
    uint64_t *indexes = entries + limit;
    bool fits = find_entries(column, limit, entries, indexes, &entry_count);
    if (fits) {
        put_varint(&packer->directory, CODING_DICTIONARY);
        put_varint(&packer->directory, entry_count);
        put_part(packer, column, CODING_DICTIONARY, entries, entry_count);
        put_part(packer, column, CODING_DICTIONARY, indexes, column->count);
    }
    free(entries);
    return fits;
}

/* In order of preference. */
static const struct {
    enum coding coding;
    bool (*try)(struct packer *packer, struct column *column);
} choices[] = {
    {CODING_CONSTANT, try_constant},
    {CODING_LIST, try_list},
    {CODING_RUNS, try_runs},
    {CODING_BINS, try_exact_bins},
    {CODING_DICTIONARY, try_dictionary},
    {CODING_SPLIT, try_common_low_bits},
    {CODING_DELTA, try_delta},
};

static void put(struct packer *packer, struct column *column)
{
    measure(column);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (!(column->used & 1U << choices[i].coding) && choices[i].try(packer, column))
            return;
    }
    bins_put_fitted(packer, column->values, column->count, column->low, column->high,
                    STREAM_PATTERNS);
}

uint64_t column_put(struct packer *packer, uint64_t *values, size_t count)
{
    struct column column = {.count = count};
    column.values = values;
    put(packer, &column);
    return column.high;
}

void column_put_gaps(struct packer *packer, uint64_t *values, size_t count)
{
    struct column column = {.count = count};
    column.values = values;
    uint64_t low = values[0], high = low;
    for (size_t i = 1; i < count; i++) {
        low = MIN_OF(low, values[i]);
        high = MAX_OF(high, values[i]);
    }
    if (low == high)
        column_put_constant(packer, low);
    else if (!try_list(packer, &column))
        bins_put_fitted(packer, values, count, low, high, STREAM_NOISE);
}
