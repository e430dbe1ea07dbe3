#include "dlang/diagnostic.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"

/* How much of a long line is shown on each side of the place. */
enum {
    CONTEXT_BYTES = 72
};

struct position {
    const char *file;
    int file_size;
    unsigned long line;
};

/* The preprocessor's `# 12 "file"` says where the next line came from. */
static bool read_line_marker(const struct d_text *text, const char *line, struct position *position)
{
    if (strncmp(line, "# ", 2) != 0 || !isdigit((unsigned char)line[2]))
        return false;
    char *end;
    unsigned long number = strtoul(line + 2, &end, 10);
    if (strncmp(end, " \"", 2) != 0)
        return false;
    bool is_script = strncmp(end + 2, "<stdin>\"", 8) == 0;
    position->file = is_script ? text->name : end + 2;
    position->file_size = (int)(is_script ? strlen(text->name) : strcspn(end + 2, "\"\n"));
    position->line = number;
    return true;
}

static struct position locate(struct d_location where)
{
    struct position position = {where.text->name, (int)strlen(where.text->name), 1};
    const char *line = where.text->text, *place = line + where.offset, *end;
    while ((end = memchr(line, '\n', (size_t)(place - line)))) {
        if (!read_line_marker(where.text, line, &position))
            position.line++;
        line = end + 1;
    }
    return position;
}

/* Text from a capture is untrusted, so whatever could drive a terminal becomes a question mark. */
static size_t add_printable(struct buffer *out, const char *text, const char *end)
{
    size_t columns = 0;
    for (; text < end; columns++) {
        uint32_t code = 0;
        size_t size = utf8_decode(text, (size_t)(end - text), &code);
        if (size > 0 && code >= ' ' && (code < 0x7f || code >= 0xa0))
            buffer_add(out, text, size);
        else
            buffer_add_char(out, isspace((unsigned char)*text) ? ' ' : '?');
        text += MAX_OF(size, 1);
    }
    return columns;
}

void d_location_describe(struct d_location where, struct buffer *out)
{
    struct position position = locate(where);
    add_printable(out, position.file, position.file + position.file_size);
    buffer_printf(out, position.file_size ? ":%lu" : "line %lu", position.line);
}

void d_location_quote(struct d_location where, struct buffer *out)
{
    const char *text = where.text->text + where.offset, *end = text + where.length;
    while (text < end) {
        const char *word_end = text;
        while (word_end < end && !isspace((unsigned char)*word_end))
            word_end++;
        add_printable(out, text, word_end);
        for (text = word_end; text < end && isspace((unsigned char)*text);)
            text++;
        if (text < end)
            buffer_add_char(out, ' ');
    }
}

static size_t count_columns(struct buffer *text)
{
    size_t columns = 0;
    for (size_t i = 0; i < text->size; i++)
        columns += (text->data[i] & 0xc0) != 0x80;
    return columns;
}

void d_error_add_excerpt(struct error *error, struct d_location where)
{
    if (!where.text)
        return;
    const char *place = where.text->text + where.offset, *start = place;
    while (start > where.text->text && start[-1] != '\n' && place - start < CONTEXT_BYTES)
        start--;
    size_t rest = strcspn(place, "\r\n");
    const char *end = place + MIN_OF(rest, CONTEXT_BYTES);
    const char *marked_end = MIN_OF(end, place + where.length);

    struct buffer line = {0}, caret = {0};
    d_location_describe(where, &line);
    buffer_add_string(&line, start > where.text->text && start[-1] != '\n' ? ": ..." : ": ");
    add_printable(&line, start, place);
    buffer_fill(&caret, ' ', count_columns(&line));
    size_t marked = add_printable(&line, place, marked_end);
    add_printable(&line, marked_end, end);
    buffer_add_char(&caret, '^');
    buffer_fill(&caret, '~', marked ? marked - 1 : 0);
    error_add_detail(error, "%s%s", buffer_text(&line), rest > CONTEXT_BYTES ? "..." : "");
    error_add_detail(error, "%s", buffer_text(&caret));
    buffer_free(&line);
    buffer_free(&caret);
}

void d_error_vbegin(struct error *error, struct d_location where, const char *tag,
                    const char *format, va_list arguments)
{
    char message[ERROR_TEXT_SIZE];
    vsnprintf(message, sizeof(message), format, arguments);
    struct buffer text = {0};
    if (where.text) {
        d_location_describe(where, &text);
        buffer_add_string(&text, ": ");
    }
    if (tag)
        buffer_printf(&text, "[%s] ", tag);
    add_printable(&text, message, message + strlen(message));
    error_begin(error, 0, "%s", text.failed ? "out of memory" : buffer_text(&text));
    buffer_free(&text);
    d_error_add_excerpt(error, where);
}

void d_error_begin(struct error *error, struct d_location where, const char *tag,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    d_error_vbegin(error, where, tag, format, arguments);
    va_end(arguments);
}
