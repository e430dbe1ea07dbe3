#include "format/wire/block.h"

enum {
    TOO_SHORT_TO_GAIN = 24,
    SLOW_LEVEL_LIMIT = 512 << 10,
    LEAST_HISTORY = 8 << 10,
};

/* Zero leaves a parameter to the level. `stride` is how far the search moves on after a miss. */
static const struct {
    int level, hash_log, min_match, stride;
} methods[] = {
    [BLOCK_NOISE] = {.level = 1, .hash_log = 6, .min_match = 7, .stride = ZSTD_BLOCKSIZE_MAX},
    [BLOCK_PATTERNS] = {.level = 1, .hash_log = 11, .min_match = 7, .stride = 3},
    [BLOCK_TEXT] = {.level = 1},
    [BLOCK_ONCE] = {.level = 6},
};

/* A stride turns the entropy coding of literals off, unless this parameter turns it on again. */
static void set_stride(ZSTD_CCtx *zstd, int stride)
{
    const ZSTD_cParameter literal_compression_mode = ZSTD_c_experimentalParam5;
    if (stride > 0 && !ZSTD_isError(ZSTD_CCtx_setParameter(zstd, literal_compression_mode, 1)))
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_targetLength, stride);
}

/* Indexing all the history would take longer than a short block does. Its end serves as well. */
static void use_history(ZSTD_CCtx *zstd, const struct buffer *history, size_t block_size)
{
    size_t size = MIN_OF(history->size, LEAST_HISTORY + 2 * block_size);
    ZSTD_CCtx_refPrefix(zstd, history->data + history->size - size, size);
}

static size_t compress(ZSTD_CCtx *zstd, enum block_method method, const struct buffer *bytes,
                       const struct buffer *history, void *out)
{
    if (method == BLOCK_ONCE && bytes->size > SLOW_LEVEL_LIMIT)
        method = BLOCK_TEXT;
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, methods[method].level);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, methods[method].hash_log);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, methods[method].min_match);
    set_stride(zstd, methods[method].stride);
    if (history && history->size > 0)
        use_history(zstd, history, bytes->size);
    return ZSTD_compress2(zstd, out, ZSTD_compressBound(bytes->size), bytes->data, bytes->size);
}

void block_put(struct buffer *out, ZSTD_CCtx *zstd, enum block_method method,
               const struct buffer *bytes, const struct buffer *history)
{
    out->failed |= bytes->failed || (history && history->failed);
    put_varint(out, bytes->size);
    if (method != BLOCK_RAW && bytes->size > TOO_SHORT_TO_GAIN) {
        char *room = buffer_reserve(out, VARINT_MAX_SIZE + ZSTD_compressBound(bytes->size));
        if (!room)
            return;
        /* zstd fails only for lack of memory, and then the bytes can still be stored raw. */
        size_t size = compress(zstd, method, bytes, history, room + VARINT_MAX_SIZE);
        if (!ZSTD_isError(size) && size < bytes->size) {
            size_t prefix = store_varint(room, size);
            memmove(room + prefix, room + VARINT_MAX_SIZE, size);
            out->size += prefix + size;
            return;
        }
    }
    put_sized(out, bytes->data, bytes->size);
}

struct block block_take(struct cursor *cursor, uint64_t size_limit)
{
    size_t size = (size_t)take_at_most(cursor, size_limit);
    struct cursor stored = take_bytes(cursor, take_at_most(cursor, size));
    return (struct block){cursor->failed ? 0 : size, stored};
}

enum parse_result block_expand(const struct block *block, ZSTD_DCtx *zstd,
                               const struct buffer *history, void *out)
{
    const struct cursor *stored = &block->stored;
    if (!block_is_compressed(block)) {
        memcpy(out, stored->at, block->size);
        return PARSE_OK;
    }
    /* This keeps untrusted bytes from the decoders of zstd's old formats. */
    if (stored->left < 4 || load_u32(stored->at) != ZSTD_MAGICNUMBER ||
        ZSTD_findFrameCompressedSize(stored->at, stored->left) != stored->left)
        return PARSE_MALFORMED;
    if (history && history->size > 0 &&
        ZSTD_isError(ZSTD_DCtx_refPrefix(zstd, history->data, history->size)))
        return PARSE_NO_MEMORY;
    size_t size = ZSTD_decompressDCtx(zstd, out, block->size, stored->at, stored->left);
    return size == block->size ? PARSE_OK : PARSE_MALFORMED;
}
