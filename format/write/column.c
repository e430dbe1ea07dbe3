/*
 * Each coding below either declines a column or turns it into simpler ones, which are coded in
 * turn. They judge by small samples where they can, and never compress on trial: this runs on the
 * machine being traced.
 */
#include "format/write/column.h"

#include <stdlib.h>

#include "base/hash.h"
#include "format/write/bins.h"

enum {
    SHORT_COLUMN = 64,
    LONG_RUN = 12,
    SAMPLE_SIZE = 64,
    DICTIONARY_LIMIT = 8192,
};

struct column {
    uint64_t *values;
    size_t count;
    unsigned used; /* a bit for each coding that made this column */

    uint64_t high; /* set by the coding that takes it, or by measuring */

    bool is_measured;
    uint64_t low;
    uint64_t varying; /* bits that are not the same in all values */
};

static void put(struct packer *packer, struct column *column);

/* Returns the greatest value. */
static uint64_t put_part(struct packer *packer, const struct column *whole, enum coding coding,
                         uint64_t *values, size_t count)
{
    struct column part = {.count = count};
    part.values = values;
    part.used = whole->used | 1U << coding;
    put(packer, &part);
    return part.high;
}

static void measure(struct column *column)
{
    if (column->is_measured)
        return;
    const uint64_t *values = column->values;
    uint64_t first = values[0], low = first, high = first, varying = 0;
    for (size_t i = 1; i < column->count; i++) {
        low = MIN_OF(low, values[i]);
        high = MAX_OF(high, values[i]);
        varying |= values[i] ^ first;
    }
    column->is_measured = true;
    column->low = low;
    column->high = high;
    column->varying = varying;
}

/* Where the run that begins at `start` ends. */
static size_t run_end(const struct column *column, size_t start)
{
    const uint64_t *values = column->values;
    uint64_t value = values[start];
    size_t end = start + 1;
    while (end < column->count && values[end] == value)
        end++;
    return end;
}

void column_put_constant(struct packer *packer, uint64_t value)
{
    put_varint(&packer->directory, CODING_CONSTANT);
    put_varint(&packer->directory, value);
}

static bool try_constant(struct packer *packer, struct column *column)
{
    if (run_end(column, 0) < column->count)
        return false;
    column_put_constant(packer, column->high = column->values[0]);
    return true;
}

static bool try_list(struct packer *packer, struct column *column)
{
    if (column->count > SHORT_COLUMN)
        return false;
    measure(column);
    put_varint(&packer->directory, CODING_LIST);
    packer_put_differences(packer, column->values, column->count);
    return true;
}

static bool seems_to_have_runs(const struct column *column)
{
    size_t step = column->count / SAMPLE_SIZE | 1, changes = 0, pairs = 0;
    for (size_t i = 1; i < column->count; i += step, pairs++)
        changes += column->values[i] != column->values[i - 1];
    return changes * LONG_RUN <= pairs;
}

static bool try_runs(struct packer *packer, struct column *column)
{
    if (!seems_to_have_runs(column))
        return false;
    size_t limit = column->count / (LONG_RUN / 2), runs = 0, start = 0;
    uint64_t *values = packer_scratch(packer, 2 * limit, sizeof *values);
    if (!values)
        return true;
    uint64_t *lengths = values + limit;
    for (; start < column->count && runs < limit; start += lengths[runs++]) {
        values[runs] = column->values[start];
        lengths[runs] = run_end(column, start) - start;
    }
    if (start == column->count) {
        put_varint(&packer->directory, CODING_RUNS);
        put_varint(&packer->directory, runs);
        column->high = put_part(packer, column, CODING_RUNS, values, runs);
        put_part(packer, column, CODING_RUNS, lengths, runs);
    }
    free(values);
    return start == column->count;
}

static bool try_exact_bins(struct packer *packer, struct column *column)
{
    return bins_put_exact(packer, column->values, column->count, column->count / 2, &column->high);
}

/* Aligned addresses and sizes. */
static bool try_common_low_bits(struct packer *packer, struct column *column)
{
    measure(column);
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
    measure(column);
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

/* Numbers the values by first appearance. Returns how many there are, or 0 if more than `limit`. */
static size_t find_entries(const struct column *column, size_t limit, uint64_t *entries,
                           uint16_t *indexes)
{
    uint16_t slots[2 * DICTIONARY_LIMIT]; /* an entry's number + 1 */
    size_t mask = ((size_t)2 << bit_width(limit - 1)) - 1, count = 0;
    memset(slots, 0, (mask + 1) * sizeof *slots);
    for (size_t i = 0; i < column->count; i++) {
        /* Salted, so that a traced program cannot choose values that collide. */
        uint64_t value = column->values[i];
        size_t at = hash_integer(value ^ (uintptr_t)entries) & mask;
        while (slots[at] != 0 && entries[slots[at] - 1] != value)
            at = (at + 1) & mask;
        if (slots[at] == 0) {
            if (count == limit)
                return 0;
            entries[count++] = value;
            slots[at] = (uint16_t)count;
        }
        indexes[i] = (uint16_t)(slots[at] - 1);
    }
    return count;
}

/* For scattered values that come again, such as addresses. */
static bool try_dictionary(struct packer *packer, struct column *column)
{
    size_t limit = MIN_OF(column->count / 2, (size_t)DICTIONARY_LIMIT);
    measure(column);
    if (column->high - column->low < UINT64_C(1) << 20)
        return false;
    uint64_t *entries = packer_scratch(packer, limit + column->count / 4 + 1, sizeof *entries);
    if (!entries)
        return true;
    uint16_t *indexes = (uint16_t *)(entries + limit);
    size_t entry_count = find_entries(column, limit, entries, indexes);
    if (entry_count > 0) {
        for (size_t i = 0; i < column->count; i++)
            column->values[i] = indexes[i];
        put_varint(&packer->directory, CODING_DICTIONARY);
        put_varint(&packer->directory, entry_count);
        put_part(packer, column, CODING_DICTIONARY, entries, entry_count);
        put_part(packer, column, CODING_DICTIONARY, column->values, column->count);
    }
    free(entries);
    return entry_count > 0;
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
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (!(column->used & 1U << choices[i].coding) && choices[i].try(packer, column))
            return;
    }
    measure(column);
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

void column_put_gaps(struct packer *packer, uint64_t *values, size_t count, uint64_t bound)
{
    struct column column = {.count = count};
    column.values = values;
    if (!try_constant(packer, &column) && !try_list(packer, &column))
        bins_put_fitted(packer, values, count, 0, bound, STREAM_NOISE);
}
