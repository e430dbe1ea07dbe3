/* A block is a run of bytes, stored as they are or as one zstd frame, whichever is smaller. */
#ifndef FORMAT_WIRE_BLOCK_H
#define FORMAT_WIRE_BLOCK_H

#include <zstd.h>

#include "format/wire/chunk.h"

enum block_method {
    BLOCK_RAW,
    BLOCK_NOISE,    /* skewed bytes with no repeats worth looking for */
    BLOCK_PATTERNS, /* bytes that may repeat, in bulk */
    BLOCK_TEXT,     /* definitions */
    BLOCK_ONCE,     /* compressed once and written many times */
};

/* `history` may be NULL. Failure shows in `out`. */
void block_put(struct buffer *out, ZSTD_CCtx *zstd, enum block_method method,
               const struct buffer *bytes, const struct buffer *history);

struct block {
    size_t size;
    struct cursor stored; /* compressed if it is shorter than `size` */
};

struct block block_take(struct cursor *cursor, uint64_t size_limit);

static inline bool block_is_compressed(const struct block *block)
{
    return block->stored.left < block->size;
}

/* Fills `out` with the block's `size` bytes. Without `history` it needs no memory. */
enum parse_result block_expand(const struct block *block, ZSTD_DCtx *zstd,
                               const struct buffer *history, void *out);

#endif
