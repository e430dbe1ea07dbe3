#include "tools/cli/report.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "tools/cli/options.h"

/* Only the first line starts at the margin, so quoted text cannot pass for a message of ours. */
static void add_lines(struct buffer *out, const char *text, const char *first_indent)
{
    for (const char *indent = first_indent; *text; indent = "  ") {
        size_t size = strcspn(text, "\n");
        buffer_add_string(out, indent);
        escape_terminal(out, text, size);
        buffer_add_char(out, '\n');
        text += size + (text[size] == '\n');
    }
}

#define CLEAR_LINE "\033[K"

static bool has_terminal(void)
{
    const char *kind = getenv("TERM");
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && kind && strcmp(kind, "dumb") != 0;
}

/* The cursor goes back to the margin, so that other programs' output covers the line. */
void cli_status_line(const char *format, ...)
{
    if (!has_terminal())
        return;
    char line[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, CLEAR_LINE "%s\r", line);
}

static void report(const char *name, const char *message, const char *detail)
{
    int name_size = (int)strcspn(name, " ");
    struct buffer text = {0};
    buffer_printf(&text, "%s%.*s: ", has_terminal() ? CLEAR_LINE : "", name_size, name);
    add_lines(&text, *message ? message : "\n", "");
    add_lines(&text, detail, "  ");
    if (text.failed)
        fprintf(stderr, "%.*s: out of memory\n", name_size, name);
    else
        fwrite(text.data, 1, text.size, stderr);
    buffer_free(&text);
}

int cli_fail(const char *name, const struct error *error)
{
    report(name, error->message, error->detail);
    return CLI_FAILURE;
}

static void write_note(void *name, const char *text)
{
    report(name, text, "");
}

struct notes cli_notes(const char *name)
{
    return (struct notes){write_note, (void *)name};
}

bool cli_print(const struct buffer *text, struct error *error)
{
    if (text->failed)
        return error_no_memory(error);
    return file_write_all(STDOUT_FILENO, text->data, text->size) ||
           error_system(error, errno, "cannot write the output");
}
