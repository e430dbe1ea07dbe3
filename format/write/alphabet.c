#include "format/write/alphabet.h"

#include <string.h>

void alphabet_begin(struct alphabet *alphabet, uint64_t first)
{
    memset(alphabet->slots, 0, sizeof alphabet->slots);
    alphabet->values[0] = first;
    alphabet->count = 1;
}

size_t alphabet_search(struct alphabet *alphabet, uint64_t value)
{
    if (value == alphabet->values[0])
        return 0;
    uint8_t *slots = alphabet->slots;
    size_t at = alphabet_home(value);
    while (slots[at] != 0 && alphabet->values[slots[at]] != value)
        at = (at + 1) % COUNT_OF(alphabet->slots);
    if (slots[at] != 0)
        return slots[at];
    if (alphabet->count == ALPHABET_FULL)
        return ALPHABET_FULL;
    alphabet->values[alphabet->count] = value;
    slots[at] = (uint8_t)alphabet->count;
    return alphabet->count++;
}

void alphabet_read(const struct alphabet *alphabet, const uint8_t *symbols, size_t count,
                   uint64_t *values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = alphabet->values[symbols[i]];
}

uint64_t alphabet_greatest(const struct alphabet *alphabet)
{
    uint64_t greatest = 0;
    for (size_t i = 0; i < alphabet->count; i++)
        greatest = MAX_OF(greatest, alphabet->values[i]);
    return greatest;
}
