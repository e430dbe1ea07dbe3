/*
 * The flight recorder's memory: the latest segments of a capture. Each stands alone, so any run of
 * them is a capture. They are kept short, so that the window is little longer than was asked for.
 */
#ifndef RECORD_OUTPUT_WINDOW_H
#define RECORD_OUTPUT_WINDOW_H

#include "format/writer.h"
#include "record/output/pieces.h"

struct window_segment {
    struct pieces pieces;
    uint64_t number;
    uint64_t start_time, end_time; /* the first starts at its first watermark */
};

/* Set the limits and zero the rest. */
struct window {
    uint64_t duration; /* to keep at least this much, or 0 for all that fits */
    uint64_t most_bytes;

    VECTOR(struct window_segment) segments;
    struct pieces round; /* written since the last round ended */
    /* The segments that have left the window, for the caller to take. */
    struct pieces forgotten;
    uint64_t next_number;
    uint64_t size;
    bool was_squeezed; /* `most_bytes` has left less than `duration` */
};

bool window_write(struct window *window, const void *bytes, size_t size, struct error *error);

/*
 * Call it after every round, and after anything else that may end the writer's segment. What is
 * more than `duration` before `horizon` is forgotten.
 */
bool window_end_round(struct window *window, struct capture_writer *writer, uint64_t watermark,
                      uint64_t horizon, struct error *error);

/* How much time it holds. */
uint64_t window_duration(const struct window *window);

/* Between rounds: adds a capture without its end to `copy`, sharing the window's memory. */
bool window_copy(const struct window *window, struct pieces *copy, struct error *error);

void window_free(struct window *window);

#endif
