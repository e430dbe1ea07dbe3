#include "format/read/input.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_READ_AHEAD = 512, /* small, so that skipping a chunk means not reading it */
    PIPE_READ_SIZE = 64 << 10,
    SEARCH_STEP = 64 << 10,
    /* Damage to the first chunk cannot put the second further in than this. */
    FIRST_CHUNK_LIMIT = CHUNK_HEADER_SIZE + CHUNK_MAX_SUMMARY + CHUNK_MAX_BODY,
};

void input_open_fd(struct input *input, int fd, const char *name)
{
    struct stat status;
    off_t base = lseek(fd, 0, SEEK_CUR);
    *input = (struct input){.name = name, .fd = fd};
    if (base >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > base) {
        input->is_seekable = true;
        input->base = (uint64_t)base;
        input->size = (uint64_t)(status.st_size - base);
    }
}

/* Appends up to `size` bytes to the window. False at the end of the input. */
static bool read_more(struct input *input, size_t size)
{
    struct buffer *window = &input->window;
    char *room = buffer_reserve(window, size);
    if (!room)
        input->failure = ENOMEM;
    while (!input->failure && !input->pipe_has_ended) {
        off_t offset = (off_t)(input->base + input->window_offset + window->size);
        ssize_t got =
            input->is_seekable ? pread(input->fd, room, size, offset) : read(input->fd, room, size);
        if (got >= 0) {
            window->size += (size_t)got;
            input->size += input->is_seekable ? 0 : (size_t)got;
            input->pipe_has_ended = got == 0 && !input->is_seekable;
            return got > 0;
        }
        if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            input->failure = errno;
    }
    return false;
}

/* Makes the window start at `offset`. False if a pipe ends before that. */
static bool move_window(struct input *input, uint64_t offset)
{
    struct buffer *window = &input->window;
    while (!input->is_seekable && offset > input->window_offset + window->size) {
        input->window_offset += window->size;
        window->size = 0;
        if (!read_more(input, PIPE_READ_SIZE))
            return false;
    }
    uint64_t dropped = offset - input->window_offset;
    window->size = dropped < window->size ? window->size - (size_t)dropped : 0;
    if (window->size > 0)
        memmove(window->data, window->data + dropped, window->size);
    input->window_offset = offset;
    return true;
}

/* The bytes at `offset`: at least `size` of them, unless the input ends first. */
static struct cursor view(struct input *input, uint64_t offset, size_t size)
{
    if (input->failure || (input->is_seekable && offset >= input->size))
        return cursor_over(NULL, 0);
    if (input->fd < 0)
        return cursor_over(input->memory + offset, (size_t)(input->size - offset));
    struct buffer *window = &input->window;
    uint64_t inside = offset - input->window_offset;
    if (inside < window->size && size <= window->size - inside)
        return cursor_over(window->data + inside, window->size - (size_t)inside);
    if (!move_window(input, offset))
        return cursor_over(NULL, 0);
    size_t wanted = size + PIPE_READ_SIZE;
    if (input->is_seekable) {
        wanted = (size_t)MIN_OF(size + FILE_READ_AHEAD, input->size - offset);
        size = MIN_OF(size, wanted);
    }
    while (window->size < size && read_more(input, wanted - window->size))
        continue;
    return cursor_over(window->data, window->size);
}

/* The next place after `offset` that has the magic, or else the end. */
static uint64_t find_magic(struct input *input, uint64_t offset)
{
    for (offset++; input->has_marker || offset <= FIRST_CHUNK_LIMIT;) {
        struct cursor bytes = view(input, offset, CHUNK_HEADER_SIZE);
        if (bytes.left < CHUNK_HEADER_SIZE)
            break;
        size_t size = MIN_OF(bytes.left, (size_t)SEARCH_STEP);
        const uint8_t *found = memmem(bytes.at, size, CHUNK_MAGIC, CHUNK_MAGIC_SIZE);
        if (found)
            return offset + (uint64_t)(found - bytes.at);
        offset += size - (CHUNK_MAGIC_SIZE - 1);
    }
    return offset;
}

static bool find_header(struct input *input, struct chunk *chunk)
{
    for (;; chunk->offset = find_magic(input, chunk->offset)) {
        struct cursor bytes = view(input, chunk->offset, CHUNK_HEADER_SIZE);
        if (bytes.left < CHUNK_HEADER_SIZE ||
            (!input->has_marker && chunk->offset > FIRST_CHUNK_LIMIT))
            return false;
        if (!chunk_header_load(bytes.at, &chunk->header))
            continue;
        if (!input->has_marker)
            input->marker = chunk->header.marker;
        input->has_marker = true;
        /* Anywhere else, another marker may be a capture that a traced program was writing. */
        if (chunk->header.marker == input->marker ||
            (chunk->offset == input->position && chunk->header.kind == CHUNK_SEGMENT))
            return true;
    }
}

static uint64_t chunk_size(const struct chunk_header *header)
{
    return (uint64_t)CHUNK_HEADER_SIZE + header->summary_size + header->body_size;
}

static bool view_summary(struct input *input, struct chunk *chunk)
{
    size_t whole = (size_t)chunk_size(&chunk->header);
    size_t wanted = input->is_seekable ? whole - chunk->header.body_size : whole;
    struct cursor bytes = view(input, chunk->offset, wanted);
    if (bytes.left < wanted || chunk->offset + whole > input->size)
        return false;
    chunk->summary = cursor_over(bytes.at + CHUNK_HEADER_SIZE, chunk->header.summary_size);
    return true;
}

enum scan_result input_scan(struct input *input, struct chunk *chunk)
{
    uint64_t start = input->position;
    for (chunk->offset = start; find_header(input, chunk);) {
        if (chunk->header.marker != input->marker)
            return SCAN_FOREIGN;
        if (!view_summary(input, chunk))
            break;
        input->position = chunk->offset + chunk_size(&chunk->header);
        chunk->skipped = chunk->offset - start;
        if (chunk_checksum(chunk->summary.at, chunk->summary.left) ==
            chunk->header.summary_checksum)
            return SCAN_CHUNK;
        chunk->offset = input->position;
    }
    input->position = chunk->offset = MAX_OF(input->size, start);
    chunk->skipped = chunk->offset - start;
    return SCAN_END;
}

bool input_body(struct input *input, const struct chunk *chunk, struct cursor *body)
{
    const struct chunk_header *header = &chunk->header;
    size_t size = header->body_size;
    struct cursor bytes = cursor_over(NULL, 0);
    if (size > 0)
        bytes = view(input, chunk->offset + CHUNK_HEADER_SIZE + header->summary_size, size);
    *body = take_bytes(&bytes, size);
    return !body->failed && chunk_checksum(body->at, size) == header->body_checksum;
}

/* What the window already has is copied, and the rest read without passing through it. */
static bool read_into(struct input *input, uint64_t offset, uint8_t *bytes, size_t size)
{
    uint64_t inside = offset - input->window_offset;
    size_t done =
        inside < input->window.size ? MIN_OF(size, input->window.size - (size_t)inside) : 0;
    if (done > 0)
        memcpy(bytes, input->window.data + inside, done);
    while (done < size && !input->failure) {
        ssize_t got =
            pread(input->fd, bytes + done, size - done, (off_t)(input->base + offset + done));
        if (got == 0)
            return false;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            input->failure = errno;
    }
    return !input->failure;
}

bool input_copy_body(struct input *input, const struct chunk *chunk, uint8_t *bytes)
{
    const struct chunk_header *header = &chunk->header;
    struct cursor body;
    if (input->is_seekable && input->fd >= 0)
        return read_into(input, chunk->offset + CHUNK_HEADER_SIZE + header->summary_size, bytes,
                         header->body_size) &&
               chunk_checksum(bytes, header->body_size) == header->body_checksum;
    if (!input_body(input, chunk, &body))
        return false;
    memcpy(bytes, body.at, body.left);
    return true;
}

bool input_find_end(struct input *input, struct chunk *end)
{
    if (input->size < CHUNK_HEADER_SIZE)
        return false;
    struct cursor last = view(input, input->size - sizeof(uint32_t), sizeof(uint32_t));
    if (last.left < sizeof(uint32_t) || load_u32(last.at) > input->size)
        return false;
    uint64_t position = input->position;
    input->position = input->size - load_u32(last.at);
    struct cursor bytes = view(input, input->position, CHUNK_HEADER_SIZE);
    bool found = bytes.left >= CHUNK_HEADER_SIZE && chunk_header_load(bytes.at, &end->header) &&
                 input_scan(input, end) == SCAN_CHUNK && end->header.kind == CHUNK_END &&
                 input->position == input->size;
    input->position = position;
    return found;
}

bool input_starts_like_capture(struct input *input)
{
    struct cursor bytes = view(input, 0, CHUNK_MAGIC_SIZE);
    return bytes.left > 0 &&
           memcmp(bytes.at, CHUNK_MAGIC, MIN_OF(bytes.left, (size_t)CHUNK_MAGIC_SIZE)) == 0;
}
