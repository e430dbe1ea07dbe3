/* Takes a capture apart and puts it together again, with checksums that fit whatever was done. */
#ifndef TESTS_SUPPORT_CHUNKS_H
#define TESTS_SUPPORT_CHUNKS_H

#include "base/vector.h"
#include "format/wire/chunk.h"

struct loose_chunk {
    struct chunk_header header;
    struct buffer summary, body;
};

struct loose_chunks {
    VECTOR(struct loose_chunk) chunks;
};

/* Trusts sizes as far as they fit, and no checksum. Returns how many bytes it took. */
size_t chunks_split(struct loose_chunks *loose, const void *bytes, size_t size);

/* The first of this kind. It must exist. */
struct loose_chunk *chunks_find(const struct loose_chunks *loose, enum chunk_kind kind);

/* Appends them, and frees them. */
void chunks_join(struct loose_chunks *loose, struct buffer *out);

#endif
