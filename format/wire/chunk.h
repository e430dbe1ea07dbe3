/* The framing that writer and reader share. docs/format.md is the specification. */
#ifndef FORMAT_WIRE_CHUNK_H
#define FORMAT_WIRE_CHUNK_H

#include "format/wire/bytes.h"

#define CHUNK_MAGIC "\211DTR"

enum {
    CHUNK_MAGIC_SIZE = 4,
    CHUNK_HEADER_SIZE = 44,
    CHUNK_MAX_SUMMARY = 4 << 20,
    CHUNK_MAX_BODY = 48 << 20,
    /* The most that one segment's definitions, the info, or all probes may weigh. */
    RECORDS_MAX_WEIGHT = 40 << 20,
    /* A round's definitions are compressed against this much of the segment's earlier ones. */
    DEFINITION_HISTORY = 128 << 10,
};

enum chunk_kind {
    CHUNK_SEGMENT = 1,
    CHUNK_PROBES,
    CHUNK_ROUND,
    CHUNK_EVENTS,
    CHUNK_END,
};

struct chunk_header {
    uint64_t marker;
    uint16_t kind;
    uint16_t required; /* features that a reader must know; this release has none */
    uint32_t segment, sequence;
    uint32_t summary_size, body_size;
    uint32_t summary_checksum, body_checksum;
};

/* What came of parsing bytes whose checksum was right. */
enum parse_result {
    PARSE_OK,
    PARSE_MALFORMED,
    PARSE_TOO_NEW,
    PARSE_NO_MEMORY,
};

uint32_t chunk_checksum(const void *bytes, size_t size);

void chunk_header_store(const struct chunk_header *header, uint8_t bytes[CHUNK_HEADER_SIZE]);

/* False unless the magic and the checksum are right and the sizes within their limits. */
bool chunk_header_load(const uint8_t bytes[CHUNK_HEADER_SIZE], struct chunk_header *header);

/* Appends a whole chunk, filling in the header's sizes and checksums. */
void chunk_put(struct buffer *out, struct chunk_header header, const struct buffer *summary,
               const struct buffer *body);

static inline uint64_t event_weight(uint32_t field_count)
{
    return 16 + 8 * (uint64_t)field_count;
}

/* A group of columns costs a reader about as much as two more events. */
static inline uint64_t group_weight(uint32_t field_count, uint64_t event_count)
{
    return event_weight(field_count) * (event_count + 2);
}

/* The most that a body may weigh. It keeps a reader's work in proportion to the file's size. */
static inline uint64_t body_allowance(size_t body_size)
{
    return 1024 * ((uint64_t)body_size + 16);
}

/* Adds the zeros, if any, that allow the body this weight. */
void body_pad(struct buffer *body, uint64_t weight);

/* Keeps the last DEFINITION_HISTORY bytes of all that were added. */
void history_add(struct buffer *history, const void *bytes, size_t size);

#endif
