/*
 * Builds the body of an event chunk: a directory that describes the columns, and the blocks that
 * hold their byte streams. A long byte stream gets a block to itself, so that it can be
 * decompressed alone and has its own entropy tables; short ones share. Nearly every question reads
 * the order or the threads, so those share no block with the fields, which are far more. A packer
 * keeps its memory from chunk to chunk.
 */
#ifndef FORMAT_WRITE_PACKER_H
#define FORMAT_WRITE_PACKER_H

#include "format/wire/block.h"
#include "format/wire/coding.h"

/* How a byte stream is compressed. It is also the number of the block that short ones share. */
enum byte_stream_kind {
    BYTES_PATTERNS,
    BYTES_NOISE,
    BYTES_BITS,
    BYTES_CONTEXT, /* patterns that are no field's: the order and the threads */
    BYTE_STREAM_KINDS,
};

struct packer {
    ZSTD_CCtx *zstd;
    struct buffer directory; /* its `failed` stands for the whole packer's */
    struct buffer shared[BYTE_STREAM_KINDS];
    struct buffer own_blocks;
    uint32_t own_block_count;
    bool is_in_context;    /* so patterns are BYTES_CONTEXT */
    struct buffer symbols; /* scratch for one column; always empty */
};

bool packer_init(struct packer *packer);

/* Whether searching for repeats paid off in a column's earlier chunks. Zeroed, it is not known. */
struct packer_habit {
    uint8_t chunks_left; /* until the next trial */
    bool is_plain;       /* it is not worth a search for repeats */
};

/* Stores a byte stream, and puts its block's number in the directory. `habit` may be NULL. */
void packer_add_bytes(struct packer *packer, enum byte_stream_kind kind, const uint8_t *stream,
                      size_t size, struct packer_habit *habit);

/* Puts the differences between successive values in the directory, as zigzag varints. */
void packer_put_differences(struct packer *packer, const uint64_t *values, size_t count);

/* Appends the body, and leaves the packer ready for the next. Failure shows in `body`. */
void packer_finish(struct packer *packer, struct buffer *body);

/* malloc() that notes failure in the packer. */
void *packer_scratch(struct packer *packer, size_t count, size_t item_size);

void packer_free(struct packer *packer);

#endif
