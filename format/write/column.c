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
    unsigned used; /* a bit for each coding that was applied on the way to this column */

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

/* The runs of a column, as long as they are few enough to be worth it. */
struct runs {
    uint64_t *values, *lengths;
    size_t count, limit, covered;
};

static size_t sample_step(size_t count)
{
    return count / SAMPLE_SIZE | 1;
}

/* `changes` is how many of the values in a sample differ from the one before. */
static struct runs begin_runs(struct packer *packer, size_t count, size_t changes)
{
    struct runs runs = {.limit = count / (LONG_RUN / 2)};
    if (changes * LONG_RUN * sample_step(count) <= count)
        runs.values = packer_scratch(packer, 2 * runs.limit, sizeof *runs.values);
    if (!runs.values)
        return (struct runs){0};
    runs.lengths = runs.values + runs.limit;
    return runs;
}

static void add_run(struct runs *runs, uint64_t value, size_t end)
{
    runs->values[runs->count] = value;
    runs->lengths[runs->count++] = end - runs->covered;
    runs->covered = end;
}

/* Writes the runs if they cover the column. */
static bool end_runs(struct packer *packer, struct column *column, struct runs *runs)
{
    bool is_whole = runs->covered == column->count;
    if (is_whole) {
        put_varint(&packer->directory, CODING_RUNS);
        put_varint(&packer->directory, runs->count);
        column->high = put_part(packer, column, CODING_RUNS, runs->values, runs->count);
        put_part(packer, column, CODING_RUNS, runs->lengths, runs->count);
    }
    free(runs->values);
    return is_whole;
}

static bool try_runs(struct packer *packer, struct column *column)
{
    size_t changes = 0;
    for (size_t i = 1, step = sample_step(column->count); i < column->count; i += step)
        changes += column->values[i] != column->values[i - 1];
    struct runs runs = begin_runs(packer, column->count, changes);
    while (runs.covered < column->count && runs.count < runs.limit)
        add_run(&runs, column->values[runs.covered], run_end(column, runs.covered));
    return end_runs(packer, column, &runs);
}

static bool try_exact_bins(struct packer *packer, struct column *column)
{
    struct alphabet alphabet;
    size_t count = column->count;
    const uint64_t *values = column->values;
    uint8_t *symbols = (uint8_t *)buffer_reserve(&packer->symbols, count);
    if (!symbols)
        return false;
    alphabet_begin(&alphabet, values[0]);
    for (size_t i = 0; i < count; i++)
        if (!alphabet_spell(&alphabet, values[i], &symbols[i]))
            return false;
    if (alphabet.count > count / 2)
        return false;
    bins_put_symbols(packer, symbols, count, alphabet.values, alphabet.count, NULL);
    column->high = alphabet_greatest(&alphabet);
    return true;
}

/* Shifts out the low bits that all values share, as aligned addresses and sizes do. */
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
    size_t step = sample_step(column->count), plain = 0, differences = 0;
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
                    BYTES_PATTERNS);
}

uint64_t column_put(struct packer *packer, uint64_t *values, size_t count)
{
    struct column column = {.count = count};
    column.values = values;
    put(packer, &column);
    return column.high;
}

static size_t symbol_run_end(const uint8_t *symbols, size_t start, size_t count)
{
    uint64_t eight = symbols[start] * UINT64_C(0x0101010101010101);
    size_t end = start + 1;
    for (; end + 8 <= count; end += 8)
        if (load_u64(symbols + end) != eight)
            return end + (size_t)__builtin_ctzll(load_u64(symbols + end) ^ eight) / 8;
    while (end < count && symbols[end] == symbols[start])
        end++;
    return end;
}

static bool try_symbol_runs(struct packer *packer, const struct alphabet *alphabet,
                            const uint8_t *symbols, size_t count)
{
    size_t changes = 0;
    for (size_t i = 1, step = sample_step(count); i < count; i += step)
        changes += symbols[i] != symbols[i - 1];
    struct runs runs = begin_runs(packer, count, changes);
    while (runs.covered < count && runs.count < runs.limit)
        add_run(&runs, alphabet->values[symbols[runs.covered]],
                symbol_run_end(symbols, runs.covered, count));
    return end_runs(packer, &(struct column){.count = count}, &runs);
}

void column_put_spelled(struct packer *packer, const struct alphabet *alphabet,
                        const uint8_t *symbols, size_t count, struct packer_habit *habit)
{
    if (count > SHORT_COLUMN && alphabet->count <= count / 2) {
        if (!try_symbol_runs(packer, alphabet, symbols, count))
            bins_put_symbols(packer, symbols, count, alphabet->values, alphabet->count, habit);
        return;
    }
    uint64_t values[2 * CODING_MAX_BINS];
    alphabet_read(alphabet, symbols, count, values);
    column_put(packer, values, count);
}

void column_put_gaps(struct packer *packer, uint64_t *values, size_t count, uint64_t bound)
{
    struct column column = {.count = count};
    column.values = values;
    if (!try_constant(packer, &column) && !try_list(packer, &column))
        bins_put_fitted(packer, values, count, 0, bound, BYTES_NOISE);
}
