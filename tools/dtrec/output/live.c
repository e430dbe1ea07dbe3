#include "tools/dtrec/output/live.h"

#include <errno.h>
#include <unistd.h>

#include "base/thread.h"
#include "record/output/relay.h"
#include "tools/cli/console.h"

#define MOST_BYTES_HELD (64 * MIB)

struct live {
    struct live_setup setup;
    struct cli_console console;
    struct relay *relay;
    int fd;
    pthread_t thread;

    bool has_input;
    _Atomic uint64_t progress;
    const char *_Atomic stop_reason;
    bool ok;
    struct analyze_result result;
    struct error error;
};

bool live_is_needed(const struct live_setup *setup)
{
    return setup->settings->live || analyze_find_action(setup->program, D_ACTION_EXIT) ||
           (setup->store.snapshot && analyze_find_action(setup->program, D_ACTION_SNAPSHOT));
}

static void take_progress(void *context, uint64_t time)
{
    ((struct live *)context)->progress = time;
}

static void take_snapshot(void *context, uint64_t time)
{
    const struct store *store = &((const struct live *)context)->setup.store;
    if (store->snapshot)
        store->snapshot(store->sink.context, time);
}

static void take_exit(void *context)
{
    ((struct live *)context)->stop_reason = "the program called exit()";
}

static bool follow(struct live *live, struct analyze_capture *capture)
{
    bool is_shown = live->setup.settings->live;
    const struct analyze_options options = {
        .output = {.sink = is_shown ? cli_console_sink(&live->console) : (struct print_sink){0},
                   .hooks = live->setup.hooks,
                   .observer = {take_progress, take_snapshot, take_exit, live}},
        .notes = is_shown ? live->setup.notes : (struct notes){0},
    };
    struct analyze_query *query =
        analyze_follow(capture, live->setup.program, is_shown, &options, &live->error);
    bool ok = query && analyze_run(query, &live->result, &live->error);
    analyze_query_close(query);
    return ok;
}

static void *run(void *context)
{
    struct live *live = context;
    const struct analyze_source source = {ANALYZE_PIPE, "the live output", .fd = live->fd};
    struct analyze_capture *capture = analyze_open(&source, &live->error);
    live->ok = capture && follow(live, capture);
    analyze_close(capture);
    close(live->fd);
    if (!live->ok)
        live->stop_reason = live->error.system_code == EPIPE ? "the output was closed"
                                                             : "the program could not be run";
    return NULL;
}

static bool start(struct live *live, struct error *error)
{
    live->setup.hooks.context = &live->console;
    if (!cli_console_open(&live->console, live->setup.settings->text_path, error))
        return false;
    if (!(live->relay = relay_open(MOST_BYTES_HELD, &live->fd, error)))
        return false;
    if (thread_start(&live->thread, run, live, error))
        return true;
    close(live->fd);
    relay_close(live->relay);
    return false;
}

struct live *live_open(const struct live_setup *setup, struct error *error)
{
    struct live *live = calloc(1, sizeof *live);
    if (!live) {
        error_begin_no_memory(error);
        return NULL;
    }
    live->setup = *setup;
    if (start(live, error))
        return live;
    cli_console_close(&live->console);
    free(live);
    return NULL;
}

bool live_write(struct live *live, const void *bytes, size_t size, struct error *error)
{
    live->has_input = true;
    return relay_write(live->relay, bytes, size, error);
}

void live_end_round(struct live *live, struct capture_writer *writer)
{
    relay_end_round(live->relay, writer);
}

uint64_t live_progress(const struct live *live)
{
    return live->progress;
}

const char *live_stop_reason(const struct live *live)
{
    return live->stop_reason;
}

bool live_close(struct live *live, int *status, struct error *error)
{
    relay_close(live->relay);
    pthread_join(live->thread, NULL);
    if (live->result.has_exited)
        *status = live->result.exit_status;
    /* A recording that never began has its own error; `| head` is none. */
    bool ok = live->ok || !live->has_input || live->error.system_code == EPIPE;
    if (!ok)
        *error = live->error;
    cli_console_close(&live->console);
    free(live);
    return ok;
}
