#include "tools/cli/program.h"

#include "base/file.h"
#include "tools/cli/samples.h"

static bool add_source(struct cli_program *program, char flag, const char *value,
                       struct error *error)
{
    struct d_source source = {.flag = flag,
                              .name = flag == 's' ? value : "",
                              .text = value,
                              .companion = program->companion,
                              .macro_arguments = program->companion_arguments};
    return VECTOR_PUSH(&program->sources, source) || error_no_memory(error);
}

static bool add_preprocessor_argument(struct cli_program *program, char flag, const char *value,
                                      struct error *error)
{
    if (value[0] == '\0')
        return error_set(error, "the value is empty");
    const char *argument = arena_printf(&program->arena, "-%c%s", flag, value);
    return argument ? cli_take_list(&program->preprocessor_arguments, argument, error)
                    : error_no_memory(error);
}

static bool add_switch(struct cli_program *program, const char *name, const char *value,
                       struct error *error)
{
    (void)value;
    return cli_take_list(&program->options, name, error);
}

#define TAKER(name, add, which)                                             \
    static bool name(void *program, const char *value, struct error *error) \
    {                                                                       \
        return add(program, which, value, error);                           \
    }

TAKER(take_clause, add_source, 'n')
TAKER(take_script, add_source, 's')
TAKER(take_provider, add_source, 'P')
TAKER(take_module, add_source, 'm')
TAKER(take_function, add_source, 'f')
TAKER(take_id, add_source, 'i')
TAKER(take_define, add_preprocessor_argument, 'D')
TAKER(take_undefine, add_preprocessor_argument, 'U')
TAKER(take_include, add_preprocessor_argument, 'I')
TAKER(take_quiet, add_switch, "quiet")
TAKER(take_flow, add_switch, "flowindent")
TAKER(take_zero, add_switch, "zdefs")
TAKER(take_destructive, add_switch, "destructive")
TAKER(take_preprocess, add_switch, "cpp")

static const struct cli_option options[] = {
    {'n', NULL, "CLAUSE", "[[[provider:]module:]function:]name [/predicate/] [{actions}]",
     take_clause, 0},
    {'s', NULL, "SCRIPT", "read the program from a file, or the sample of that name", take_script,
     0},
    {'P', NULL, "PROVIDER", "as -n, for a provider", take_provider, 0},
    {'m', NULL, "MODULE", "as -n, for [provider:]module", take_module, 0},
    {'f', NULL, "FUNCTION", "as -n, for [[provider:]module:]function", take_function, 0},
    {'i', NULL, "ID", "as -n, for the probe with this number", take_id, 0},
    {'l', NULL, NULL, "list the probes that match", CLI_FLAG(struct cli_program, list)},
    {'v', NULL, NULL, "with -l, show argument types", CLI_FLAG(struct cli_program, verbose)},
    {'e', NULL, NULL, "check the program and exit", CLI_FLAG(struct cli_program, compile_only)},
    {'q', NULL, NULL, "print only what the program prints", take_quiet, 0},
    {'F', NULL, NULL, "indent function entries and returns", take_flow, 0},
    {'Z', NULL, NULL, "allow a description to match no probe", take_zero, 0},
    {'w', NULL, NULL, "allow system() and freopen()", take_destructive, 0},
    {'x', NULL, "OPTION[=VALUE]", "set a D option", CLI_LIST(struct cli_program, options)},
    {'C', NULL, NULL, "run the C preprocessor over scripts", take_preprocess, 0},
    {'D', NULL, "NAME[=VALUE]", "define a preprocessor macro", take_define, 0},
    {'U', NULL, "NAME", "undefine a preprocessor macro", take_undefine, 0},
    {'I', NULL, "DIRECTORY", "look for #include files here", take_include, 0},
    {'L', NULL, "DIRECTORY", "read the D libraries here",
     CLI_LIST(struct cli_program, library_directories)},
};

struct cli_group cli_program_group(struct cli_program *program)
{
    return (struct cli_group){"Program", options, COUNT_OF(options), program};
}

/* The options since the last --also are that program's, but for -q, which is about dtrec too. */
static bool end_companion(struct cli_program *program, struct error *error)
{
    const char **items = program->options.values.items;
    size_t count = program->options.values.count, kept = program->first_option_count;
    if (program->companion == 0 || count == kept) {
        program->first_option_count = count;
        return true;
    }
    struct d_strings own = {
        arena_copy(&program->arena, items + kept, (count - kept) * sizeof *items), count - kept};
    if (!own.items)
        return error_no_memory(error);
    VECTOR_EACH(source, &program->sources)
        if (source->companion == program->companion)
            source->options = own;
    VECTOR_EACH(option, &own)
        if (strcmp(*option, "quiet") == 0)
            items[kept++] = *option;
    program->options.values.count = program->first_option_count = kept;
    return true;
}

bool cli_take_also(void *target, const char *value, struct error *error)
{
    (void)value;
    struct cli_program *program = target;
    if (!end_companion(program, error))
        return false;
    program->companion++;
    program->companion_arguments = (struct d_strings){0};
    return program->sources.count > 0 || error_set(error, "a program must come before it");
}

bool cli_take_also_argument(void *target, const char *value, struct error *error)
{
    struct cli_program *program = target;
    struct d_strings *arguments = &program->companion_arguments;
    if (program->companion == 0)
        return error_set(error, "--also must come before it");
    const char **items = arena_array(&program->arena, arguments->count + 1, sizeof *items);
    if (!items)
        return error_no_memory(error);
    for (size_t i = 0; i <= arguments->count; i++)
        items[i] = i < arguments->count ? arguments->items[i] : value;
    *arguments = (struct d_strings){items, arguments->count + 1};
    VECTOR_EACH(source, &program->sources)
        if (source->companion == program->companion)
            source->macro_arguments = *arguments;
    return true;
}

static bool read_script(struct d_source *source, struct arena *arena, struct error *error)
{
    const char *path =
        strcmp(source->name, "-") == 0 ? "/dev/stdin" : cli_find_script(source->name, arena);
    struct buffer contents = {0};
    bool ok = file_read(path, D_MAX_SOURCE_SIZE, &contents, error);
    if (ok) {
        source->text = arena_copy(arena, buffer_text(&contents), contents.size);
        source->size = contents.size;
        ok = source->text || error_no_memory(error);
    }
    buffer_free(&contents);
    return ok;
}

static struct d_strings strings_of(const struct cli_list *list, size_t first)
{
    if (first >= list->values.count)
        return (struct d_strings){0};
    return (struct d_strings){list->values.items + first, list->values.count - first};
}

bool cli_program_load(struct cli_program *program, const struct cli_arguments *arguments,
                      size_t first_macro_argument, struct error *error)
{
    program->macro_arguments = strings_of(&arguments->operands, first_macro_argument);
    VECTOR_EACH(source, &program->sources)
        if (source->flag == 's' && !read_script(source, &program->arena, error))
            return false;
    return end_companion(program, error);
}

struct d_request cli_program_request(const struct cli_program *program)
{
    return (struct d_request){
        .sources = program->sources.items,
        .source_count = program->sources.count,
        .options = strings_of(&program->options, 0),
        .macro_arguments = program->macro_arguments,
        .preprocessor_arguments = strings_of(&program->preprocessor_arguments, 0),
        .library_directories = strings_of(&program->library_directories, 0),
    };
}

void cli_program_free(struct cli_program *program)
{
    VECTOR_FREE(&program->sources);
    VECTOR_FREE(&program->options.values);
    VECTOR_FREE(&program->preprocessor_arguments.values);
    VECTOR_FREE(&program->library_directories.values);
    arena_free(&program->arena);
}
