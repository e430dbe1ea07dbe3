/* Reads little-endian bytes that may lie. Running off the end is sticky, and gives zeros. */
#ifndef IMPORT_PERF_CURSOR_H
#define IMPORT_PERF_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct perf_cursor {
    const char *at;
    size_t left;
    bool failed;
};

static inline struct perf_cursor perf_take(struct perf_cursor *cursor, uint64_t size)
{
    if (size > cursor->left || cursor->failed) {
        *cursor = (struct perf_cursor){"", 0, true};
        return *cursor;
    }
    struct perf_cursor part = {cursor->at, size, false};
    cursor->at += size;
    cursor->left -= size;
    return part;
}

static inline struct perf_cursor perf_take_array(struct perf_cursor *cursor, uint64_t count,
                                                 size_t item_size)
{
    return perf_take(cursor, count > cursor->left ? UINT64_MAX : count * item_size);
}

/* `size` is at most 8. */
static inline uint64_t perf_number(struct perf_cursor *cursor, size_t size)
{
    struct perf_cursor part = perf_take(cursor, size);
    uint64_t value = 0;
    while (part.left > 0)
        value = value << 8 | (uint8_t)part.at[--part.left];
    return value;
}

static inline uint32_t perf_u32(struct perf_cursor *cursor)
{
    return (uint32_t)perf_number(cursor, 4);
}

static inline uint64_t perf_u64(struct perf_cursor *cursor)
{
    return perf_number(cursor, 8);
}

/* Text with its NUL. */
static inline const char *perf_text(struct perf_cursor *cursor)
{
    return perf_take(cursor, strnlen(cursor->at, cursor->left) + 1).at;
}

#endif
