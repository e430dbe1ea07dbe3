/* Little-endian integers and varints, into a buffer and out of untrusted bytes. */
#ifndef FORMAT_WIRE_BYTES_H
#define FORMAT_WIRE_BYTES_H

#include <endian.h>
#include <stdint.h>

#include "base/buffer.h"

enum {
    VARINT_MAX_SIZE = 10
};

static inline uint32_t load_u32(const void *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return le32toh(value);
}

static inline uint64_t load_u64(const void *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

static inline void store_u32(void *at, uint32_t value)
{
    value = htole32(value);
    memcpy(at, &value, sizeof value);
}

static inline void store_u64(void *at, uint64_t value)
{
    value = htole64(value);
    memcpy(at, &value, sizeof value);
}

/* Two's complement to 0, -1, 1, -2 ... and back. */
static inline uint64_t zigzag(uint64_t value)
{
    return (value << 1) ^ (0 - (value >> 63));
}

static inline uint64_t unzigzag(uint64_t value)
{
    return (value >> 1) ^ (0 - (value & 1));
}

static inline unsigned bit_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static inline size_t store_varint(void *at, uint64_t value)
{
    uint8_t *bytes = at;
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

static inline void put_varint(struct buffer *out, uint64_t value)
{
    char *room = buffer_reserve(out, VARINT_MAX_SIZE);
    if (room)
        out->size += store_varint(room, value);
}

static inline void put_sized(struct buffer *out, const void *bytes, size_t size)
{
    put_varint(out, size);
    buffer_add(out, bytes, size);
}

/* Reading past the end gives zeros and is sticky, so check `failed` before acting on values. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){bytes ? bytes : (const void *)"", size, false};
}

static inline bool cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
    return false;
}

static inline uint64_t take_varint(struct cursor *cursor)
{
    if (LIKELY(cursor->left > 0 && *cursor->at < 0x80)) {
        cursor->left--;
        return *cursor->at++;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left > 0; shift += 7) {
        uint8_t byte = *cursor->at++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t take_at_most(struct cursor *cursor, uint64_t limit)
{
    uint64_t value = take_varint(cursor);
    if (value <= limit)
        return value;
    cursor_fail(cursor);
    return 0;
}

static inline struct cursor take_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left)
        cursor_fail(cursor);
    if (cursor->failed)
        return (struct cursor){cursor->at, 0, true};
    struct cursor part = {cursor->at, (size_t)size, false};
    cursor->at += size;
    cursor->left -= (size_t)size;
    return part;
}

static inline struct cursor take_sized(struct cursor *cursor)
{
    return take_bytes(cursor, take_varint(cursor));
}

#endif
