#include "format/wire/chunk.h"

#include "base/hash.h"

enum {
    AT_MARKER = 4,
    AT_KIND = 12,
    AT_SEGMENT = 16,
    AT_SEQUENCE = 20,
    AT_SUMMARY_SIZE = 24,
    AT_BODY_SIZE = 28,
    AT_SUMMARY_CHECKSUM = 32,
    AT_BODY_CHECKSUM = 36,
    AT_HEADER_CHECKSUM = 40,
};

uint32_t chunk_checksum(const void *bytes, size_t size)
{
    return (uint32_t)hash_bytes(bytes, size, 0);
}

void chunk_header_store(const struct chunk_header *header, uint8_t bytes[CHUNK_HEADER_SIZE])
{
    store_u32(bytes, load_u32(CHUNK_MAGIC));
    store_u64(bytes + AT_MARKER, header->marker);
    store_u32(bytes + AT_KIND, header->kind | (uint32_t)header->required << 16);
    store_u32(bytes + AT_SEGMENT, header->segment);
    store_u32(bytes + AT_SEQUENCE, header->sequence);
    store_u32(bytes + AT_SUMMARY_SIZE, header->summary_size);
    store_u32(bytes + AT_BODY_SIZE, header->body_size);
    store_u32(bytes + AT_SUMMARY_CHECKSUM, header->summary_checksum);
    store_u32(bytes + AT_BODY_CHECKSUM, header->body_checksum);
    store_u32(bytes + AT_HEADER_CHECKSUM, chunk_checksum(bytes, AT_HEADER_CHECKSUM));
}

bool chunk_header_load(const uint8_t bytes[CHUNK_HEADER_SIZE], struct chunk_header *header)
{
    if (memcmp(bytes, CHUNK_MAGIC, CHUNK_MAGIC_SIZE) != 0 ||
        load_u32(bytes + AT_HEADER_CHECKSUM) != chunk_checksum(bytes, AT_HEADER_CHECKSUM))
        return false;
    *header = (struct chunk_header){
        .marker = load_u64(bytes + AT_MARKER),
        .kind = (uint16_t)load_u32(bytes + AT_KIND),
        .required = (uint16_t)(load_u32(bytes + AT_KIND) >> 16),
        .segment = load_u32(bytes + AT_SEGMENT),
        .sequence = load_u32(bytes + AT_SEQUENCE),
        .summary_size = load_u32(bytes + AT_SUMMARY_SIZE),
        .body_size = load_u32(bytes + AT_BODY_SIZE),
        .summary_checksum = load_u32(bytes + AT_SUMMARY_CHECKSUM),
        .body_checksum = load_u32(bytes + AT_BODY_CHECKSUM),
    };
    return header->summary_size <= CHUNK_MAX_SUMMARY && header->body_size <= CHUNK_MAX_BODY;
}

void chunk_put(struct buffer *out, struct chunk_header header, const struct buffer *summary,
               const struct buffer *body)
{
    header.summary_size = (uint32_t)summary->size;
    header.body_size = (uint32_t)body->size;
    header.summary_checksum = chunk_checksum(summary->data, summary->size);
    header.body_checksum = chunk_checksum(body->data, body->size);
    uint8_t bytes[CHUNK_HEADER_SIZE];
    chunk_header_store(&header, bytes);
    buffer_add(out, bytes, sizeof bytes);
    buffer_add(out, summary->data, summary->size);
    buffer_add(out, body->data, body->size);
    out->failed |= summary->failed || body->failed;
}

void body_pad(struct buffer *body, uint64_t weight)
{
    uint64_t allowed = body_allowance(body->size);
    if (weight > allowed)
        buffer_fill(body, 0, (size_t)((weight - allowed + 1023) / 1024));
}

void history_add(struct buffer *history, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    size_t added = MIN_OF(size, (size_t)DEFINITION_HISTORY);
    size_t kept = MIN_OF(history->size, DEFINITION_HISTORY - added);
    if (kept < history->size)
        memmove(history->data, history->data + history->size - kept, kept);
    history->size = kept;
    buffer_add(history, (const char *)bytes + size - added, added);
}
