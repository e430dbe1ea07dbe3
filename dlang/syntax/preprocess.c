/*
 * cpp reads one unnamed temporary file and complains into another, so that only its output needs
 * a pipe and nothing can block on anything else.
 */
#include "dlang/syntax/preprocess.h"

#include <ctype.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dlang/syntax/lexer.h"

struct run {
    FILE *input, *complaints;
    int output[2];
    VECTOR(const char *) arguments;
    struct buffer result;
};

/* cpp would refuse the #! line and D's "# comment" lines. */
static bool is_comment_line(const char *line)
{
    static const char *const directives[] = {"define", "undef",  "include", "if",
                                             "ifdef",  "ifndef", "elif",    "else",
                                             "endif",  "pragma", "error",   "line"};
    line += strspn(line, " \t");
    if (line[0] != '#')
        return false;
    if (line[1] == '!' || line[1] == '#')
        return true;
    if (!isblank((unsigned char)line[1]))
        return false;
    const char *word = line + 1 + strspn(line + 1, " \t");
    size_t size = d_identifier_size(word);
    for (size_t i = 0; i < COUNT_OF(directives); i++) {
        if (strlen(directives[i]) == size && strncmp(directives[i], word, size) == 0)
            return false;
    }
    return true;
}

static bool write_input(FILE *input, const struct d_text *text)
{
    for (const char *line = text->text; *line;) {
        size_t size = strcspn(line, "\n");
        if (!is_comment_line(line))
            fwrite(line, 1, size, input);
        fputc('\n', input);
        line += size + (line[size] == '\n');
    }
    return fflush(input) == 0 && !ferror(input) && fseek(input, 0, SEEK_SET) == 0;
}

/* Without __GNUC__, the C library's headers keep to standard C. */
static bool collect_arguments(struct d_compiler *compiler, const struct d_text *text,
                              struct run *run)
{
    static const char *const fixed[] = {"cpp",
                                        "-w",
                                        "-fno-diagnostics-show-caret",
                                        "-Ulinux",
                                        "-Uunix",
                                        "-U__GNUC__",
                                        "-D__SUNW_D=1",
                                        "-D__SUNW_D_64=1",
                                        "-D__signed__=signed",
                                        "-D__builtin_va_list=void *",
                                        "-iquote"};
    const char *slash = strrchr(text->name, '/');
    const char *directory =
        slash ? d_print(compiler, "%.*s", (int)(slash - text->name + 1), text->name) : ".";
    bool ok = directory != NULL;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        ok = ok && D_PUSH(compiler, &run->arguments, fixed[i]);
    ok = ok && D_PUSH(compiler, &run->arguments, directory);
    VECTOR_EACH(argument, &compiler->preprocessor_arguments)
        ok = ok && D_PUSH(compiler, &run->arguments, *argument);
    return ok && D_PUSH(compiler, &run->arguments, "-") && D_PUSH(compiler, &run->arguments, NULL);
}

static int spawn(struct run *run, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int code = posix_spawn_file_actions_init(&actions);
    if (code != 0)
        return code;
    const int streams[] = {fileno(run->input), run->output[1], fileno(run->complaints)};
    for (int i = 0; i < 3 && code == 0; i++)
        code = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (code == 0)
        code = posix_spawn_file_actions_addclose(&actions, run->output[0]);
    if (code == 0)
        code = posix_spawnp(child, "cpp", &actions, NULL, (char *const *)run->arguments.items,
                            environ);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static void read_output(struct run *run)
{
    char block[16384];
    while (run->result.size <= D_MAX_SOURCE_SIZE && !run->result.failed) {
        ssize_t size = read(run->output[0], block, sizeof(block));
        if (size > 0)
            buffer_add(&run->result, block, (size_t)size);
        else if (size == 0 || errno != EINTR)
            break;
    }
}

static bool refuse_input(struct run *run, const struct d_text *text, struct error *error)
{
    static const char own_name[] = "<stdin>";
    char line[512];
    error_begin(error, 0, "the preprocessor refused %s", *text->name ? text->name : "the program");
    bool can_read = fseek(run->complaints, 0, SEEK_SET) == 0;
    for (int i = 0; can_read && i < 6 && fgets(line, sizeof(line), run->complaints); i++) {
        line[strcspn(line, "\n")] = '\0';
        bool is_own = *text->name && strncmp(line, own_name, strlen(own_name)) == 0;
        error_add_detail(error, "%s%s", is_own ? text->name : "",
                         line + (is_own ? strlen(own_name) : 0));
    }
    return false;
}

static bool run_preprocessor(struct run *run, const struct d_text *text, struct error *error)
{
    run->input = tmpfile();
    run->complaints = tmpfile();
    if (!run->input || !run->complaints || !write_input(run->input, text) || pipe(run->output) != 0)
        return error_system(error, errno, "cannot prepare the preprocessor's input");
    pid_t child;
    int code = spawn(run, &child), status = -1;
    close(run->output[1]);
    if (code == 0)
        read_output(run);
    close(run->output[0]);
    if (code != 0) {
        error_begin(error, code, "-C cannot run cpp");
        return error_hint(
            error, "install it (on Debian, the package cpp), or preprocess the script elsewhere");
    }
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (run->result.failed)
        return error_no_memory(error);
    if (run->result.size > D_MAX_SOURCE_SIZE)
        return error_set(error, "the preprocessed program is larger than %d bytes",
                         D_MAX_SOURCE_SIZE);
    return status == 0 || refuse_input(run, text, error);
}

bool d_preprocess(struct d_compiler *compiler, struct d_text *text)
{
    struct run run = {0};
    if (strncmp(text->text, "#!", 2) == 0)
        buffer_printf(&run.result, "%.*s\n", (int)strcspn(text->text, "\n"), text->text);
    if (collect_arguments(compiler, text, &run) && run_preprocessor(&run, text, compiler->error)) {
        text->text = d_keep(compiler, run.result.data, run.result.size);
        text->size = (uint32_t)run.result.size;
    } else {
        compiler->failed = true;
    }
    if (run.input)
        fclose(run.input);
    if (run.complaints)
        fclose(run.complaints);
    VECTOR_FREE(&run.arguments);
    buffer_free(&run.result);
    return !compiler->failed;
}
