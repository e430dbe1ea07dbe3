/* Holds a segment's definitions, for the reader and for every round that has not been released. */
#ifndef FORMAT_READ_STORE_H
#define FORMAT_READ_STORE_H

#include "format/segment.h"
#include "format/wire/block.h"

/* NULL when memory runs out. */
struct segment_store *store_open(uint64_t serial);

struct capture_reader;

/* Adds the definitions in the body of a round chunk, and with a `reader` the names of late.h. */
enum parse_result store_load(struct segment_store *store, struct cursor body, ZSTD_DCtx *zstd,
                             struct capture_reader *reader);

/* The definitions so far, which later loads do not disturb. Release `store` when done. */
struct capture_segment store_snapshot(struct segment_store *store);

/* Takes NULL. */
void store_release(struct segment_store *store);

/* Expands the block of records that starts `body` into `*records`, which the caller frees. */
enum parse_result records_expand(struct cursor body, ZSTD_DCtx *zstd, const struct buffer *history,
                                 struct buffer *records);

#endif
