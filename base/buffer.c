#include "base/buffer.h"

#include <stdint.h>
#include <stdio.h>

#include "base/vector.h"

/* There is always one byte to spare, for the NUL of buffer_text(). */
char *buffer_grow(struct buffer *buffer, size_t more)
{
    if (buffer->failed || more > SIZE_MAX / 4 ||
        !vector_grow(&buffer->data, &buffer->capacity, buffer->size + more + 1, 1)) {
        buffer->failed = true;
        return NULL;
    }
    return buffer->data + buffer->size;
}

void buffer_fill(struct buffer *buffer, char c, size_t count)
{
    char *room = buffer_reserve(buffer, count);
    if (room) {
        memset(room, c, count);
        buffer->size += count;
    }
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    char *room = buffer_reserve(buffer, length < 0 ? SIZE_MAX : (size_t)length);
    if (room) {
        vsnprintf(room, (size_t)length + 1, format, arguments);
        buffer->size += (size_t)length;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_text(struct buffer *buffer)
{
    if (!buffer->data)
        return "";
    buffer->data[buffer->size] = '\0';
    return buffer->data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
