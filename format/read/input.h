/* Finds the chunks in a file, a pipe or memory, stepping over whatever is not one. */
#ifndef FORMAT_READ_INPUT_H
#define FORMAT_READ_INPUT_H

#include "format/wire/chunk.h"

struct input {
    const char *name;
    int fd; /* -1 for memory */
    const uint8_t *memory;
    bool is_seekable;
    uint64_t base;     /* where in the file the capture starts */
    uint64_t size;     /* of a pipe: as much as was read */
    uint64_t position; /* of the next scan; in a pipe it may go back only to the last chunk */

    bool has_marker; /* else the first chunk sets it */
    uint64_t marker;

    int failure; /* an errno. It is sticky, and looks like the end of the input. */
    bool pipe_has_ended;
    struct buffer window;
    uint64_t window_offset;
};

struct chunk {
    struct chunk_header header;
    uint64_t offset;
    uint64_t skipped;      /* bytes just before it that belong to no chunk */
    struct cursor summary; /* lasts until the next call on the input */
};

enum scan_result {
    SCAN_CHUNK,   /* all its bytes are there, and its header and summary are right */
    SCAN_END,     /* only `offset` and `skipped` are set */
    SCAN_FOREIGN, /* another recording starts here */
};

/* Sets up everything but the marker. */
void input_open_fd(struct input *input, int fd, const char *name);

enum scan_result input_scan(struct input *input, struct chunk *chunk);

/* False if the checksum is wrong. The bytes last until the next call on the input. */
bool input_body(struct input *input, const struct chunk *chunk, struct cursor *body);

/* The same, into room of the body's size. */
bool input_copy_body(struct input *input, const struct chunk *chunk, uint8_t *bytes);

/* Of a seekable input: the end chunk, if the last bytes are one. */
bool input_find_end(struct input *input, struct chunk *end);

/* Whether a chunk's magic is at the start, whole or cut short. In a pipe, call it first. */
bool input_starts_like_capture(struct input *input);

#endif
