#include "tools/dtanalyze/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "tools/cli/report.h"
#include "tools/dtanalyze/interrupt.h"

enum {
    FEWEST_LINES_OF_A_FLOOD = 100000,
    MOST_LINES_COUNTED = 10000000,
    PAUSE_SECONDS = 2,
};

static bool prepare(void *context, const struct analyze_start *start, struct analyze_output *output,
                    struct error *error)
{
    struct session *session = context;
    struct cli_console *console = &session->console;
    /* In a comparison, the earlier capture has had its turn with the console. */
    session_close(session);
    *output = (struct analyze_output){.hooks.context = console};
    if (!cli_console_permit(start->program, start->is_untrusted, start->notes, &output->hooks,
                            error) ||
        !cli_console_open(console, session->settings->output, error))
        return false;
    output->sink =
        start->is_untrusted ? cli_console_guarded_sink(console) : cli_console_sink(console);
    bool is_pipe = start->source && start->source->kind == ANALYZE_PIPE;
    interrupt_watch(is_pipe && !start->status->is_seekable ? start->source->fd : -1);
    meter_attach(&session->meter, start->status, output);
    return true;
}

/* Leaves time to read the warning and press Ctrl-C, which then ends the process. */
static void warn_of_flood(const struct session *session, const struct analyze_query *query)
{
    const struct settings *settings = session->settings;
    uint64_t count = analyze_count_default_lines(query, MOST_LINES_COUNTED);
    if (count < FEWEST_LINES_OF_A_FLOOD)
        return;
    struct buffer captures = {0};
    for (size_t i = 0; i < settings->capture_count; i++) {
        buffer_add_char(&captures, ' ');
        escape_shell(&captures, settings->captures[i]);
    }
    note(&session->options.notes,
         "%s%" PRIu64 " lines follow in %d seconds, one for each event; Ctrl-C stops that\n"
         "for one screen: " PROGRAM_NAME " --summary%s",
         count >= MOST_LINES_COUNTED ? "at least " : "", count, PAUSE_SECONDS,
         buffer_text(&captures));
    buffer_free(&captures);
    struct sigaction earlier;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = SIG_DFL}, &earlier);
    sleep(PAUSE_SECONDS);
    sigaction(SIGINT, &earlier, NULL);
}

/* A document cannot be appended to, as text can. */
static bool empty_output(const struct session *session, struct error *error)
{
    int fd = session->console.first;
    struct stat status;
    if (fd == STDOUT_FILENO || (fstat(fd, &status) == 0 && !S_ISREG(status.st_mode)) ||
        ftruncate(fd, 0) == 0)
        return true;
    return error_system(error, errno, "cannot replace %s", session->settings->output);
}

static bool begin(void *context, const struct analyze_query *query, struct error *error)
{
    const struct session *session = context;
    if (!settings_is_text(session->settings))
        return empty_output(session, error);
    if (!session->settings->before && !settings_view(session->settings) &&
        isatty(session->console.current))
        warn_of_flood(session, query);
    return true;
}

void session_open(struct session *session, const struct settings *settings)
{
    *session = (struct session){
        .settings = settings,
        .options = {.from = settings->from,
                    .to = settings->to,
                    .narrowing = settings_narrowing(settings),
                    .format = settings->format,
                    .tuning = settings->tuning,
                    .stages = {prepare, begin, session},
                    .notes = cli_notes(PROGRAM_NAME),
                    .interrupted = interrupt_flag()},
        .console = {STDOUT_FILENO, STDOUT_FILENO},
    };
}

void session_close(struct session *session)
{
    meter_close(&session->meter);
    cli_console_close(&session->console);
}

struct analyze_source session_source(const struct session *session, const char *const *paths,
                                     size_t count)
{
    const struct cli_list *directories = &session->settings->debug_directories;
    const struct cli_list *maps = &session->settings->perf_maps;
    return (struct analyze_source){
        .kind = count > 0 ? ANALYZE_FILES : ANALYZE_NOTHING,
        .paths = {paths, count},
        .debug_directories = {directories->values.items, directories->values.count},
        .debug_servers = session->settings->debug_servers,
        .perf_maps = {maps->values.items, maps->values.count},
        .notes = session->options.notes,
    };
}

/* A pipe is opened here, so that Ctrl-C can end the wait on it. */
static bool open_if_pipe(struct analyze_source *source, const char *path, struct error *error)
{
    struct stat status;
    bool is_stdin = strcmp(path, "-") == 0;
    if (!is_stdin && !(stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return true;
    source->kind = ANALYZE_PIPE;
    source->fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    return source->fd >= 0 || error_system(error, errno, "cannot open %s", path);
}

static bool all_exist(const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (access(paths[i], F_OK) != 0)
            return false;
    return true;
}

struct analyze_capture *session_open_capture(const struct session *session,
                                             const char *const *paths, size_t count,
                                             struct error *error)
{
    struct analyze_source source = session_source(session, paths, count);
    if (count == 1 && !open_if_pipe(&source, paths[0], error))
        return NULL;
    struct analyze_capture *capture = analyze_open(&source, error);
    if (!capture && error->system_code == ENOENT && count > 1 && !all_exist(paths, count))
        error_add_detail(error,
                         "every word before -- is a capture: quote a clause as one word, and "
                         "put macro arguments after --");
    return capture;
}

bool session_print(struct session *session, const struct buffer *text, struct error *error)
{
    if (!cli_console_open(&session->console, session->settings->output, error))
        return false;
    struct print_sink sink = cli_console_sink(&session->console);
    return text->failed ? error_no_memory(error)
                        : sink.write(sink.context, text->data, text->size, error);
}

bool session_save(struct cli_output *output, const struct buffer *contents, struct error *error)
{
    return (file_write_all(output->fd, contents->data, contents->size) ||
            error_system(error, errno, "cannot write %s", output->path)) &&
           cli_output_commit(output, error);
}

int session_status(const struct session *session, const struct analyze_result *result)
{
    return session->settings->strict && result->is_incomplete ? CLI_INCOMPLETE
                                                              : result->exit_status;
}
