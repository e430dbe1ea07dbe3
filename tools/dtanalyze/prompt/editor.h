/* Reads the prompt's lines: through libedit on a terminal, and otherwise as they come. */
#ifndef TOOLS_DTANALYZE_PROMPT_EDITOR_H
#define TOOLS_DTANALYZE_PROMPT_EDITOR_H

#include "tools/dtanalyze/prompt/complete.h"

struct editor;

/* NULL when memory runs out. `capture` gives the completions. */
struct editor *editor_open(const struct analyze_capture *capture);
void editor_close(struct editor *editor);

enum editor_event {
    EDITOR_LINE,
    EDITOR_INTERRUPT,
    EDITOR_END,
};

/* Appends a line to `text`, which holds the earlier lines of the same query. */
enum editor_event editor_read(struct editor *editor, const char *prompt, struct buffer *text);

/* Adds a whole query to the history. */
void editor_remember(struct editor *editor, const char *text);

#endif
