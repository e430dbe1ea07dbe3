/*
 * One column of a CPU's stream while it fills, in the cheapest form that holds its values so far.
 * Most columns never vary within a round, and take no memory. Most of the rest have few distinct
 * values, and take a byte for each event.
 */
#ifndef FORMAT_WRITE_SERIES_H
#define FORMAT_WRITE_SERIES_H

#include "format/write/alphabet.h"
#include "format/write/packer.h"

struct spelling {
    struct alphabet alphabet;
    uint8_t symbols[];
};

/* A zeroed series is empty. Its owner keeps its length, and how much room it has. */
struct series {
    enum {
        SERIES_CONSTANT,
        SERIES_SPELLED,
        SERIES_WIDE,
    } form;
    struct packer_habit habit;
    uint64_t first;
    struct spelling *spelling;
    uint64_t *values;
};

struct series_extent {
    uint32_t count, capacity;
};

/* These are false when memory runs out. What is added must fit in the capacity. */
bool series_grow(struct series *series, uint32_t capacity);
bool series_add_field(struct series *series, struct series_extent extent,
                      const uint64_t *const *rows, size_t field, size_t count);
bool series_add_ids(struct series *series, struct series_extent extent, const uint32_t *ids,
                    size_t count);

/* Adds one value if that is quick. If not, nothing is done. */
static inline bool series_try_add(struct series *series, uint32_t count, uint64_t value)
{
    if (series->form == SERIES_CONSTANT)
        return count > 0 && value == series->first;
    if (series->form == SERIES_SPELLED)
        return alphabet_spell(&series->spelling->alphabet, value,
                              &series->spelling->symbols[count]);
    series->values[count] = value;
    return true;
}

/* Whether one of its `count` values is 0. */
bool series_has_zero(const struct series *series, size_t count);

/* Writes its `count` values as a column, overwriting them as it works. Returns the greatest. */
uint64_t series_put(struct series *series, size_t count, struct packer *packer);

/* Keeps the memory that the next round is likely to use. */
void series_empty(struct series *series);

void series_free(struct series *series);

#endif
