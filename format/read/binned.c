#include "format/read/binned.h"

enum {
    MOST_BITS_IN_A_LOAD = 57, /* wherever in a byte they start */
    LEAST_PIECE = 16,         /* values for which the bits are checked at once */
};

void binned_take_table(struct binned *binned, struct cursor *directory, struct bounds *bounds)
{
    struct cursor cursor = *directory;
    struct bounds all = *bounds;
    size_t count = binned->bin_count;
    unsigned widest = 0;
    uint64_t start = 0;
    for (size_t i = 0; i < count; i++)
        binned->starts[i] = start += unzigzag(take_varint(&cursor));
    for (size_t i = 0; i < count; i++) {
        unsigned width = (unsigned)take_at_most(&cursor, 64);
        uint64_t low = binned->starts[i], mask = width ? UINT64_MAX >> (64 - width) : 0;
        binned->widths[i] = (uint8_t)width;
        binned->masks[i] = mask;
        widest = MAX_OF(widest, width);
        bounds_include(&all, low);
        bounds_include(&all, low + mask);
        if (mask > UINT64_MAX - low)
            all = BOUNDS_OF_ANYTHING;
    }
    binned->widest = widest;
    *directory = cursor;
    *bounds = all;
}

static bool symbols_are_below(const uint8_t *symbols, size_t count, size_t limit)
{
    uint8_t streams[16] = {0}, greatest = 0;
    for (; count >= sizeof streams; count -= sizeof streams, symbols += sizeof streams)
        for (size_t i = 0; i < sizeof streams; i++)
            streams[i] = MAX_OF(streams[i], symbols[i]);
    for (size_t i = 0; i < sizeof streams; i++)
        greatest = MAX_OF(greatest, streams[i]);
    for (size_t i = 0; i < count; i++)
        greatest = MAX_OF(greatest, symbols[i]);
    return greatest < limit;
}

/* Without `is_checked`, the bits must be enough, and every width must fit one load. */
static ALWAYS_INLINE bool read_places(struct binned *binned, const uint8_t *symbols,
                                      uint64_t *values, size_t count, bool is_checked)
{
    const uint8_t *bits = binned->bits;
    uint64_t at = binned->bits_used, bit_count = binned->bit_count;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        size_t bin = symbols[i], width = binned->widths[bin];
        if (is_checked && UNLIKELY(at + width > bit_count))
            return false;
        uint64_t place = load_u64(bits + at / 8) >> (at % 8);
        if (is_checked && UNLIKELY(at % 8 + width > 64))
            place |= (uint64_t)bits[at / 8 + 8] << (64 - at % 8);
        values[i] = binned->starts[bin] + (place & binned->masks[bin]);
        at += width;
    }
    binned->bits_used = at;
    return true;
}

/* How many more values the bits are enough for, even if all are of the widest bin. */
static uint64_t sure_count(const struct binned *binned)
{
    if (binned->widest > MOST_BITS_IN_A_LOAD)
        return 0;
    return (binned->bit_count - binned->bits_used) / MAX_OF(binned->widest, 1U);
}

bool binned_read(struct binned *binned, uint64_t *values, size_t count)
{
    const uint8_t *symbols = binned->symbols;
    binned->symbols += count;
    if (!symbols_are_below(symbols, count, binned->bin_count))
        return false;
    if (binned->bit_count == 0) {
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            values[i] = binned->starts[symbols[i]];
        return binned->widest == 0;
    }
    for (size_t piece; (piece = (size_t)MIN_OF(sure_count(binned), count)) >= LEAST_PIECE;
         count -= piece) {
        read_places(binned, symbols, values, piece, false);
        symbols += piece;
        values += piece;
    }
    return read_places(binned, symbols, values, count, true);
}

/* Sixteen small counters side by side, which compilers turn into vector instructions. */
static size_t count_symbol(const uint8_t *symbols, size_t count, uint8_t symbol)
{
    size_t found = 0;
    while (count >= 16) {
        uint8_t streams[16] = {0};
        size_t steps = MIN_OF(count / 16, (size_t)UINT8_MAX);
        for (count -= 16 * steps; steps > 0; steps--, symbols += 16)
            for (size_t i = 0; i < 16; i++)
                streams[i] = (uint8_t)(streams[i] + (symbols[i] == symbol));
        for (size_t i = 0; i < 16; i++)
            found += streams[i];
    }
    for (size_t i = 0; i < count; i++)
        found += symbols[i] == symbol;
    return found;
}

size_t binned_condense(const struct binned *binned, size_t count, uint64_t *values,
                       uint32_t *repeats)
{
    size_t distinct = 0, total = 0;
    for (size_t bin = 0; bin < binned->bin_count; bin++) {
        values[distinct] = binned->starts[bin];
        total += repeats[distinct] = (uint32_t)count_symbol(binned->symbols, count, (uint8_t)bin);
        distinct += repeats[distinct] > 0;
    }
    return total == count ? distinct : 0;
}
