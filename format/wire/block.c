#include "format/wire/block.h"

enum {
    TOO_SHORT_TO_GAIN = 24,
    SLOW_LEVEL_LIMIT = 512 << 10,
};

/* Zero leaves a parameter to the level. */
static const struct {
    int level, hash_log, min_match;
} methods[] = {
    [BLOCK_NOISE] = {.level = 1, .hash_log = 6, .min_match = 7},
    [BLOCK_PATTERNS] = {.level = 1, .min_match = 7},
    [BLOCK_TEXT] = {.level = 3},
    [BLOCK_ONCE] = {.level = 12},
};

static size_t compress(ZSTD_CCtx *zstd, enum block_method method, const struct buffer *bytes,
                       const struct buffer *history, void *out)
{
    if (method == BLOCK_ONCE && bytes->size > SLOW_LEVEL_LIMIT)
        method = BLOCK_TEXT;
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, methods[method].level);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, methods[method].hash_log);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, methods[method].min_match);
    if (history && history->size > 0)
        ZSTD_CCtx_refPrefix(zstd, history->data, history->size);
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
