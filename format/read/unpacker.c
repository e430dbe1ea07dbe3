#include "format/read/unpacker.h"

enum {
    LEAST_STREAMED =
        sizeof(struct binned) / sizeof(uint64_t) /* fewer values take less room whole */
};

struct column {
    uint64_t *values; /* NULL to skip */
    size_t count;
    unsigned used; /* a bit for each coding that this column is inside */
    struct bounds bounds;
};

static bool lack_memory(struct unpacker *unpacker)
{
    unpacker->out_of_memory = true;
    return false;
}

void *unpacker_room(struct unpacker *unpacker, size_t size)
{
    void *room = scratch_take(&unpacker->scratch, size);
    unpacker->out_of_memory |= !room;
    return room;
}

static bool expand(struct unpacker *unpacker, struct stream_block *stream)
{
    if (!block_is_compressed(&stream->block))
        stream->bytes = stream->block.stored.at;
    if (stream->bytes)
        return true;
    uint8_t *room = unpacker_room(unpacker, stream->block.size + sizeof(uint64_t));
    if (room && block_expand(&stream->block, unpacker->zstd, NULL, room) == PARSE_OK)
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
    scratch_reset(&unpacker->scratch);
    if (!unpacker->zstd)
        unpacker->zstd = ZSTD_createDCtx();
    if (!unpacker->zstd || !VECTOR_RESERVE(&unpacker->blocks, count))
        return lack_memory(unpacker);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        struct block block = i ? block_take(&cursor, size_limit - total) : directory;
        unpacker->blocks.items[i] = (struct stream_block){.block = block};
        total += block.size;
    }
    unpacker->blocks.count = count;
    if (cursor.failed || !expand(unpacker, &unpacker->blocks.items[0]))
        return false;
    unpacker->directory = cursor_over(unpacker->blocks.items[0].bytes, directory.size);
    unpacker->whole_directory = unpacker->directory;
    return true;
}

void unpacker_rewind(struct unpacker *unpacker)
{
    unpacker->directory = unpacker->whole_directory;
    VECTOR_EACH(stream, &unpacker->blocks)
        stream->used = 0;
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
    bounds_include(&column->bounds, value);
    if (column->values)
        fill(column->values, column->count, value);
    return true;
}

/* Most of a directory is varints that a query passes over, so their ends are counted by words. */
static void skip_varints(struct cursor *cursor, size_t count)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    const uint8_t *at = cursor->at, *end = at + cursor->left;
    for (; count > 0 && (size_t)(end - at) >= sizeof ones; at += sizeof ones) {
        uint64_t ends_so_far = (~load_u64(at) >> 7 & ones) * ones; /* in each byte */
        if (ends_so_far >> 56 >= count) {
            uint64_t are_enough = (ends_so_far + (0x80 - count) * ones) & ones << 7;
            at += __builtin_ctzll(are_enough) / 8 + 1;
            count = 0;
            break;
        }
        count -= (size_t)(ends_so_far >> 56);
    }
    for (; count > 0 && at < end; at++)
        count -= *at < 0x80;
    cursor->at = at;
    cursor->left = (size_t)(end - at);
    if (count > 0)
        cursor_fail(cursor);
}

static bool decode_list(struct unpacker *unpacker, struct column *column)
{
    if (!column->values) {
        skip_varints(&unpacker->directory, column->count);
        return true;
    }
    struct cursor cursor = unpacker->directory;
    struct bounds bounds = column->bounds;
    uint64_t value = 0, *values = column->values;
    for (size_t i = 0, count = column->count; i < count && !cursor.failed; i++) {
        values[i] = value += unzigzag(take_varint(&cursor));
        bounds_include(&bounds, value);
    }
    unpacker->directory = cursor;
    column->bounds = bounds;
    return true;
}

/* With `binned` NULL the column is passed. */
static bool open_bins(struct unpacker *unpacker, size_t count, struct binned *binned,
                      struct bounds *bounds)
{
    struct cursor *directory = &unpacker->directory;
    size_t bin_count = (size_t)take_at_most(directory, CODING_MAX_BINS);
    if (binned) {
        binned->bin_count = bin_count;
        binned_take_table(binned, directory, bounds);
    } else {
        skip_varints(directory, 2 * bin_count);
    }
    if (bin_count == 0 || !take_stream(unpacker, count, binned ? &binned->symbols : NULL))
        return false;
    uint64_t size = take_varint(directory);
    if (binned) {
        binned->bits_used = 0;
        binned->bit_count = 8 * size;
    }
    return (size == 0 || take_stream(unpacker, size, binned ? &binned->bits : NULL)) &&
           !directory->failed;
}

static bool decode_bins(struct unpacker *unpacker, struct column *column)
{
    struct binned binned;
    if (!column->values)
        return open_bins(unpacker, column->count, NULL, NULL);
    return open_bins(unpacker, column->count, &binned, &column->bounds) &&
           binned_read(&binned, column->values, column->count);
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
        bounds_include(&bounds, value);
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
        return BOUNDS_OF_ANYTHING;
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
    column->bounds = BOUNDS_OF_NOTHING;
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

static bool is_at(const struct unpacker *unpacker, enum coding coding)
{
    return unpacker->directory.left > 0 && *unpacker->directory.at == coding;
}

bool unpacker_is_at_constant(const struct unpacker *unpacker)
{
    return is_at(unpacker, CODING_CONSTANT);
}

bool unpacker_can_condense(const struct unpacker *unpacker)
{
    struct cursor directory = unpacker->directory;
    if (take_varint(&directory) != CODING_BINS)
        return false;
    size_t bin_count = (size_t)take_at_most(&directory, UNPACKER_MOST_CONDENSED);
    skip_varints(&directory, bin_count);
    for (size_t i = 0; i < bin_count; i++)
        take_at_most(&directory, 0); /* a width */
    return !directory.failed;
}

size_t unpacker_condense(struct unpacker *unpacker, size_t count, uint64_t *values,
                         uint32_t *repeats)
{
    struct binned binned;
    struct bounds unused = BOUNDS_OF_NOTHING;
    take_varint(&unpacker->directory);
    return open_bins(unpacker, count, &binned, &unused)
               ? binned_condense(&binned, count, values, repeats)
               : 0;
}

bool unpacker_stream(struct unpacker *unpacker, size_t count, struct column_stream *stream)
{
    struct bounds unused = BOUNDS_OF_NOTHING;
    *stream = (struct column_stream){.left = count};
    if (count >= LEAST_STREAMED && is_at(unpacker, CODING_BINS)) {
        take_varint(&unpacker->directory);
        stream->binned = unpacker_room(unpacker, sizeof *stream->binned);
        return stream->binned && open_bins(unpacker, count, stream->binned, &unused);
    }
    uint64_t *values = unpacker_room(unpacker, count * sizeof *values);
    stream->values = values;
    return values && unpacker_column(unpacker, values, count, &unused);
}

const uint64_t *column_stream_take(struct column_stream *stream, size_t count, uint64_t *room)
{
    if (count > stream->left)
        return NULL;
    stream->left -= count;
    if (stream->binned)
        return binned_read(stream->binned, room, count) ? room : NULL;
    stream->values += count;
    return stream->values - count;
}

void unpacker_free(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->zstd);
    VECTOR_FREE(&unpacker->blocks);
    scratch_free(&unpacker->scratch);
}
