#include "format/read/unpacker.h"

#include "format/wire/coding.h"

struct column {
    uint64_t *values; /* NULL to skip */
    size_t count;
    unsigned used; /* a bit for each coding that this column is inside */
    struct bounds bounds;
};

static const struct bounds no_values = {UINT64_MAX, 0}, any_values = {0, UINT64_MAX};

static inline void include(struct bounds *bounds, uint64_t value)
{
    bounds->low = MIN_OF(bounds->low, value);
    bounds->high = MAX_OF(bounds->high, value);
}

static bool lack_memory(struct unpacker *unpacker)
{
    unpacker->out_of_memory = true;
    return false;
}

static bool expand(struct unpacker *unpacker, struct stream_block *stream)
{
    if (stream->bytes)
        return true;
    uint8_t *room = unpacker->expanded.items + stream->room;
    if (!block_is_compressed(&stream->block))
        stream->bytes = stream->block.stored.at;
    else if (block_expand(&stream->block, unpacker->zstd, NULL, room) == PARSE_OK)
        stream->bytes = room;
    return stream->bytes != NULL;
}

bool unpacker_begin(struct unpacker *unpacker, const uint8_t *body, size_t size,
                    uint64_t size_limit)
{
    struct cursor cursor = cursor_over(body, size);
    struct block directory = block_take(&cursor, size_limit);
    size_t count = 1 + (size_t)take_at_most(&cursor, MIN_OF(cursor.left, CODING_MAX_BLOCKS));
    unpacker->out_of_memory = false;
    if (!VECTOR_RESERVE(&unpacker->blocks, count))
        return lack_memory(unpacker);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        struct block block = i ? block_take(&cursor, size_limit - total) : directory;
        unpacker->blocks.items[i] = (struct stream_block){.block = block, .room = total};
        total += block.size;
    }
    unpacker->blocks.count = count;
    if (!VECTOR_RESERVE(&unpacker->expanded, total + sizeof(uint64_t)))
        return lack_memory(unpacker);
    if (cursor.failed || !expand(unpacker, &unpacker->blocks.items[0]))
        return false;
    unpacker->directory = cursor_over(unpacker->blocks.items[0].bytes, directory.size);
    return true;
}

/* The next `size` bytes of the block that the directory names. With `bytes` NULL they are passed.
 */
static bool take_stream(struct unpacker *unpacker, uint64_t size, const uint8_t **bytes)
{
    uint64_t number = take_varint(&unpacker->directory);
    if (number >= unpacker->blocks.count - 1)
        return false;
    struct stream_block *stream = &unpacker->blocks.items[number + 1];
    if (size > stream->block.size - stream->used || (bytes && !expand(unpacker, stream)))
        return false;
    if (bytes)
        *bytes = stream->bytes + stream->used;
    stream->used += (size_t)size;
    return true;
}

static bool decode(struct unpacker *unpacker, struct column *column);

static bool decode_part(struct unpacker *unpacker, const struct column *whole, uint64_t *values,
                        size_t count, struct bounds *bounds)
{
    struct column part = {.count = count, .used = whole->used};
    part.values = values;
    bool ok = decode(unpacker, &part);
    *bounds = part.bounds;
    return ok;
}

/* Room for a part of the column, or NULL if the column is being skipped. */
static bool allocate(struct unpacker *unpacker, const struct column *column, size_t count,
                     uint64_t **values)
{
    *values = column->values ? malloc(count * sizeof **values) : NULL;
    return *values || !column->values || lack_memory(unpacker);
}

/* In eights, which compilers turn into vector stores. */
static void fill(uint64_t *values, size_t count, uint64_t value)
{
    for (; count >= 8; count -= 8, values += 8)
        for (size_t i = 0; i < 8; i++)
            values[i] = value;
    for (size_t i = 0; i < count; i++)
        values[i] = value;
}

static bool decode_constant(struct unpacker *unpacker, struct column *column)
{
    uint64_t value = take_varint(&unpacker->directory);
    include(&column->bounds, value);
    if (column->values)
        fill(column->values, column->count, value);
    return true;
}

static bool decode_list(struct unpacker *unpacker, struct column *column)
{
    uint64_t value = 0;
    for (size_t i = 0; i < column->count && !unpacker->directory.failed; i++) {
        value += unzigzag(take_varint(&unpacker->directory));
        include(&column->bounds, value);
        if (column->values)
            column->values[i] = value;
    }
    return true;
}

struct bin_table {
    uint64_t starts[CODING_MAX_BINS], masks[CODING_MAX_BINS];
    uint8_t widths[CODING_MAX_BINS];
    size_t count;
    unsigned widest;
};

static bool take_table(struct cursor *directory, struct bin_table *table, struct bounds *bounds)
{
    table->count = (size_t)take_at_most(directory, CODING_MAX_BINS);
    table->widest = 0;
    uint64_t start = 0;
    for (size_t i = 0; i < table->count; i++)
        table->starts[i] = start += unzigzag(take_varint(directory));
    for (size_t i = 0; i < table->count; i++) {
        unsigned width = (unsigned)take_at_most(directory, 64);
        table->widths[i] = (uint8_t)width;
        table->masks[i] = width ? UINT64_MAX >> (64 - width) : 0;
        table->widest = MAX_OF(table->widest, width);
        include(bounds, table->starts[i]);
        include(bounds, table->starts[i] + table->masks[i]);
        if (table->masks[i] > UINT64_MAX - table->starts[i])
            *bounds = any_values;
    }
    return table->count > 0;
}

static bool symbols_are_below(const uint8_t *symbols, size_t count, size_t limit)
{
    uint8_t lanes[16] = {0}, greatest = 0;
    for (; count >= sizeof lanes; count -= sizeof lanes, symbols += sizeof lanes)
        for (size_t i = 0; i < sizeof lanes; i++)
            lanes[i] = MAX_OF(lanes[i], symbols[i]);
    for (size_t i = 0; i < sizeof lanes; i++)
        greatest = MAX_OF(greatest, lanes[i]);
    for (size_t i = 0; i < count; i++)
        greatest = MAX_OF(greatest, symbols[i]);
    return greatest < limit;
}

static bool read_places(const struct bin_table *table, const uint8_t *symbols, const uint8_t *bits,
                        uint64_t bit_count, uint64_t *values, size_t count)
{
    uint64_t at = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned bin = symbols[i], width = table->widths[bin];
        if (UNLIKELY(at + width > bit_count))
            return false;
        uint64_t place = load_u64(bits + at / 8) >> (at % 8);
        if (UNLIKELY(at % 8 + width > 64))
            place |= (uint64_t)bits[at / 8 + 8] << (64 - at % 8);
        values[i] = table->starts[bin] + (place & table->masks[bin]);
        at += width;
    }
    return true;
}

static bool decode_bins(struct unpacker *unpacker, struct column *column)
{
    struct bin_table table;
    uint64_t *values = column->values;
    size_t count = column->count;
    const uint8_t *symbols = NULL, *bits = NULL;
    if (!take_table(&unpacker->directory, &table, &column->bounds) ||
        !take_stream(unpacker, count, values ? &symbols : NULL))
        return false;
    uint64_t size = take_varint(&unpacker->directory);
    if (size > 0 && !take_stream(unpacker, size, values ? &bits : NULL))
        return false;
    if (!values)
        return true;
    if (!symbols_are_below(symbols, count, table.count))
        return false;
    if (size > 0)
        return read_places(&table, symbols, bits, 8 * size, values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = table.starts[symbols[i]];
    return table.widest == 0;
}

static bool spread_runs(const struct column *column, const uint64_t *values,
                        const uint64_t *lengths, size_t run_count)
{
    size_t done = 0;
    for (size_t run = 0; run < run_count; run++) {
        if (lengths[run] > column->count - done)
            return false;
        fill(column->values + done, (size_t)lengths[run], values[run]);
        done += (size_t)lengths[run];
    }
    return done == column->count;
}

static bool decode_runs(struct unpacker *unpacker, struct column *column)
{
    size_t count = (size_t)take_at_most(&unpacker->directory, column->count / 2);
    uint64_t *runs;
    struct bounds unused;
    if (count == 0 || !allocate(unpacker, column, 2 * count, &runs))
        return false;
    bool ok = decode_part(unpacker, column, runs, count, &column->bounds) &&
              decode_part(unpacker, column, runs ? runs + count : NULL, count, &unused) &&
              (!runs || spread_runs(column, runs, runs + count, count));
    free(runs);
    return ok;
}

static bool decode_delta(struct unpacker *unpacker, struct column *column)
{
    uint64_t value = take_varint(&unpacker->directory), *values = column->values;
    size_t count = column->count;
    struct bounds bounds;
    if (count < 2 || !decode_part(unpacker, column, values ? values + 1 : NULL, count - 1, &bounds))
        return false;
    if (!values)
        return true;
    bounds.low = bounds.high = values[0] = value;
    for (size_t i = 1; i < count; i++) {
        values[i] = value += unzigzag(values[i]);
        include(&bounds, value);
    }
    column->bounds = bounds;
    return true;
}

static bool look_up(uint64_t *values, size_t count, const uint64_t *entries, size_t entry_count)
{
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(values[i] >= entry_count))
            return false;
        values[i] = entries[values[i]];
    }
    return true;
}

static bool decode_dictionary(struct unpacker *unpacker, struct column *column)
{
    size_t count = (size_t)take_at_most(&unpacker->directory, column->count / 2);
    uint64_t *entries;
    struct bounds unused;
    if (count == 0 || !allocate(unpacker, column, count, &entries))
        return false;
    bool ok = decode_part(unpacker, column, entries, count, &column->bounds) &&
              decode_part(unpacker, column, column->values, column->count, &unused) &&
              (!entries || look_up(column->values, column->count, entries, count));
    free(entries);
    return ok;
}

static struct bounds join_bounds(struct bounds quotients, uint64_t divisor,
                                 struct bounds remainders)
{
    uint64_t high;
    if (__builtin_mul_overflow(quotients.high, divisor, &high) ||
        __builtin_add_overflow(high, remainders.high, &high))
        return any_values;
    return (struct bounds){quotients.low * divisor + remainders.low, high};
}

static bool decode_split(struct unpacker *unpacker, struct column *column)
{
    uint64_t divisor = take_varint(&unpacker->directory), *values = column->values, *remainders;
    size_t count = column->count;
    struct bounds high, low;
    if (!allocate(unpacker, column, count, &remainders))
        return false;
    bool ok = decode_part(unpacker, column, values, count, &high) &&
              decode_part(unpacker, column, remainders, count, &low);
    if (ok && values && remainders) {
        for (size_t i = 0; i < count; i++)
            values[i] = values[i] * divisor + remainders[i];
        column->bounds = join_bounds(high, divisor, low);
    }
    free(remainders);
    return ok;
}

static bool (*const decoders[CODING_COUNT])(struct unpacker *, struct column *) = {
    [CODING_CONSTANT] = decode_constant, [CODING_LIST] = decode_list,
    [CODING_BINS] = decode_bins,         [CODING_RUNS] = decode_runs,
    [CODING_DELTA] = decode_delta,       [CODING_DICTIONARY] = decode_dictionary,
    [CODING_SPLIT] = decode_split,
};

static bool decode(struct unpacker *unpacker, struct column *column)
{
    unsigned coding = (unsigned)take_at_most(&unpacker->directory, CODING_COUNT - 1);
    column->bounds = no_values;
    if (column->used & 1U << coding)
        return false;
    column->used |= 1U << coding;
    return decoders[coding](unpacker, column) && !unpacker->directory.failed;
}

bool unpacker_column(struct unpacker *unpacker, uint64_t *values, size_t count,
                     struct bounds *bounds)
{
    const struct column outside = {0};
    return decode_part(unpacker, &outside, values, count, bounds);
}

bool unpacker_is_at_constant(const struct unpacker *unpacker)
{
    return unpacker->directory.left > 0 && *unpacker->directory.at == CODING_CONSTANT;
}

void unpacker_free(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->zstd);
    VECTOR_FREE(&unpacker->blocks);
    VECTOR_FREE(&unpacker->expanded);
}
