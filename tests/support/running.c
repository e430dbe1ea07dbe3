#include "tests/support/running.h"

#include <unistd.h>

static bool keep_output(void *buffer, const void *bytes, size_t size, struct error *error)
{
    (void)error;
    buffer_add(buffer, bytes, size);
    return true;
}

static void keep_note(void *buffer, const char *text)
{
    buffer_printf(buffer, "%s\n", text);
}

static bool run_program(const struct run_request *request, struct replay_setup *setup,
                        struct run_outcome *outcome)
{
    struct error *error = &outcome->error;
    struct d_source source = {.flag = 'n', .name = "", .text = request->program};
    struct d_request compilation = {.sources = &source, .source_count = 1};

    if ((request->from && !moment_parse(request->from, &setup->from, error)) ||
        (request->to && !moment_parse(request->to, &setup->to, error)))
        return false;

    struct d_program *program = catalog_compile(setup->catalog, &compilation, error);
    if (!program)
        return false;
    setup->program = program;

    struct replay *replay = replay_open(setup, error);
    bool ok = replay && replay_run(replay, &outcome->result, error);
    replay_close(replay);
    d_program_free(program);
    return ok;
}

void run_over_capture(const struct run_request *request, struct run_outcome *outcome)
{
    struct catalog catalog = {0};
    struct replay_setup setup = {.catalog = &catalog,
                                 .sink = {keep_output, &outcome->out, false},
                                 .notes = {keep_note, &outcome->notes},
                                 .tuning = request->tuning};

    *outcome = (struct run_outcome){0};
    lseek(request->fd, 0, SEEK_SET);
    setup.feed = feed_open_fd(request->fd, "the capture", &outcome->error);
    outcome->ok = setup.feed && catalog_open(&catalog, feed_reader(setup.feed), &outcome->error) &&
                  run_program(request, &setup, outcome);
    catalog_close(&catalog);
    feed_close(setup.feed);
}

void run_outcome_free(struct run_outcome *outcome)
{
    buffer_free(&outcome->out);
    buffer_free(&outcome->notes);
}
