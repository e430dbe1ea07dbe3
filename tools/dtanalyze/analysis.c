#include "tools/dtanalyze/analysis.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbolize/debug/library.h"
#include "tools/dtanalyze/advice.h"
#include "tools/dtanalyze/interrupt.h"

static bool explain_stray_operand(const struct settings *settings, struct error *error)
{
    if (error->system_code == ENOENT && settings->capture_count > 1)
        error_add_detail(error,
                         "every word before -- is a capture: quote a clause as one word, and "
                         "put macro arguments after --");
    return false;
}

/* A pipe is opened here, so that Ctrl-C can end the wait on it. */
static bool open_capture(struct analysis *analysis, struct error *error)
{
    const struct settings *settings = analysis->settings;
    if (settings->capture_count == 0)
        return catalog_open(&analysis->catalog, NULL, error);
    const char *path = settings->captures[0];
    struct stat status;
    if (settings->capture_count == 1 && strcmp(path, "-") == 0) {
        analysis->fd = STDIN_FILENO;
        analysis->feed = feed_open_fd(STDIN_FILENO, "standard input", error);
    } else if (settings->capture_count == 1 && stat(path, &status) == 0 &&
               S_ISFIFO(status.st_mode)) {
        if ((analysis->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
            return error_system(error, errno, "cannot open %s", path);
        analysis->feed = feed_open_fd(analysis->fd, path, error);
    } else {
        analysis->feed = feed_open(settings->captures, settings->capture_count, error);
    }
    if (!analysis->feed)
        return explain_stray_operand(settings, error);
    return catalog_open(&analysis->catalog, feed_reader(analysis->feed), error);
}

static bool open_debug_files(struct analysis *analysis, struct error *error)
{
    const struct cli_list *directories = &analysis->settings->debug_directories;
    struct debug_sources sources = {{directories->values.items, directories->values.count},
                                    analysis->settings->debug_servers};
    if (sources.directories.count == 0 && !sources.servers)
        return true;
    analysis->debug_files = debug_library_open(&sources, &analysis->notes, error);
    return analysis->debug_files != NULL;
}

bool analysis_open(struct analysis *analysis, const struct settings *settings, struct notes notes,
                   struct error *error)
{
    *analysis = (struct analysis){
        .settings = settings,
        .notes = notes,
        .fd = -1,
        .console = {STDOUT_FILENO, STDOUT_FILENO},
    };
    return open_debug_files(analysis, error) && open_capture(analysis, error);
}

void analysis_close(struct analysis *analysis)
{
    replay_close(analysis->replay);
    meter_close(&analysis->meter);
    cli_console_close(&analysis->console);
    if (analysis->program)
        d_program_free(analysis->program);
    debug_library_close(analysis->debug_files);
    buffer_free(&analysis->record_command);
    catalog_close(&analysis->catalog);
    feed_close(analysis->feed);
}

bool analysis_compile(struct analysis *analysis, struct error *error)
{
    struct catalog *catalog = &analysis->catalog;
    struct d_request *request = &analysis->request;
    *request = cli_program_request(&analysis->settings->program);
    request->notes = analysis->notes;
    if (!catalog_complete_request(catalog, request, &analysis->is_own, error))
        return false;
    advice_record_command(request, catalog->info, &analysis->record_command);
    if (!analysis->record_command.failed)
        catalog->record_command = buffer_text(&analysis->record_command);
    analysis->program = catalog_compile(catalog, request, error);
    if (!analysis->program && request->is_untrusted)
        error_add_context(error, "the capture's program");
    return analysis->program != NULL;
}

static bool make_setup(struct analysis *analysis, struct replay_setup *setup, struct error *error)
{
    const struct settings *settings = analysis->settings;
    *setup = (struct replay_setup){
        .program = analysis->program,
        .catalog = &analysis->catalog,
        .feed = analysis->feed,
        .is_own = analysis->is_own,
        .purpose = analysis->purpose,
        .player = analysis->player,
        .from = settings->from,
        .to = settings->to,
        .tuning = settings->tuning,
        .debug_files = analysis->debug_files,
        .notes = analysis->notes,
        .hooks.context = &analysis->console,
    };
    if (!settings->program.compile_only && analysis->purpose != REPLAY_SHARE &&
        !(cli_console_permit(analysis->program, analysis->request.is_untrusted, &analysis->notes,
                             &setup->hooks, error) &&
          cli_console_open(&analysis->console, settings->output, error)))
        return false;
    setup->sink = analysis->request.is_untrusted ? cli_console_guarded_sink(&analysis->console)
                                                 : cli_console_sink(&analysis->console);
    bool is_pipe = analysis->feed && !capture_reader_status(analysis->catalog.reader)->is_seekable;
    setup->interrupted = interrupt_watch(is_pipe ? analysis->fd : -1);
    return true;
}

bool analysis_prepare(struct analysis *analysis, const struct print_style *style,
                      struct error *error)
{
    struct replay_setup setup;
    if (!make_setup(analysis, &setup, error))
        return false;
    setup.style = style;
    if (analysis->purpose != REPLAY_SHARE)
        meter_attach(&analysis->meter, &setup);
    return (analysis->replay = replay_open(&setup, error)) != NULL;
}

int analysis_status(const struct analysis *analysis, const struct replay_result *result)
{
    return analysis->settings->strict && result->is_incomplete ? CLI_INCOMPLETE
                                                               : result->exit_status;
}
