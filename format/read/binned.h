/* A column in the bins coding, whose values can be read a piece at a time. */
#ifndef FORMAT_READ_BINNED_H
#define FORMAT_READ_BINNED_H

#include "format/wire/bytes.h"
#include "format/wire/coding.h"

struct bounds {
    uint64_t low, high;
};

#define BOUNDS_OF_NOTHING ((struct bounds){UINT64_MAX, 0})
#define BOUNDS_OF_ANYTHING ((struct bounds){0, UINT64_MAX})

static inline void bounds_include(struct bounds *bounds, uint64_t value)
{
    bounds->low = MIN_OF(bounds->low, value);
    bounds->high = MAX_OF(bounds->high, value);
}

struct binned {
    uint64_t starts[CODING_MAX_BINS], masks[CODING_MAX_BINS];
    uint8_t widths[CODING_MAX_BINS];
    size_t bin_count;
    unsigned widest;

    const uint8_t *symbols; /* the next one */
    const uint8_t *bits;    /* with 8 readable bytes after them */
    uint64_t bits_used, bit_count;
};

/* Takes the starts and widths of `bin_count` bins, and widens the bounds to hold them. */
void binned_take_table(struct binned *binned, struct cursor *directory, struct bounds *bounds);

/* The next values. There must be that many symbols left. False if the column is malformed. */
bool binned_read(struct binned *binned, uint64_t *values, size_t count);

/*
 * Counts all values at once, where each bin holds one. Gives those that occur, and how often. 0 if
 * the column is malformed.
 */
size_t binned_condense(const struct binned *binned, size_t count, uint64_t *values,
                       uint32_t *repeats);

#endif
