/*
 * A growable run of bytes, for text and for binary data. A zeroed buffer is empty.
 * Running out of memory is sticky: later additions do nothing, so check `failed` once at the end.
 */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/macros.h"

struct buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

char *buffer_grow(struct buffer *buffer, size_t more);

/* Room for `more` bytes at the end, or NULL. Add what you used to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (LIKELY(buffer->capacity - buffer->size > more && !buffer->failed))
        return buffer->data + buffer->size;
    return buffer_grow(buffer, more);
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    char *room = buffer_reserve(buffer, size);
    if (room && size > 0) {
        memcpy(room, bytes, size);
        buffer->size += size;
    }
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    buffer_add(buffer, &c, 1);
}

static inline void buffer_add_string(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_fill(struct buffer *buffer, char c, size_t count);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* The contents so far with a NUL after them, valid until the next change. Never NULL. */
const char *buffer_text(struct buffer *buffer);

void buffer_free(struct buffer *buffer);

#endif
