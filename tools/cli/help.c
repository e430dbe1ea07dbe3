#include "tools/cli/options.h"

enum {
    HELP_COLUMN = 24
};

static void add_lines(struct buffer *out, const char *first_prefix, const char *prefix,
                      const char *name, const char *text)
{
    for (const char *lead = first_prefix; *text; lead = prefix) {
        size_t size = strcspn(text, "\n");
        buffer_printf(out, "%s%s%s%.*s\n", size ? lead : "", name, *name ? " " : "", (int)size,
                      text);
        text += size + (text[size] == '\n');
    }
}

static void add_option(struct buffer *out, const struct cli_option *option)
{
    size_t start = out->size;
    buffer_add_string(out, "  ");
    if (option->letter)
        buffer_printf(out, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        buffer_printf(out, "--%s", option->name);
    if (option->value)
        buffer_printf(out, " %s", option->value);
    size_t width = out->size - start;
    if (width + 2 > HELP_COLUMN) {
        buffer_add_char(out, '\n');
        width = 0;
    }
    buffer_fill(out, ' ', HELP_COLUMN - width);
    buffer_printf(out, "%s\n", option->help);
}

void cli_format_help(const struct cli_command *command, struct buffer *out)
{
    static const struct cli_option about[] = {
        {.letter = 'h', .name = "help", .help = "print this help"},
        {.letter = 'V', .name = "version", .help = "print the version"},
    };
    add_lines(out, "Usage: ", "       ", command->name, command->usage);
    if (command->summary) {
        buffer_add_char(out, '\n');
        add_lines(out, "", "", "", command->summary);
    }
    for (size_t g = 0; g < command->group_count; g++) {
        const struct cli_group *group = &command->groups[g];
        buffer_printf(out, "\n%s:\n", group->title);
        for (size_t i = 0; i < group->count; i++)
            if (group->options[i].help)
                add_option(out, &group->options[i]);
    }
    buffer_add_char(out, '\n');
    for (size_t i = 0; i < COUNT_OF(about); i++)
        add_option(out, &about[i]);
    if (command->examples) {
        buffer_add_string(out, "\nExamples:\n");
        add_lines(out, "  ", "  ", "", command->examples);
    }
}
