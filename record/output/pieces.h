/* Part of a capture, in memory. The bytes never change, so lists on any threads may share them. */
#ifndef RECORD_OUTPUT_PIECES_H
#define RECORD_OUTPUT_PIECES_H

#include "base/buffer.h"
#include "base/vector.h"

/* Zeroed, it is empty. */
struct pieces {
    VECTOR(struct piece *) list;
    size_t size; /* bytes */
};

/* These are false when memory runs out. */
bool pieces_add_bytes(struct pieces *pieces, const void *bytes, size_t size);
bool pieces_share(struct pieces *pieces, const struct pieces *from);

/* Appends the bytes. */
void pieces_join(const struct pieces *pieces, struct buffer *out);

/* On failure errno says why. */
bool pieces_write(const struct pieces *pieces, int fd);

void pieces_free(struct pieces *pieces);

#endif
