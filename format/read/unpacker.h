/* Reads the columns of an event chunk's body in order, expanding blocks only when they are used. */
#ifndef FORMAT_READ_UNPACKER_H
#define FORMAT_READ_UNPACKER_H

#include "base/vector.h"
#include "format/read/binned.h"
#include "format/read/scratch.h"
#include "format/wire/block.h"

struct stream_block {
    struct block block;
    const uint8_t *bytes; /* NULL until it is expanded */
    size_t used;
};

/* A zeroed one is ready. */
struct unpacker {
    ZSTD_DCtx *zstd;
    struct cursor directory, whole_directory;
    VECTOR(struct stream_block) blocks; /* the directory's comes first */
    struct scratch scratch;             /* lasts for one body */
    bool out_of_memory; /* why the last call failed; otherwise the chunk is malformed */
};

/* The body must have 8 readable bytes after it. Its blocks may add up to `size_limit`. */
bool unpacker_begin(struct unpacker *unpacker, const uint8_t *body, size_t size,
                    uint64_t size_limit);

/* The next column, of at least one value. With `values` NULL it is skipped and has no bounds. */
bool unpacker_column(struct unpacker *unpacker, uint64_t *values, size_t count,
                     struct bounds *bounds);

/* A column that is read a piece at a time. It lasts as long as the body. */
struct column_stream {
    struct binned *binned;  /* NULL if the column had to be decoded whole */
    const uint64_t *values; /* and then the next of its values */
    size_t left;
};

/* Opens the next column. */
bool unpacker_stream(struct unpacker *unpacker, size_t count, struct column_stream *stream);

/* The next values, which may be put in `room`. NULL if there are too few, or they are malformed. */
const uint64_t *column_stream_take(struct column_stream *stream, size_t count, uint64_t *room);

/* Memory that lasts as long as the body, or NULL. */
void *unpacker_room(struct unpacker *unpacker, size_t size);

/* Goes back to the first column. */
void unpacker_rewind(struct unpacker *unpacker);

/* Whether the next column is stored as a constant, so that it can be read with a count of 1. */
bool unpacker_is_at_constant(const struct unpacker *unpacker);

enum {
    UNPACKER_MOST_CONDENSED = 32 /* more take longer to count one by one than to decode */
};

/* Whether the next column has few values, which can be counted without decoding it. */
bool unpacker_can_condense(const struct unpacker *unpacker);

/* Reads such a column as binned_condense() does. */
size_t unpacker_condense(struct unpacker *unpacker, size_t count, uint64_t *values,
                         uint32_t *repeats);

void unpacker_free(struct unpacker *unpacker);

#endif
