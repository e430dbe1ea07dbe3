#include "dlang/compile.h"

#include "dlang/check/check.h"
#include "dlang/library/load.h"
#include "dlang/syntax/directives.h"
#include "dlang/syntax/macros.h"
#include "dlang/syntax/preprocess.h"
#include "dlang/typing/build.h"
#include "dlang/typing/kernel.h"

enum {
    /* Each pass widens variables that were assigned from those that the one before widened. */
    MOST_PASSES = 16
};

static const struct d_location nowhere;

static bool take_request(struct d_compiler *compiler, const struct d_request *request)
{
    compiler->program.options = d_options_default();
    for (size_t i = 0; i < request->options.count; i++)
        d_set_option(compiler, request->options.items[i], nowhere);
    compiler->requested = compiler->program.options;
    for (size_t i = 0; i < request->preprocessor_arguments.count; i++)
        (void)D_PUSH(compiler, &compiler->preprocessor_arguments,
                     request->preprocessor_arguments.items[i]);
    for (size_t i = 0; i < request->library_directories.count; i++)
        (void)D_PUSH(compiler, &compiler->library_directories,
                     request->library_directories.items[i]);
    compiler->is_macro_used = d_allocate(compiler, request->macro_arguments.count, sizeof(bool));
    return !compiler->failed;
}

static bool take_source(struct d_compiler *compiler, const struct d_source *source,
                        struct d_text *text)
{
    *text = (struct d_text){.flag = source->flag ? source->flag : 'n',
                            .name = d_print(compiler, "%s", source->name ? source->name : "")};
    return text->name &&
           d_keep_source(compiler, text, source->text,
                         source->size ? source->size : strlen(source->text)) &&
           d_directive_obey_interpreter_line(compiler, text);
}

static bool parse_source(struct d_compiler *compiler, struct d_text *text)
{
    bool is_program = text->flag == 's' || text->flag == 'n';
    if (d_option(compiler, D_OPTION_CPP) && is_program && !compiler->request->is_untrusted &&
        !d_preprocess(compiler, text))
        return false;
    compiler->steps_left += 2 * (uint64_t)text->size;
    return d_parse_text(compiler, text);
}

static bool enter_companion(struct d_compiler *compiler, const struct d_source *source)
{
    if (compiler->companion && compiler->companion->companion == source->companion)
        return true;
    map_free(&compiler->companion_names);
    compiler->companion = source;
    compiler->companion_options = d_allocate(compiler, 1, sizeof(struct d_options));
    if (!compiler->companion_options)
        return false;
    *compiler->companion_options = d_options_default();
    for (size_t i = 0; i < source->options.count; i++)
        d_set_option(compiler, source->options.items[i], nowhere);
    d_widen_for_companion(compiler);
    return !compiler->failed;
}

/* While a source is parsed, the program's count of sources is that source's number. */
static bool parse_sources(struct d_compiler *compiler, const struct d_request *request)
{
    struct d_program *program = &compiler->program;
    struct d_text *texts = d_allocate(compiler, request->source_count, sizeof(*texts));
    program->sources = texts;
    for (size_t i = 0; i < request->source_count; i++) {
        if (!texts || !take_source(compiler, &request->sources[i], &texts[i]))
            return false;
    }
    if (!d_library_load_directories(compiler))
        return false;
    for (; program->source_count < request->source_count; program->source_count++) {
        const struct d_source *source = &request->sources[program->source_count];
        if (source->companion && !enter_companion(compiler, source))
            return false;
        texts[program->source_count].options = compiler->companion_options;
        if (!parse_source(compiler, &texts[program->source_count]))
            return false;
    }
    compiler->companion = NULL;
    return compiler->parsed.count > 0 || d_option(compiler, D_OPTION_EMPTY) ||
           d_refuse(compiler, nowhere, "D_EMPTY", "the program has no clauses");
}

static bool compile(struct d_compiler *compiler, const struct d_request *request)
{
    if (!take_request(compiler, request) || !d_lexer_define_keywords(compiler) ||
        !d_types_start(compiler) || !d_define_builtins(compiler) ||
        !d_library_load_standard(compiler) || !d_prepare_signatures(compiler) ||
        !parse_sources(compiler, request) || !d_check_macros_used(compiler) ||
        !d_check_program(compiler))
        return false;
    struct d_program *program = &compiler->program;
    program->libraries = compiler->libraries.items;
    program->library_count = (uint32_t)compiler->libraries.count;
    program->kernel_symbols = compiler->kernel_symbols.items;
    program->kernel_symbol_count = (uint32_t)compiler->kernel_symbols.count;
    return true;
}

/* NULL only when memory runs out. Otherwise the compiler says whether it has `failed`. */
static struct d_compiler *run_pass(const struct d_request *request, struct map *widths,
                                   struct error *error)
{
    struct d_compiler *compiler = calloc(1, sizeof(*compiler));
    if (!compiler) {
        error_begin_no_memory(error);
        return NULL;
    }
    compiler->program.compiler = compiler;
    compiler->request = request;
    compiler->catalog = request->catalog;
    compiler->widths = widths;
    compiler->error = error;
    compiler->steps_left = D_MAX_EXPANSION;
    compiler->failed = !compile(compiler, request);
    compiler->request = NULL;
    compiler->widths = NULL;
    compiler->error = NULL;
    return compiler;
}

struct d_program *d_compile(const struct d_request *request, struct error *error)
{
    struct map widths = {0};
    struct d_request again = *request;
    again.notes = (struct notes){0};
    struct d_compiler *compiler = run_pass(request, &widths, error);
    for (int pass = 1; compiler && !compiler->failed && compiler->has_widened; pass++) {
        if (pass == MOST_PASSES) {
            error_begin(error, 0, "too many variables take their type from later assignments");
            compiler->failed = !error_hint(error, "declare them, as in \"self uint64_t t;\"");
            break;
        }
        d_program_free(&compiler->program);
        compiler = run_pass(&again, &widths, error);
    }
    map_free(&widths);
    if (compiler && !compiler->failed)
        return &compiler->program;
    d_program_free(compiler ? &compiler->program : NULL);
    return NULL;
}

static bool is_other_builtin(void *variable, const struct d_node *node)
{
    return node->kind != D_NODE_BUILTIN || node->builtin != *(enum d_builtin_variable *)variable;
}

bool d_program_reads(const struct d_program *program, enum d_builtin_variable variable)
{
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        if ((clause->predicate && !d_node_walk(clause->predicate, is_other_builtin, &variable)) ||
            !d_node_walk(clause->body, is_other_builtin, &variable))
            return true;
    }
    return false;
}

void d_program_free(struct d_program *program)
{
    if (!program)
        return;
    struct d_compiler *compiler = program->compiler;
    d_kernel_close(compiler->kernel);
    VECTOR_FREE(&compiler->names);
    VECTOR_FREE(&compiler->preprocessor_arguments);
    VECTOR_FREE(&compiler->library_directories);
    VECTOR_FREE(&compiler->parsed);
    VECTOR_FREE(&compiler->slots);
    VECTOR_FREE(&compiler->aggregations);
    VECTOR_FREE(&compiler->printa_actions);
    VECTOR_FREE(&compiler->libraries);
    VECTOR_FREE(&compiler->kernel_symbols);
    map_free(&compiler->translators);
    map_free(&compiler->companion_names);
    interner_free(&compiler->spellings);
    arena_free(&compiler->arena);
    free(compiler);
}
