#include "tools/dtanalyze/prompt/plain.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "dlang/compile.h"

enum editor_event plain_read(const char *prompt, struct buffer *text)
{
    if (isatty(STDIN_FILENO))
        fputs(prompt, stderr);
    size_t start = text->size;
    int c;
    errno = 0;
    while (text->size <= D_MAX_SOURCE_SIZE && !text->failed && (c = getchar()) != EOF) {
        buffer_add_char(text, (char)c);
        if (c == '\n')
            return EDITOR_LINE;
    }
    if (ferror(stdin) && errno == EINTR) {
        clearerr(stdin);
        return EDITOR_INTERRUPT;
    }
    return text->size > start ? EDITOR_LINE : EDITOR_END;
}

#ifdef WITHOUT_LIBEDIT
struct editor {
    char unused;
};

struct editor *editor_open(const struct analyze_capture *capture)
{
    (void)capture;
    return calloc(1, sizeof(struct editor));
}

void editor_close(struct editor *editor)
{
    free(editor);
}

enum editor_event editor_read(struct editor *editor, const char *prompt, struct buffer *text)
{
    (void)editor;
    return plain_read(prompt, text);
}

void editor_remember(struct editor *editor, const char *text)
{
    (void)editor, (void)text;
}
#endif
