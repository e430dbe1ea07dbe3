#include "tools/cli/report.h"

#include <errno.h>
#include <stdio.h>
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

static void report(const char *name, const char *message, const char *detail)
{
    int name_size = (int)strcspn(name, " ");
    struct buffer text = {0};
    buffer_printf(&text, "%.*s: ", name_size, name);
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
