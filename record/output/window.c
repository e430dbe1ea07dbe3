#include "record/output/window.h"

#include <string.h>

enum {
    SEGMENTS_PER_WINDOW = 8
};

bool window_write(struct window *window, const void *bytes, size_t size, struct error *error)
{
    return pieces_add_bytes(&window->round, bytes, size) || error_no_memory(error);
}

static struct window_segment *last_segment(const struct window *window)
{
    return window->segments.items && window->segments.count
               ? &window->segments.items[window->segments.count - 1]
               : NULL;
}

static bool file_round(struct window *window, uint64_t watermark)
{
    struct window_segment *last = last_segment(window);
    if (!last || last->number != window->next_number) {
        struct window_segment segment = {.number = window->next_number,
                                         .start_time = last ? last->end_time : watermark};
        if (!VECTOR_PUSH(&window->segments, segment))
            return false;
        last = &window->segments.items[window->segments.count - 1];
    }
    last->end_time = watermark;
    window->size += window->round.size;
    bool ok = pieces_share(&last->pieces, &window->round);
    pieces_free(&window->round);
    return ok;
}

static bool forget_old(struct window *window, uint64_t horizon)
{
    while (window->segments.count > 1) {
        struct window_segment *oldest = &window->segments.items[0];
        bool is_old = window->duration > 0 && horizon > window->duration &&
                      oldest->end_time <= horizon - window->duration;
        if (!is_old && window->size <= window->most_bytes)
            break;
        if (!pieces_share(&window->forgotten, &oldest->pieces))
            return false;
        window->was_squeezed |= !is_old && window->duration > 0;
        window->size -= oldest->pieces.size;
        pieces_free(&oldest->pieces);
        memmove(oldest, oldest + 1, --window->segments.count * sizeof *oldest);
    }
    return true;
}

bool window_end_round(struct window *window, struct capture_writer *writer, uint64_t watermark,
                      uint64_t horizon, struct error *error)
{
    if (!file_round(window, watermark))
        return error_no_memory(error);
    const struct window_segment *last = last_segment(window);
    if (last->pieces.size >= window->most_bytes / SEGMENTS_PER_WINDOW ||
        (window->duration > 0 &&
         watermark - last->start_time >= window->duration / SEGMENTS_PER_WINDOW))
        capture_writer_end_segment(writer);
    window->next_number = capture_writer_segment(writer);
    return forget_old(window, horizon) || error_no_memory(error);
}

uint64_t window_duration(const struct window *window)
{
    const struct window_segment *last = last_segment(window);
    return last ? last->end_time - window->segments.items[0].start_time : 0;
}

bool window_copy(const struct window *window, struct pieces *copy, struct error *error)
{
    VECTOR_EACH(segment, &window->segments)
        if (!pieces_share(copy, &segment->pieces))
            return error_no_memory(error);
    return true;
}

void window_free(struct window *window)
{
    VECTOR_EACH(segment, &window->segments)
        pieces_free(&segment->pieces);
    VECTOR_FREE(&window->segments);
    pieces_free(&window->forgotten);
    pieces_free(&window->round);
}
