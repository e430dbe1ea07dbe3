/*
 * A value is stored as a byte that names its bin, which zstd entropy-codes, and raw bits for its
 * place in the bin. Narrow bins where values crowd and wide ones elsewhere bring that close to the
 * values' entropy, whatever their distribution. This matters most for the gaps between events,
 * which are the larger part of a capture.
 *
 * Values are first counted in cells, which are spaced like floating-point numbers: exact near
 * zero, then a fixed number for each power of two. A bin is an aligned block of cells within one
 * power of two, so the candidates form binary trees, and one pass over each finds its cheapest cut.
 */
#include "format/write/bins.h"

#include <stdlib.h>

enum {
    BIN_COST = 24, /* bits for a bin's entries in the directory and the entropy table */
    EXACT_SLOTS = 1024,
};

struct bin {
    uint32_t cell, cell_count;
};

struct fit {
    unsigned precision; /* there are 2^precision cells for each power of two */
    uint32_t *below;    /* for each cell, how many values are in earlier ones */
    size_t cell_count;
    float total_bits; /* log2 of the number of values */
    float bin_cost;
    struct bin *bins;
    size_t bin_count;
};

static inline uint32_t cell_of(uint64_t value, unsigned precision)
{
    unsigned shift = 63 - (unsigned)__builtin_clzll(value >> precision | 1);
    return (uint32_t)((shift << precision) + (value >> shift));
}

static unsigned cell_shift(uint32_t cell, unsigned precision)
{
    return MAX_OF(cell >> precision, 1U) - 1;
}

static uint64_t cell_start(uint32_t cell, unsigned precision)
{
    unsigned shift = cell_shift(cell, precision);
    return (uint64_t)(cell - (shift << precision)) << shift;
}

static unsigned bin_width(struct bin bin, unsigned precision)
{
    return cell_shift(bin.cell, precision) + bit_width(bin.cell_count) - 1;
}

/* Within 0.01, for a count of at least 1. */
static float rough_log2(size_t count)
{
    unsigned whole = bit_width(count >> 1);
    float fraction = (float)(int64_t)count / (float)(INT64_C(1) << whole) - 1;
    return (float)whole + fraction * (1.3466F - 0.3466F * fraction);
}

/* The smallest aligned block that holds the same values. There must be some. */
static struct bin narrow(const uint32_t *below, struct bin bin)
{
    for (uint32_t half; (half = bin.cell_count / 2) > 0; bin.cell_count = half) {
        if (below[bin.cell + half] == below[bin.cell])
            bin.cell += half;
        else if (below[bin.cell + half] != below[bin.cell + bin.cell_count])
            break;
    }
    return bin;
}

/* Adds the cheapest bins for these cells, and returns their cost in bits. */
static float cut(struct fit *fit, struct bin whole)
{
    uint32_t count = fit->below[whole.cell + whole.cell_count] - fit->below[whole.cell];
    if (count == 0)
        return 0;
    whole = narrow(fit->below, whole);
    float raw_bits = (float)count * (float)bin_width(whole, fit->precision);
    float cost = (float)count * (fit->total_bits - rough_log2(count)) + raw_bits + fit->bin_cost;
    size_t before = fit->bin_count;
    /* Another bin saves at most the raw bits, and in practice a small part of them. */
    if (whole.cell_count > 1 && raw_bits > 2 * fit->bin_cost) {
        uint32_t half = whole.cell_count / 2;
        float halves = cut(fit, (struct bin){whole.cell, half});
        halves += cut(fit, (struct bin){whole.cell + half, half});
        if (halves < cost)
            return halves;
    }
    fit->bins[before] = whole;
    fit->bin_count = before + 1;
    return cost;
}

static void choose_bins(struct fit *fit)
{
    uint32_t step = 1U << fit->precision;
    fit->bin_cost = BIN_COST;
    do {
        fit->bin_count = 0;
        for (uint32_t cell = 0; cell < fit->cell_count; cell += step)
            cut(fit, (struct bin){cell, step});
        fit->bin_cost *= 2;
    } while (fit->bin_count > CODING_MAX_BINS);
}

static void count_cells(struct fit *fit, const uint64_t *values, size_t count, uint64_t low)
{
    uint32_t *below = fit->below;
    unsigned precision = fit->precision;
    memset(below, 0, (fit->cell_count + 1) * sizeof *below);
    for (size_t i = 0; i < count; i++)
        below[cell_of(values[i] - low, precision) + 1]++;
    for (size_t cell = 0; cell < fit->cell_count; cell++)
        below[cell + 1] += below[cell];
}

struct bin_table {
    uint64_t starts[CODING_MAX_BINS];
    uint8_t widths[CODING_MAX_BINS];
    size_t count;
};

static void put_table(struct packer *packer, const struct bin_table *table)
{
    put_varint(&packer->directory, CODING_BINS);
    put_varint(&packer->directory, table->count);
    for (size_t i = 0; i < table->count; i++)
        put_varint(&packer->directory, zigzag(table->starts[i] - (i ? table->starts[i - 1] : 0)));
    buffer_add(&packer->directory, table->widths, table->count);
}

struct bit_writer {
    uint8_t *at;
    uint64_t pending;
    unsigned pending_count; /* below 8 */
};

/* Up to 56 bits. There must be 8 bytes of room. */
static inline void put_bits(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    writer->pending |= bits << writer->pending_count;
    writer->pending_count += count;
    store_u64(writer->at, writer->pending);
    writer->at += writer->pending_count / 8;
    writer->pending >>= writer->pending_count & ~7U;
    writer->pending_count %= 8;
}

/* From here on `fit->below` maps each cell to its bin. */
static void make_table(struct fit *fit, uint64_t low, struct bin_table *table)
{
    table->count = fit->bin_count;
    for (uint32_t i = 0; i < fit->bin_count; i++) {
        struct bin bin = fit->bins[i];
        table->starts[i] = low + cell_start(bin.cell, fit->precision);
        table->widths[i] = (uint8_t)bin_width(bin, fit->precision);
        for (uint32_t cell = 0; cell < bin.cell_count; cell++)
            fit->below[bin.cell + cell] = i;
    }
}

static void put_values(struct packer *packer, struct fit *fit, const uint64_t *values, size_t count,
                       uint64_t low, enum stream_kind kind)
{
    struct bin_table table;
    make_table(fit, low, &table);
    struct buffer *bits = &packer->shared[STREAM_BITS];
    packer->symbols.size = 0;
    uint8_t *symbols = (uint8_t *)buffer_reserve(&packer->symbols, count);
    uint8_t *start = (uint8_t *)buffer_reserve(bits, (count + 2) * sizeof(uint64_t));
    if (!symbols || !start) {
        packer->directory.failed = true;
        return;
    }
    struct bit_writer writer = {.at = start};
    const uint32_t *bin_of = fit->below;
    unsigned precision = fit->precision;
    for (size_t i = 0; i < count; i++) {
        uint32_t bin = bin_of[cell_of(values[i] - low, precision)];
        uint64_t place = values[i] - table.starts[bin];
        unsigned width = table.widths[bin];
        symbols[i] = (uint8_t)bin;
        if (UNLIKELY(width > 56)) {
            put_bits(&writer, (uint32_t)place, 32);
            place >>= 32;
            width -= 32;
        }
        put_bits(&writer, place, width);
    }
    size_t size = (size_t)(writer.at - start) + (writer.pending_count > 0);
    packer->symbols.size = count;
    bits->size += size;
    put_table(packer, &table);
    packer_add_stream(packer, kind, &packer->symbols);
    put_varint(&packer->directory, size);
    if (size > 0)
        put_varint(&packer->directory, STREAM_BITS);
}

void bins_put_fitted(struct packer *packer, const uint64_t *values, size_t count, uint64_t low,
                     uint64_t high, enum stream_kind kind)
{
    /* Few values cannot pay for many bins, nor for the time that many cells take. */
    struct fit fit = {
        .precision = MIN_OF(MAX_OF(bit_width(count), 6U) - 4, 9U),
        .total_bits = rough_log2(count),
    };
    fit.cell_count = (size_t)((cell_of(high - low, fit.precision) >> fit.precision) + 1)
                     << fit.precision;
    fit.below = packer_scratch(packer, fit.cell_count + 1, sizeof *fit.below);
    fit.bins = packer_scratch(packer, fit.cell_count, sizeof *fit.bins);
    if (fit.below && fit.bins) {
        count_cells(&fit, values, count, low);
        choose_bins(&fit);
        put_values(packer, &fit, values, count, low, kind);
    }
    free(fit.below);
    free(fit.bins);
}

static void put_without_bits(struct packer *packer, const struct bin_table *table,
                             const struct buffer *symbols)
{
    put_table(packer, table);
    packer_add_stream(packer, STREAM_PATTERNS, symbols);
    put_varint(&packer->directory, 0);
}

/* Bins are numbered by first appearance, so that columns that move together have equal bytes. */
bool bins_put_exact(struct packer *packer, const uint64_t *values, size_t count, size_t limit)
{
    struct bin_table table = {.count = 0};
    uint16_t slots[EXACT_SLOTS] = {0}; /* a bin's number + 1 */
    packer->symbols.size = 0;
    uint8_t *symbols = (uint8_t *)buffer_reserve(&packer->symbols, count);
    if (!symbols)
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t at = (size_t)((values[i] * UINT64_C(0x9e3779b97f4a7c15)) >> 54);
        while (slots[at] && table.starts[slots[at] - 1] != values[i])
            at = (at + 1) % EXACT_SLOTS;
        if (UNLIKELY(!slots[at])) {
            if (table.count >= MIN_OF(limit, (size_t)CODING_MAX_BINS))
                return false;
            table.starts[table.count++] = values[i];
            slots[at] = (uint16_t)table.count;
        }
        symbols[i] = (uint8_t)(slots[at] - 1);
    }
    packer->symbols.size = count;
    put_without_bits(packer, &table, &packer->symbols);
    return true;
}

void bins_put_bytes(struct packer *packer, const struct buffer *bytes, size_t limit)
{
    struct bin_table table = {.count = limit};
    for (size_t i = 0; i < limit; i++)
        table.starts[i] = i;
    put_without_bits(packer, &table, bytes);
}
