#include "tools/dtanalyze/prompt/editor.h"

#ifndef WITHOUT_LIBEDIT
#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/dtanalyze/prompt/plain.h"

enum {
    HISTORY_SIZE = 1000,
    USUAL_WIDTH = 80,
};

struct editor {
    const struct analyze_capture *capture;
    EditLine *line; /* NULL without a terminal */
    History *history;
    struct buffer history_path;
    const char *prompt;
    bool is_interrupted;
    const struct buffer *earlier_lines;
};

static struct editor *editor_of(EditLine *line)
{
    void *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *give_prompt(EditLine *line)
{
    return editor_of(line)->prompt;
}

static void show_choices(const struct analyze_completion *completion)
{
    struct winsize size;
    bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    struct buffer text = {0};
    completion_list(completion, is_known ? size.ws_col : USUAL_WIDTH, &text);
    printf("\n%s", buffer_text(&text));
    buffer_free(&text);
}

static unsigned char on_tab(EditLine *line, int key)
{
    (void)key;
    const struct editor *editor = editor_of(line);
    const LineInfo *info = el_line(line);
    struct buffer typed = {0}, addition = {0};
    buffer_add(&typed, editor->earlier_lines->data, editor->earlier_lines->size);
    buffer_add(&typed, info->buffer, (size_t)(info->cursor - info->buffer));
    struct analyze_completion completion = completion_find(editor->capture, buffer_text(&typed));
    completion_common_rest(&completion, &addition);
    unsigned char result = CC_REFRESH_BEEP;
    if (addition.size > 0 && el_insertstr(line, buffer_text(&addition)) == 0) {
        result = CC_REFRESH;
    } else if (completion.choices.entries.count > 1) {
        show_choices(&completion);
        result = CC_REDISPLAY;
    }
    analyze_completion_close(&completion);
    buffer_free(&typed);
    buffer_free(&addition);
    return result;
}

static unsigned char on_interrupt(EditLine *line, int key)
{
    (void)key;
    editor_of(line)->is_interrupted = true;
    return CC_EOF;
}

/*
 * Ctrl-C is a key while a line is edited, since a signal between two reads would be missed. The
 * narrow form of EL_ADDFN leaks its strings.
 */
static void bind_keys(EditLine *line)
{
    el_wset(line, EL_ADDFN, L"complete", L"complete a word", on_tab);
    el_wset(line, EL_ADDFN, L"interrupt", L"drop the query", on_interrupt);
    el_set(line, EL_SETTY, "-d", "-intr", NULL);
    el_set(line, EL_BIND, "^C", "interrupt", NULL);
    el_set(line, EL_BIND, "^I", "complete", NULL);
    el_set(line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
}

static void load_history(struct editor *editor)
{
    HistEvent event;
    const char *home = getenv("HOME");
    history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
    history(editor->history, &event, H_SETUNIQUE, 1);
    if (home && *home) {
        buffer_printf(&editor->history_path, "%s/.dtanalyze_history", home);
        history(editor->history, &event, H_LOAD, buffer_text(&editor->history_path));
    }
    el_set(editor->line, EL_HIST, history, editor->history);
}

struct editor *editor_open(const struct analyze_capture *capture)
{
    struct editor *editor = calloc(1, sizeof *editor);
    if (!editor || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return editor;
    setlocale(LC_CTYPE, "");
    editor->capture = capture;
    editor->line = el_init("dtanalyze", stdin, stdout, stderr);
    editor->history = history_init();
    if (!editor->line || !editor->history) {
        editor_close(editor);
        return NULL;
    }
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_PROMPT, give_prompt);
    el_set(editor->line, EL_EDITOR, "emacs");
    el_set(editor->line, EL_SIGNAL, 1);
    bind_keys(editor->line);
    load_history(editor);
    el_source(editor->line, NULL);
    return editor;
}

void editor_close(struct editor *editor)
{
    if (!editor)
        return;
    if (editor->line)
        el_end(editor->line);
    if (editor->history)
        history_end(editor->history);
    buffer_free(&editor->history_path);
    free(editor);
}

enum editor_event editor_read(struct editor *editor, const char *prompt, struct buffer *text)
{
    if (!editor->line)
        return plain_read(prompt, text);
    editor->prompt = prompt;
    editor->earlier_lines = text;
    editor->is_interrupted = false;
    int count;
    const char *line = el_gets(editor->line, &count);
    if (!line)
        return editor->is_interrupted || (count < 0 && errno == EINTR) ? EDITOR_INTERRUPT
                                                                       : EDITOR_END;
    buffer_add_string(text, line);
    return EDITOR_LINE;
}

void editor_remember(struct editor *editor, const char *text)
{
    HistEvent event;
    if (!editor->line)
        return;
    history(editor->history, &event, H_ENTER, text);
    if (editor->history_path.size > 0)
        history(editor->history, &event, H_SAVE, buffer_text(&editor->history_path));
}
#endif
