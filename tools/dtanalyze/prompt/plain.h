#ifndef TOOLS_DTANALYZE_PROMPT_PLAIN_H
#define TOOLS_DTANALYZE_PROMPT_PLAIN_H

#include "tools/dtanalyze/prompt/editor.h"

/* editor_read() with no editing but the terminal's own. */
enum editor_event plain_read(const char *prompt, struct buffer *text);

#endif
