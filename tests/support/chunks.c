#include "tests/support/chunks.h"

enum {
    CHECKED_SIZE = CHUNK_HEADER_SIZE - 4
};

size_t chunks_split(struct loose_chunks *loose, const void *bytes, size_t size)
{
    struct cursor rest = cursor_over(bytes, size);
    *loose = (struct loose_chunks){0};
    while (rest.left >= CHUNK_HEADER_SIZE) {
        uint8_t header[CHUNK_HEADER_SIZE];
        struct loose_chunk chunk = {0};
        memcpy(header, rest.at, sizeof header);
        store_u32(header + CHECKED_SIZE, chunk_checksum(header, CHECKED_SIZE));
        if (!chunk_header_load(header, &chunk.header) ||
            sizeof header + chunk.header.summary_size + chunk.header.body_size > rest.left)
            break;
        take_bytes(&rest, sizeof header);
        size_t summary_size = chunk.header.summary_size, body_size = chunk.header.body_size;
        buffer_add(&chunk.summary, take_bytes(&rest, summary_size).at, summary_size);
        buffer_add(&chunk.body, take_bytes(&rest, body_size).at, body_size);
        if (!VECTOR_PUSH(&loose->chunks, chunk))
            abort();
    }
    return size - rest.left;
}

struct loose_chunk *chunks_find(const struct loose_chunks *loose, enum chunk_kind kind)
{
    VECTOR_EACH(chunk, &loose->chunks)
        if (chunk->header.kind == kind)
            return chunk;
    abort();
}

void chunks_join(struct loose_chunks *loose, struct buffer *out)
{
    VECTOR_EACH(chunk, &loose->chunks) {
        chunk_put(out, chunk->header, &chunk->summary, &chunk->body);
        buffer_free(&chunk->summary);
        buffer_free(&chunk->body);
    }
    VECTOR_FREE(&loose->chunks);
}
