/*
 * Gives each of a column's few distinct values a byte. They are numbered by first appearance, so
 * that columns that move together have equal bytes.
 */
#ifndef FORMAT_WRITE_ALPHABET_H
#define FORMAT_WRITE_ALPHABET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"
#include "format/wire/coding.h"

enum {
    ALPHABET_SLOT_BITS = 11,
    ALPHABET_FULL = CODING_MAX_BINS, /* in place of a symbol */
};

struct alphabet {
    size_t count;
    uint64_t values[CODING_MAX_BINS];
    uint8_t slots[1 << ALPHABET_SLOT_BITS]; /* symbols; 0 also marks a free slot */
};

/* Starts afresh, with `first` as symbol 0. */
void alphabet_begin(struct alphabet *alphabet, uint64_t first);

static inline size_t alphabet_home(uint64_t value)
{
    return (size_t)((value * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - ALPHABET_SLOT_BITS));
}

size_t alphabet_search(struct alphabet *alphabet, uint64_t value);

/* Stores the value's symbol, which may be new. False if there is no room for another. */
static inline bool alphabet_spell(struct alphabet *alphabet, uint64_t value, uint8_t *symbol)
{
    size_t found = alphabet->slots[alphabet_home(value)];
    if (UNLIKELY(alphabet->values[found] != value) &&
        (found = alphabet_search(alphabet, value)) == ALPHABET_FULL)
        return false;
    *symbol = (uint8_t)found;
    return true;
}

/* Turns symbols back into their values. */
void alphabet_read(const struct alphabet *alphabet, const uint8_t *symbols, size_t count,
                   uint64_t *values);

uint64_t alphabet_greatest(const struct alphabet *alphabet);

#endif
