/* Reads the columns of an event chunk's body in order, expanding blocks only when they are used. */
#ifndef FORMAT_READ_UNPACKER_H
#define FORMAT_READ_UNPACKER_H

#include "base/vector.h"
#include "format/wire/block.h"

struct stream_block {
    struct block block;
    const uint8_t *bytes; /* NULL until it is expanded */
    size_t room;          /* where in `expanded` it goes */
    size_t used;
};

struct unpacker {
    ZSTD_DCtx *zstd;
    struct cursor directory;
    VECTOR(struct stream_block) blocks; /* the directory's comes first */
    VECTOR(uint8_t) expanded;
    bool out_of_memory; /* why the last call failed; otherwise the chunk is malformed */
};

struct bounds {
    uint64_t low, high;
};

/* The body must have 8 readable bytes after it. Its blocks may add up to `size_limit`. */
bool unpacker_begin(struct unpacker *unpacker, const uint8_t *body, size_t size,
                    uint64_t size_limit);

/* The next column, of at least one value. With `values` NULL it is skipped and has no bounds. */
bool unpacker_column(struct unpacker *unpacker, uint64_t *values, size_t count,
                     struct bounds *bounds);

/* Whether the next column is stored as a constant, so that it can be read with a count of 1. */
bool unpacker_is_at_constant(const struct unpacker *unpacker);

void unpacker_free(struct unpacker *unpacker);

#endif
