/*
 * Builds the body of an event chunk: a directory that describes the columns, and the blocks that
 * hold their bytes. A long stream gets a block to itself, so that it can be decompressed alone and
 * has its own entropy tables; short ones share. A packer keeps its memory from chunk to chunk.
 */
#ifndef FORMAT_WRITE_PACKER_H
#define FORMAT_WRITE_PACKER_H

#include "format/wire/block.h"
#include "format/wire/coding.h"

/* Also the numbers of the shared blocks, which come after the directory. */
enum stream_kind {
    STREAM_PATTERNS,
    STREAM_NOISE,
    STREAM_BITS,
    STREAM_KINDS,
};

struct packer {
    ZSTD_CCtx *zstd;
    struct buffer directory; /* its `failed` stands for the whole packer's */
    struct buffer shared[STREAM_KINDS];
    struct buffer own_blocks;
    uint32_t own_block_count;
    struct buffer symbols; /* scratch for one column; always empty */
};

bool packer_init(struct packer *packer);

/* What a column has learned from its earlier chunks. Zeroed, it knows nothing. */
struct packer_habit {
    uint8_t chunks_left; /* until it learns anew */
    bool is_plain;       /* it is not worth a search for repeats */
};

/* Stores the stream, and puts its block's number in the directory. `habit` may be NULL. */
void packer_add_stream(struct packer *packer, enum stream_kind kind, const uint8_t *stream,
                       size_t size, struct packer_habit *habit);

/* Puts each value less the one before in the directory, as zigzags. */
void packer_put_differences(struct packer *packer, const uint64_t *values, size_t count);

/* Appends the body, and leaves the packer ready for the next. Failure shows in `body`. */
void packer_finish(struct packer *packer, struct buffer *body);

/* malloc() that notes failure in the packer. */
void *packer_scratch(struct packer *packer, size_t count, size_t item_size);

void packer_free(struct packer *packer);

#endif
