/*
 * Each query runs in a child process, exactly as it would from the command line. So Ctrl-C, a
 * second Ctrl-C and running out of memory end that query alone, and none leaves anything behind.
 */
#include "tools/dtanalyze/prompt/prompt.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/cli/report.h"
#include "tools/dtanalyze/prompt/editor.h"

struct prompt {
    struct settings settings; /* a copy that owns nothing, with the present window */
    int (*analyze)(const struct settings *settings);
    const struct capture_reader *reader;
    struct notes notes;
    uint32_t only_id; /* after .only, the settings point to these two */
    const char *only_text;
    struct arena arena;
    bool is_over;
    int status; /* the last that was not 0 */
};

struct query {
    struct d_source source; /* it has no text to list every probe */
    bool lists;
    struct analyze_why why;
    bool summary, strace, pstree;
    const char *const *macro_arguments;
    size_t macro_argument_count;
};

static int run_in_child(const struct prompt *prompt, struct query *query)
{
    struct settings settings = prompt->settings;
    struct cli_program *program = &settings.program;
    struct d_strings usual_arguments = program->macro_arguments;
    struct error error;
    setlocale(LC_CTYPE, "C");
    signal(SIGINT, SIG_DFL);
    program->sources.items = &query->source;
    program->sources.count = query->source.text != NULL;
    program->list = query->lists;
    settings.why = query->why;
    settings.summary = query->summary;
    settings.strace = query->strace;
    settings.pstree = query->pstree;
    program->verbose |= query->lists && query->source.text;
    if (!cli_program_load(program, &(struct cli_arguments){0}, 0, &error))
        return cli_fail(PROGRAM_NAME, &error);
    program->macro_arguments =
        query->macro_argument_count > 0
            ? (struct d_strings){query->macro_arguments, query->macro_argument_count}
            : usual_arguments;
    return prompt->analyze(&settings);
}

static bool ask(struct prompt *prompt, struct query query, struct error *error)
{
    fflush(stdout);
    pid_t child = fork();
    if (child < 0)
        return error_system(error, errno, "cannot start the query");
    if (child == 0)
        _exit(run_in_child(prompt, &query));
    int status;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR)
            return error_system(error, errno, "cannot wait for the query");
        prompt->is_over |= !isatty(STDIN_FILENO);
    }
    if (WIFSIGNALED(status))
        return error_set(error, "the query was ended: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) != 0)
        prompt->status = WEXITSTATUS(status);
    return true;
}

static bool list_probes(struct prompt *prompt, const char *const *operands, size_t count,
                        struct error *error)
{
    struct query query = {
        .source = {.flag = 'n', .name = "", .text = count > 0 ? operands[0] : NULL}, .lists = true};
    return ask(prompt, query, error);
}

static bool run_script(struct prompt *prompt, const char *const *operands, size_t count,
                       struct error *error)
{
    struct query query = {.source = {.flag = 's', .name = operands[0], .text = operands[0]},
                          .macro_arguments = operands + 1,
                          .macro_argument_count = count - 1};
    return ask(prompt, query, error);
}

static bool show_why(struct prompt *prompt, const char *const *operands, size_t count,
                     struct error *error)
{
    struct query query = {0};
    return settings_take_id(&query.why.tid, operands[0], error) &&
           (count < 2 || moment_parse(operands[1], &query.why.at, error)) &&
           ask(prompt, query, error);
}

static bool show_summary(struct prompt *prompt, const char *const *operands, size_t count,
                         struct error *error)
{
    (void)operands, (void)count;
    return ask(prompt, (struct query){.summary = true}, error);
}

static bool show_strace(struct prompt *prompt, const char *const *operands, size_t count,
                        struct error *error)
{
    (void)operands, (void)count;
    return ask(prompt, (struct query){.strace = true}, error);
}

static bool show_pstree(struct prompt *prompt, const char *const *operands, size_t count,
                        struct error *error)
{
    (void)operands, (void)count;
    return ask(prompt, (struct query){.pstree = true}, error);
}

static bool set_only(struct prompt *prompt, const char *const *operands, size_t count,
                     struct error *error)
{
    struct settings *settings = &prompt->settings;
    const char *kind = count > 0 ? operands[0] : "";
    bool is_id = strcmp(kind, "pid") == 0 || strcmp(kind, "tid") == 0;
    if (count == 1 ||
        (count == 2 && !is_id && strcmp(kind, "process") != 0 && strcmp(kind, "cgroup") != 0))
        return error_set(
            error, "type it as: .only pid 12, .only tid 13, .only process sh or .only cgroup /a");
    if (is_id && !settings_take_id(&prompt->only_id, operands[1], error))
        return false;
    if (count == 2 && !(prompt->only_text = arena_string(&prompt->arena, operands[1])))
        return error_no_memory(error);
    settings->pids.values.items = settings->tids.values.items = &prompt->only_id;
    settings->processes.values.items = settings->cgroups.values.items = &prompt->only_text;
    settings->pids.values.count = strcmp(kind, "pid") == 0;
    settings->tids.values.count = strcmp(kind, "tid") == 0;
    settings->processes.values.count = strcmp(kind, "process") == 0;
    settings->cgroups.values.count = strcmp(kind, "cgroup") == 0;
    return true;
}

/* `*time` stays as it is for an edge that is not set. */
static bool resolve(const struct prompt *prompt, const struct moment *moment, uint64_t *time,
                    struct error *error)
{
    const struct capture_info *info = capture_reader_info(prompt->reader);
    return moment->kind == MOMENT_UNSET ||
           moment_resolve(moment, info, capture_reader_status(prompt->reader), info->wall_offset,
                          time, error);
}

static bool set_window(struct prompt *prompt, const char *const *operands, size_t count,
                       struct error *error)
{
    const struct capture_status *status = capture_reader_status(prompt->reader);
    uint64_t start = status->start_time, end = status->end_time, from = start, to = end;
    struct moment edges[2] = {0};
    for (size_t i = 0; i < count; i++)
        if (!moment_parse(operands[i], &edges[i], error))
            return false;
    if (!resolve(prompt, &edges[0], &from, error) || !resolve(prompt, &edges[1], &to, error))
        return false;
    from = MAX_OF(from, start);
    to = MIN_OF(to, end);
    if (count > 0 && from >= to)
        return error_set(error, "that window holds none of the capture's %s",
                         moment_offset_text(end, start).text);
    prompt->settings.from = edges[0];
    prompt->settings.to = edges[1];
    note(&prompt->notes, "queries cover %s to %s of %s", moment_offset_text(from, start).text,
         moment_offset_text(to, start).text, moment_offset_text(end, start).text);
    return true;
}

static bool show_help(struct prompt *prompt, const char *const *operands, size_t count,
                      struct error *error)
{
    (void)prompt, (void)operands, (void)count;
    struct buffer text = {0};
    buffer_add_string(&text,
                      "Type a D program, such as: syscall:::entry { @[execname] = count(); }\n"
                      "An open { or a final \\ goes on to the next line. Tab completes, and\n"
                      "Ctrl-C ends a query.\n\n");
    for (const struct prompt_command *row = prompt_commands; row->name; row++)
        buffer_printf(&text, "  %-10s%-22s%s\n", row->name, row->operands, row->help);
    bool ok = cli_print(&text, error);
    buffer_free(&text);
    return ok;
}

static bool quit(struct prompt *prompt, const char *const *operands, size_t count,
                 struct error *error)
{
    (void)operands, (void)count, (void)error;
    prompt->is_over = true;
    return true;
}

const struct prompt_command prompt_commands[] = {
    {".probes", "[DESCRIPTION]", "list the probes, or some with their arguments", 0, 1,
     list_probes},
    {".run", "SCRIPT [ARGUMENT...]", "run a file, or a sample by its name", 1, SIZE_MAX,
     run_script},
    {".window", "[FROM [TO]]", "query only that time; alone, all of it", 0, 2, set_window},
    {".only", "[KIND VALUE]", "query one pid, tid, process or cgroup; alone, all", 0, 2, set_only},
    {".summary", "", "show what the capture holds", 0, 0, show_summary},
    {".strace", "", "show the system calls", 0, 0, show_strace},
    {".pstree", "", "show who started whom", 0, 0, show_pstree},
    {".why", "TID [TIME]", "follow a wait, or the window, to its cause", 1, 2, show_why},
    {".help", "", "print this help", 0, 0, show_help},
    {".quit", "", "leave, as Ctrl-D does", 0, 0, quit},
    {0},
};

static bool run_words(struct prompt *prompt, const struct words *words, struct error *error)
{
    size_t count = words->count - 1;
    for (const struct prompt_command *row = prompt_commands; row->name; row++) {
        if (strcmp(row->name, words->items[0]) != 0)
            continue;
        if (count < row->least || count > row->most)
            return error_set(error, "type it as: %s %s", row->name, row->operands);
        return row->run(prompt, (const char *const *)words->items + 1, count, error);
    }
    return error_set(error, "there is no command %s: .help lists them", words->items[0]);
}

static bool run_text(struct prompt *prompt, const char *text, struct error *error)
{
    if (strcmp(text, "help") == 0)
        return show_help(prompt, NULL, 0, error);
    if (strcmp(text, "quit") == 0 || strcmp(text, "exit") == 0)
        return quit(prompt, NULL, 0, error);
    if (text[0] != '.')
        return ask(prompt, (struct query){.source = {.flag = 'n', .name = "", .text = text}},
                   error);
    struct arena arena = {0};
    struct words words;
    bool ok = words_split(text, &arena, &words, error) && run_words(prompt, &words, error);
    arena_free(&arena);
    return ok;
}

static void trim_end(struct buffer *text)
{
    while (text->size > 0 && isspace((unsigned char)text->data[text->size - 1]))
        text->size--;
}

/* Readies the text for another line, if it wants one. */
static bool goes_on(struct buffer *text)
{
    trim_end(text);
    bool is_continued = text->size > 0 && text->data[text->size - 1] == '\\';
    text->size -= is_continued;
    bool is_open = buffer_text(text)[0] != '.' && analyze_is_unfinished(buffer_text(text));
    if (!(is_continued || is_open) || text->size > D_MAX_SOURCE_SIZE)
        return false;
    buffer_add_char(text, '\n');
    return true;
}

/* False if the query was given up. What is unfinished at the end of the input still runs. */
static bool read_query(struct prompt *prompt, struct editor *editor, struct buffer *text)
{
    const struct settings *settings = &prompt->settings;
    bool has_window = settings->from.kind != MOMENT_UNSET || settings->to.kind != MOMENT_UNSET;
    enum editor_event event = editor_read(editor, has_window ? "D window> " : "D> ", text);
    while (event == EDITOR_LINE && goes_on(text))
        event = editor_read(editor, "... ", text);
    bool is_terminal = isatty(STDIN_FILENO);
    if (event != EDITOR_LINE && is_terminal)
        fputc('\n', stderr);
    prompt->is_over = event == EDITOR_END || (event == EDITOR_INTERRUPT && !is_terminal);
    trim_end(text);
    return event != EDITOR_INTERRUPT && text->size > 0;
}

static void converse(struct prompt *prompt, struct editor *editor)
{
    struct error error;
    while (!prompt->is_over) {
        struct buffer text = {0};
        if (read_query(prompt, editor, &text)) {
            const char *query = buffer_text(&text);
            query += strspn(query, " \t");
            editor_remember(editor, query);
            if (!(text.failed ? error_no_memory(&error) : run_text(prompt, query, &error)))
                prompt->status = cli_fail(PROGRAM_NAME, &error);
        }
        buffer_free(&text);
    }
}

static bool check(const struct settings *settings, struct error *error)
{
    struct stat status;
    if (settings->program.sources.count > 0 || settings->program.list)
        return error_set(error, "--prompt asks for programs, so it takes no -n, -s or -l");
    if (settings_view(settings))
        return error_set(error, "--prompt does not go with %s; .help lists its own views",
                         settings_view(settings));
    for (size_t i = 0; i < settings->capture_count; i++)
        if (strcmp(settings->captures[i], "-") == 0 ||
            (stat(settings->captures[i], &status) == 0 && S_ISFIFO(status.st_mode)))
            return error_set(error, "--prompt reads the capture many times: save it to a file");
    return true;
}

static void on_interrupt(int number)
{
    (void)number;
}

int prompt_run(const struct settings *settings, int (*analyze)(const struct settings *settings))
{
    struct prompt prompt = {*settings, analyze, .notes = cli_notes(PROGRAM_NAME)};
    struct error error;
    if (!check(settings, &error))
        return cli_usage_error(PROGRAM_NAME, &error);
    const struct analyze_source source = {.kind = ANALYZE_FILES,
                                          .paths = {settings->captures, settings->capture_count}};
    struct analyze_capture *capture = analyze_open(&source, &error);
    if (!capture)
        return cli_fail(PROGRAM_NAME, &error);
    prompt.reader = analyze_reader(capture);
    const struct capture_status *status = capture_reader_status(prompt.reader);
    bool is_terminal = isatty(STDIN_FILENO);
    if (is_terminal)
        note(&prompt.notes, "%u probes over %s; type a D program, or .help",
             capture_reader_probe_count(prompt.reader),
             moment_offset_text(status->end_time, status->start_time).text);

    /* Without SA_RESTART, so that Ctrl-C breaks the wait for a key. */
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    struct editor *editor = editor_open(capture);
    if (editor)
        converse(&prompt, editor);
    else
        error_begin_no_memory(&error);
    int result = !editor ? cli_fail(PROGRAM_NAME, &error) : is_terminal ? 0 : prompt.status;
    editor_close(editor);
    arena_free(&prompt.arena);
    analyze_close(capture);
    return result;
}
