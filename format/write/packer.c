#include "format/write/packer.h"

#include <stdlib.h>

enum {
    CHUNKS_PER_TRIAL = 32
};

static const struct {
    enum block_method method;
    size_t own_block_from;
} streams[BYTE_STREAM_KINDS] = {
    [BYTES_PATTERNS] = {BLOCK_PATTERNS, 4096},
    [BYTES_NOISE] = {BLOCK_NOISE, 1024},
    [BYTES_BITS] = {BLOCK_RAW, SIZE_MAX},
    [BYTES_CONTEXT] = {BLOCK_PATTERNS, 4096},
};

bool packer_init(struct packer *packer)
{
    *packer = (struct packer){.zstd = ZSTD_createCCtx()};
    return packer->zstd != NULL;
}

/*
 * The search for repeats is most of the time that compressing takes, and of decompressing too.
 * Where threads interleave at random it finds little, so a trial now and then says whether it pays.
 */
static void put_by_habit(struct packer *packer, const struct buffer *bytes,
                         struct packer_habit *habit)
{
    struct buffer *out = &packer->own_blocks;
    size_t start = out->size;
    if (habit->chunks_left == 0) {
        block_put(out, packer->zstd, BLOCK_PATTERNS, bytes, NULL);
        size_t searched = out->size - start;
        /*
         * Entropy coding alone takes at least a bit for each symbol. So if the block is smaller
         * than that, the search found repeats, and there is no need to try without it.
         */
        *habit = (struct packer_habit){CHUNKS_PER_TRIAL, searched > bytes->size / 8};
        if (!habit->is_plain)
            return;
        block_put(out, packer->zstd, BLOCK_NOISE, bytes, NULL);
        habit->is_plain = out->size - start - searched < searched + searched / 3;
        out->size = MIN_OF(out->size, start + searched);
        return;
    }
    block_put(out, packer->zstd, habit->is_plain ? BLOCK_NOISE : BLOCK_PATTERNS, bytes, NULL);
    habit->chunks_left--;
}

void packer_add_bytes(struct packer *packer, enum byte_stream_kind kind, const uint8_t *stream,
                      size_t size, struct packer_habit *habit)
{
    uint32_t next_block = BYTE_STREAM_KINDS + packer->own_block_count;
    if (kind == BYTES_PATTERNS && packer->is_in_context)
        kind = BYTES_CONTEXT;
    if (size < streams[kind].own_block_from || next_block == CODING_MAX_BLOCKS) {
        put_varint(&packer->directory, kind);
        buffer_add(&packer->shared[kind], stream, size);
        return;
    }
    const struct buffer bytes = {.data = (char *)stream, .size = size};
    put_varint(&packer->directory, next_block);
    if (habit)
        put_by_habit(packer, &bytes, habit);
    else
        block_put(&packer->own_blocks, packer->zstd, streams[kind].method, &bytes, NULL);
    packer->own_block_count++;
}

void packer_put_differences(struct packer *packer, const uint64_t *values, size_t count)
{
    char *start = buffer_reserve(&packer->directory, count * VARINT_MAX_SIZE), *at = start;
    if (!start)
        return;
    uint64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i];
        at += store_varint(at, zigzag(value - previous));
        previous = value;
    }
    packer->directory.size += (size_t)(at - start);
}

void packer_finish(struct packer *packer, struct buffer *body)
{
    block_put(body, packer->zstd, BLOCK_PATTERNS, &packer->directory, NULL);
    put_varint(body, BYTE_STREAM_KINDS + packer->own_block_count);
    for (int kind = 0; kind < BYTE_STREAM_KINDS; kind++) {
        block_put(body, packer->zstd, streams[kind].method, &packer->shared[kind], NULL);
        packer->shared[kind].size = 0;
    }
    buffer_add(body, packer->own_blocks.data, packer->own_blocks.size);
    body->failed |= packer->own_blocks.failed;
    packer->directory.size = packer->own_blocks.size = 0;
    packer->own_block_count = 0;
}

void *packer_scratch(struct packer *packer, size_t count, size_t item_size)
{
    void *memory = malloc(count * item_size + 1);
    packer->directory.failed |= !memory;
    return memory;
}

void packer_free(struct packer *packer)
{
    ZSTD_freeCCtx(packer->zstd);
    buffer_free(&packer->directory);
    for (int kind = 0; kind < BYTE_STREAM_KINDS; kind++)
        buffer_free(&packer->shared[kind]);
    buffer_free(&packer->own_blocks);
    buffer_free(&packer->symbols);
}
