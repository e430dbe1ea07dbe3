#include "tools/cli/options.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/version.h"
#include "base/words.h"
#include "tools/cli/report.h"

enum {
    INTERPRETER_LINE_SIZE = 512
};

struct parser {
    const struct cli_command *command;
    struct cli_arguments *arguments;
    struct cli_list words;
    size_t next;
    bool help, version;
};

/* What word processors and web pages make of the characters that a command line needs. */
static const struct lookalike {
    const char *text, *name, *plain;
} lookalikes[] = {
    {"\u2010", "a typographic hyphen (U+2010)", "hyphen (-)"},
    {"\u2011", "a non-breaking hyphen (U+2011)", "hyphen (-)"},
    {"\u2012", "a figure dash (U+2012)", "hyphen (-)"},
    {"\u2013", "an en dash (U+2013)", "hyphen (-)"},
    {"\u2014", "an em dash (U+2014)", "double hyphen (--)"},
    {"\u2212", "a minus sign (U+2212)", "hyphen (-)"},
    {"\u2018", "a curly quote (U+2018)", "quote (')"},
    {"\u2019", "a curly quote (U+2019)", "quote (')"},
    {"\u201c", "a curly quote (U+201C)", "double quote (\")"},
    {"\u201d", "a curly quote (U+201D)", "double quote (\")"},
    {"\u00a0", "a no-break space (U+00A0)", "space"},
};

/* A file that exists may be called anything. */
static bool refuse_lookalike(const char *word, const char *at, struct error *error)
{
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
        const struct lookalike *row = &lookalikes[i];
        if (strncmp(at, row->text, strlen(row->text)) == 0 && stat(word, &status) != 0)
            return error_set(error, "%s has %s: type a plain %s in its place", word, row->name,
                             row->plain);
    }
    return true;
}

static const struct cli_option *find_option(const struct cli_command *command, char letter,
                                            const char *name, size_t size, void **settings)
{
    for (size_t g = 0; g < command->group_count; g++) {
        const struct cli_group *group = &command->groups[g];
        *settings = group->settings;
        for (size_t i = 0; i < group->count; i++) {
            const struct cli_option *option = &group->options[i];
            if (letter ? option->letter == letter
                       : option->name && strlen(option->name) == size &&
                             memcmp(option->name, name, size) == 0)
                return option;
        }
    }
    return NULL;
}

/* `value` is what came in the option's own word, or NULL. */
static bool take(struct parser *parser, const struct cli_option *option, void *settings,
                 const char *spelling, const char *value, struct error *error)
{
    if (value && !option->value)
        return error_set(error, "%s takes no value", spelling);
    if (!value && option->value) {
        if (parser->next == parser->words.values.count)
            return error_set(error, "%s needs a value: %s %s", spelling, spelling, option->value);
        value = parser->words.values.items[parser->next++];
    }
    if (value && !refuse_lookalike(value, value, error))
        return false;
    if (!option->take((char *)settings + option->offset, value, error))
        return error_wrap(error, "%s", spelling);
    const char *item = arena_printf(&parser->arguments->arena, "%s%s%s", spelling, value ? " " : "",
                                    value ? value : "");
    return item ? cli_take_list(&parser->arguments->options, item, error) : error_no_memory(error);
}

static bool parse_long(struct parser *parser, const char *word, struct error *error)
{
    size_t size = strcspn(word, "=");
    char spelling[64];
    snprintf(spelling, sizeof spelling, "%.*s", (int)MIN_OF(size, sizeof spelling), word);
    void *settings;
    const struct cli_option *option =
        find_option(parser->command, 0, word + 2, size - 2, &settings);
    if (option)
        return take(parser, option, settings, spelling, word[size] ? word + size + 1 : NULL, error);
    parser->help = strcmp(word, "--help") == 0;
    parser->version = strcmp(word, "--version") == 0;
    return parser->help || parser->version || error_set(error, "unknown option %s", spelling);
}

static bool unknown_letter(struct parser *parser, const char *word, const char *at,
                           struct error *error)
{
    parser->help = *at == 'h' || *at == '?';
    parser->version = *at == 'V';
    if (parser->help || parser->version)
        return true;
    if (!refuse_lookalike(word, at, error))
        return false;
    if (word[2] == '\0')
        return error_set(error, "unknown option %s", word);
    return error_set(error, "unknown option -%c in %s", *at, word);
}

static bool parse_cluster(struct parser *parser, const char *word, struct error *error)
{
    void *settings;
    if (word[2] && find_option(parser->command, 0, word + 1, strlen(word + 1), &settings))
        return error_set(error, "%s needs two hyphens: -%s", word, word);
    for (const char *at = word + 1; *at; at++) {
        const struct cli_option *option = find_option(parser->command, *at, NULL, 0, &settings);
        if (!option)
            return unknown_letter(parser, word, at, error);
        const char spelling[] = {'-', *at, '\0'};
        if (option->value)
            return take(parser, option, settings, spelling, at[1] ? at + 1 : NULL, error);
        if (!take(parser, option, settings, spelling, NULL, error))
            return false;
    }
    return true;
}

static bool parse_words(struct parser *parser, struct cli_arguments *arguments, struct error *error)
{
    bool after_dashes = false;
    while (parser->next < parser->words.values.count && !parser->help && !parser->version) {
        const char *word = parser->words.values.items[parser->next++];
        if (after_dashes || word[0] != '-' || word[1] == '\0') {
            if (!after_dashes && !refuse_lookalike(word, word, error))
                return false;
            if (!cli_take_list(&arguments->operands, word, error))
                return false;
            arguments->before_dashes += !after_dashes;
        } else if (strcmp(word, "--") == 0) {
            after_dashes = true;
        } else if (!(word[1] == '-' ? parse_long : parse_cluster)(parser, word, error)) {
            return false;
        }
    }
    return true;
}

static bool is_on_interpreter_line(const char *options, const char *script)
{
    struct stat status;
    if (options[0] != '-' || !strpbrk(options, " \t\r") || stat(script, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return false;
    FILE *file = fopen(script, "re");
    if (!file)
        return false;
    char line[INTERPRETER_LINE_SIZE];
    bool found =
        fgets(line, sizeof line, file) && strncmp(line, "#!", 2) == 0 && strstr(line, options);
    fclose(file);
    return found;
}

static bool add_interpreter_options(const char *options, struct arena *arena, struct cli_list *list,
                                    struct error *error)
{
    /* The kernel passes on the carriage return of a CRLF line. */
    const char *line = arena_copy(arena, options, strcspn(options, "\r"));
    if (!line)
        return error_no_memory(error);
    struct words words;
    if (!words_split(line, arena, &words, error))
        return error_wrap(error, "the script's #! line");
    for (size_t i = 0; i < words.count; i++)
        if (!cli_take_list(list, words.items[i], error))
            return false;
    return true;
}

static bool collect_words(int argc, char **argv, struct arena *arena, struct cli_list *list,
                          struct error *error)
{
    bool from_script = argc > 2 && is_on_interpreter_line(argv[1], argv[2]);
    if (from_script && !add_interpreter_options(argv[1], arena, list, error))
        return false;
    for (int i = from_script ? 2 : 1; i < argc; i++)
        if (!cli_take_list(list, argv[i], error))
            return false;
    return true;
}

static int print_about(const struct parser *parser)
{
    const char *name = parser->command->name;
    struct buffer text = {0};
    if (parser->help)
        cli_format_help(parser->command, &text);
    else
        buffer_printf(&text, "%.*s %s\n", (int)strcspn(name, " "), name, TOOLKIT_VERSION);
    struct error error;
    int status = cli_print(&text, &error) ? CLI_SUCCESS : cli_fail(name, &error);
    buffer_free(&text);
    return status;
}

bool cli_parse(const struct cli_command *command, int argc, char **argv,
               struct cli_arguments *arguments, int *status)
{
    struct parser parser = {.command = command, .arguments = arguments};
    struct error error;
    *arguments = (struct cli_arguments){0};
    bool ok = collect_words(argc, argv, &arguments->arena, &parser.words, &error) &&
              parse_words(&parser, arguments, &error);
    VECTOR_FREE(&parser.words.values);
    if (!ok)
        *status = cli_usage_error(command->name, &error);
    else if (parser.help || parser.version)
        *status = print_about(&parser);
    return ok && !parser.help && !parser.version;
}

void cli_arguments_free(struct cli_arguments *arguments)
{
    VECTOR_FREE(&arguments->operands.values);
    VECTOR_FREE(&arguments->options.values);
    arena_free(&arguments->arena);
}

int cli_usage_error(const char *name, const struct error *error)
{
    if (error->system_code == ENOMEM)
        return cli_fail(name, error);
    struct error shown = *error;
    error_add_detail(&shown, "see %s --help", name);
    cli_fail(name, &shown);
    return CLI_USAGE;
}
