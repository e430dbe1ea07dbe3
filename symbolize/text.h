/* Takes apart the lines of kallsyms, JIT maps and /proc/PID/maps. Nothing need end in a NUL. */
#ifndef SYMBOLIZE_TEXT_H
#define SYMBOLIZE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text_cursor {
    const char *at, *end;
};

static inline size_t span_size(struct text_cursor span)
{
    return (size_t)(span.end - span.at);
}

/* Takes a line without its ending. False if no whole line is left. */
bool span_take_line(struct text_cursor *text, struct text_cursor *line);

/* These skip the blanks after what they take. A number may start with "0x". */
bool span_take_word(struct text_cursor *line, struct text_cursor *word);
bool span_take_hex(struct text_cursor *line, uint64_t *number);

#endif
