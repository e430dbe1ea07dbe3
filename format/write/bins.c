/*
 * A value is stored as a byte that names its bin, which zstd entropy-codes, and raw bits for its
 * place in the bin. Narrow bins where values crowd and wide ones elsewhere bring that close to the
 * values' entropy, whatever their distribution. This matters most for the gaps between events,
 * which are the larger part of a capture.
 *
 * Values are first counted in cells, which are spaced like floating-point numbers: exact near
 * zero, then a fixed number for each power of two. A bin is an aligned block of cells within one
 * power of two, so the candidates form binary trees, and one pass over each finds its cheapest cut.
 * A long column is judged by a sample, and one more bin spans it all, for what the sample missed.
 */
#include "format/write/bins.h"

#include "base/hash.h"

enum {
    BIN_COST = 24, /* bits for a bin's entries in the directory and the entropy table */
    MOST_PRECISION = 6,
    MOST_CELLS = (65 - MOST_PRECISION) << MOST_PRECISION,
    SAMPLE_SIZE = 1024,
};

struct bin {
    uint32_t cell, cell_count;
};

struct fit {
    uint64_t base;      /* where cell 0 starts */
    unsigned precision; /* there are 2^precision cells for each power of two */
    size_t cell_count;
    float total_bits; /* log2 of the number of values counted */
    float bin_cost;
    size_t bin_count;
    struct bin bins[MOST_CELLS];
    uint32_t below[MOST_CELLS + 1]; /* for each cell, how many values are in earlier ones */
};

static ALWAYS_INLINE uint32_t cell_of(uint64_t value, unsigned precision)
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
    do {
        fit->bin_count = 0;
        for (uint32_t cell = 0; cell < fit->cell_count; cell += step)
            cut(fit, (struct bin){cell, step});
        fit->bin_cost *= 2;
    } while (fit->bin_count >= CODING_MAX_BINS);
}

static void count_cells(struct fit *fit, const uint64_t *values, size_t count)
{
    uint64_t low = values[0], high = low;
    for (size_t i = 1; i < count; i++) {
        low = MIN_OF(low, values[i]);
        high = MAX_OF(high, values[i]);
    }
    /* Few values cannot pay for many bins, nor for the time that many cells take. */
    unsigned precision = MIN_OF(MAX_OF(bit_width(count), 7U) - 5, (unsigned)MOST_PRECISION);
    size_t cell_count = (size_t)((cell_of(high - low, precision) >> precision) + 1) << precision;
    uint32_t *below = memset(fit->below, 0, (cell_count + 1) * sizeof *below);
    for (size_t i = 0; i < count; i++)
        below[cell_of(values[i] - low, precision) + 1]++;
    for (size_t cell = 0, sum = 0; cell <= cell_count; cell++)
        below[cell] = (uint32_t)(sum += below[cell]);
    fit->base = low;
    fit->precision = precision;
    fit->cell_count = cell_count;
    fit->total_bits = rough_log2(count);
}

/*
 * Counts one value from each stretch of the column. Its place in the stretch varies, so that a
 * periodic column cannot bias the sample.
 */
static void count_sample(struct fit *fit, const uint64_t *values, size_t count)
{
    uint64_t sample[SAMPLE_SIZE], stretch = ((uint64_t)count << 16) / SAMPLE_SIZE;
    for (uint32_t i = 0; i < SAMPLE_SIZE; i++)
        sample[i] = values[(((uint64_t)i << 16 | (uint16_t)hash_integer(i)) * stretch) >> 32];
    count_cells(fit, sample, SAMPLE_SIZE);
}

struct bin_table {
    uint64_t starts[CODING_MAX_BINS];
    uint8_t widths[CODING_MAX_BINS];
    size_t count;
};

static void put_starts(struct packer *packer, const uint64_t *starts, size_t count)
{
    put_varint(&packer->directory, CODING_BINS);
    put_varint(&packer->directory, count);
    packer_put_differences(packer, starts, count);
}

struct bit_writer {
    uint8_t *at;
    uint64_t pending;
    unsigned pending_count; /* below 8 */
};

/* Up to 56 bits. There must be 8 bytes of room. */
static ALWAYS_INLINE void put_bits(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    writer->pending |= bits << writer->pending_count;
    writer->pending_count += count;
    store_u64(writer->at, writer->pending);
    writer->at += writer->pending_count / 8;
    writer->pending >>= writer->pending_count & ~7U;
    writer->pending_count %= 8;
}

struct coder {
    struct bin_table table;
    uint64_t base;
    unsigned precision;
    uint8_t bin_of[MOST_CELLS];
};

/* A cell that is in no fitted bin gets the number of the next bin to be added. */
static void make_coder(struct coder *coder, const struct fit *fit)
{
    coder->base = fit->base;
    coder->precision = fit->precision;
    coder->table.count = fit->bin_count;
    memset(coder->bin_of, (int)fit->bin_count, (65 - fit->precision) << fit->precision);
    for (uint32_t i = 0; i < fit->bin_count; i++) {
        struct bin bin = fit->bins[i];
        coder->table.starts[i] = fit->base + cell_start(bin.cell, fit->precision);
        coder->table.widths[i] = (uint8_t)bin_width(bin, fit->precision);
        memset(coder->bin_of + bin.cell, (int)i, bin.cell_count);
    }
}

/* Returns the size of the bits. */
static ALWAYS_INLINE size_t code_values(const struct coder *coder, const uint64_t *values,
                                        size_t count, uint8_t *symbols, uint8_t *bits)
{
    struct bit_writer writer = {.at = bits};
    uint64_t base = coder->base;
    unsigned precision = coder->precision;
    for (size_t i = 0; i < count; i++) {
        uint8_t bin = coder->bin_of[cell_of(values[i] - base, precision)];
        uint64_t place = values[i] - coder->table.starts[bin];
        unsigned width = coder->table.widths[bin];
        symbols[i] = bin;
        if (UNLIKELY(width > 56)) {
            put_bits(&writer, (uint32_t)place, 32);
            place >>= 32;
            width -= 32;
        }
        put_bits(&writer, place, width);
    }
    return (size_t)(writer.at - bits) + (writer.pending_count > 0);
}

#ifdef __x86_64__
/* The same code is much faster with the newer instructions that shift and count zeros. */
__attribute__((target("bmi2,lzcnt"))) static size_t code_values_bmi2(const struct coder *coder,
                                                                     const uint64_t *values,
                                                                     size_t count, uint8_t *symbols,
                                                                     uint8_t *bits)
{
    return code_values(coder, values, count, symbols, bits);
}
#endif

static size_t code_values_here(const struct coder *coder, const uint64_t *values, size_t count,
                               uint8_t *symbols, uint8_t *bits)
{
#ifdef __x86_64__
    /* No processor has BMI2 without LZCNT. */
    if (__builtin_cpu_supports("bmi2"))
        return code_values_bmi2(coder, values, count, symbols, bits);
#endif
    return code_values(coder, values, count, symbols, bits);
}

static void put_values(struct packer *packer, const struct coder *coder, const uint64_t *values,
                       size_t count, enum byte_stream_kind kind)
{
    struct buffer *bits = &packer->shared[BYTES_BITS];
    uint8_t *symbols = (uint8_t *)buffer_reserve(&packer->symbols, count);
    uint8_t *start = (uint8_t *)buffer_reserve(bits, (count + 2) * sizeof(uint64_t));
    if (!symbols || !start) {
        packer->directory.failed = true;
        return;
    }
    size_t size = code_values_here(coder, values, count, symbols, start);
    bits->size += size;
    put_starts(packer, coder->table.starts, coder->table.count);
    /*
     * If no raw bits were written, the format requires every width to be 0. Only the last bin,
     * which catches what the sample missed, can have a width then, and it went unused.
     */
    if (size > 0)
        buffer_add(&packer->directory, coder->table.widths, coder->table.count);
    else
        buffer_fill(&packer->directory, 0, coder->table.count);
    packer_add_bytes(packer, kind, symbols, count, NULL);
    put_varint(&packer->directory, size);
    if (size > 0)
        put_varint(&packer->directory, BYTES_BITS);
}

void bins_put_fitted(struct packer *packer, const uint64_t *values, size_t count, uint64_t low,
                     uint64_t high, enum byte_stream_kind kind)
{
    struct fit fit;
    struct coder coder;
    bool is_sampled = count > SAMPLE_SIZE;
    if (is_sampled)
        count_sample(&fit, values, count);
    else
        count_cells(&fit, values, count);
    /*
     * When the column is much longer than the sample, more values share a bin's cost. The cost is
     * only halved, since the sample may show a cluster by chance.
     */
    fit.bin_cost = count > 2 * SAMPLE_SIZE ? BIN_COST / 2 : BIN_COST;
    choose_bins(&fit);
    make_coder(&coder, &fit);
    if (is_sampled) {
        coder.table.starts[coder.table.count] = low;
        coder.table.widths[coder.table.count++] = (uint8_t)bit_width(high - low);
    }
    put_values(packer, &coder, values, count, kind);
}

void bins_put_symbols(struct packer *packer, const uint8_t *symbols, size_t count,
                      const uint64_t *values, size_t value_count, struct packer_habit *habit)
{
    put_starts(packer, values, value_count);
    buffer_fill(&packer->directory, 0, value_count);
    packer_add_bytes(packer, BYTES_PATTERNS, symbols, count, habit);
    put_varint(&packer->directory, 0);
}
