#include "record/output/pieces.h"

#include <stdatomic.h>

#include "base/file.h"

struct piece {
    atomic_uint holders;
    size_t size;
    char bytes[];
};

bool pieces_add_bytes(struct pieces *pieces, const void *bytes, size_t size)
{
    struct piece *piece = malloc(sizeof *piece + size);
    if (!piece || !VECTOR_PUSH(&pieces->list, piece)) {
        free(piece);
        return false;
    }
    atomic_init(&piece->holders, 1);
    piece->size = size;
    memcpy(piece->bytes, bytes, size);
    pieces->size += size;
    return true;
}

bool pieces_share(struct pieces *pieces, const struct pieces *from)
{
    VECTOR_EACH(piece, &from->list) {
        if (!VECTOR_PUSH(&pieces->list, *piece))
            return false;
        atomic_fetch_add(&(*piece)->holders, 1);
        pieces->size += (*piece)->size;
    }
    return true;
}

void pieces_join(const struct pieces *pieces, struct buffer *out)
{
    VECTOR_EACH(piece, &pieces->list)
        buffer_add(out, (*piece)->bytes, (*piece)->size);
}

bool pieces_write(const struct pieces *pieces, int fd)
{
    VECTOR_EACH(piece, &pieces->list)
        if (!file_write_all(fd, (*piece)->bytes, (*piece)->size))
            return false;
    return true;
}

void pieces_free(struct pieces *pieces)
{
    VECTOR_EACH(piece, &pieces->list)
        if (atomic_fetch_sub(&(*piece)->holders, 1) == 1)
            free(*piece);
    VECTOR_FREE(&pieces->list);
    pieces->size = 0;
}
