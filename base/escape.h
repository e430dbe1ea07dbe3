/* Traced text is chosen by strangers. These append it to a buffer so that it stays text. */
#ifndef BASE_ESCAPE_H
#define BASE_ESCAPE_H

#include <stdint.h>

#include "base/buffer.h"

/*
 * Control characters, characters that reorder a line and bytes that are not UTF-8 become C escapes
 * (\r, \033). Tabs and newlines are kept.
 */
void escape_terminal(struct buffer *out, const char *text, size_t size);

/* The same for text that must stay on its line: tabs and newlines are escaped too. */
void escape_line(struct buffer *out, const char *text, size_t size);

/* A JSON string with its quotes, safe inside <script> too. Malformed UTF-8 becomes U+FFFD. */
void escape_json(struct buffer *out, const char *text, size_t size);

/* As escape_line(), and then fit for the text or a quoted attribute of XML and HTML. */
void escape_markup(struct buffer *out, const char *text, size_t size);

/* One word of a shell command, quoted only if it needs to be, and safe to show on a terminal. */
void escape_shell(struct buffer *out, const char *text);

/* The same on one line, for a word whose meaning would change if a message indented it. */
void escape_shell_line(struct buffer *out, const char *text);

/* The length of the well-formed UTF-8 character at `text`, or 0. `size` is at least 1. */
size_t utf8_decode(const char *text, size_t size, uint32_t *character);

/* How many of the bytes to keep so that they are at most `most`, and no character is split. */
size_t utf8_cut(const char *text, size_t size, size_t most);

#endif
