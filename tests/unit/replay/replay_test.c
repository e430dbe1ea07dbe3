/* Programs over a capture whose every time is known. */
#include <stdio.h>
#include <unistd.h>

#include "analyze/replay/replay.h"
#include "format/writer.h"
#include "tests/support/unit.h"

#define START (100 * NS_PER_SECOND)
#define AT(milliseconds) (START + (uint64_t)(milliseconds)*NS_PER_MS)
#define NOON_IN_1970 ((int64_t)(NS_PER_SECOND * 12 * 3600 - START))

/* For 4 s, job:::begin fires every 100 ms from time 0, and job:::end 150 ms after each. */
struct scene {
    const char *program, *from, *to;
    struct capture_loss loss;
    struct capture_edits edits;
    uint64_t attach_time, last_watermark;
    int64_t clock_step; /* at 2 s */
    bool is_interrupted;
};

struct outcome {
    struct buffer out, notes;
    struct analyze_result result;
    struct error error;
    bool ok;
};

static void add_probes(struct capture_writer *writer, const struct scene *scene)
{
    static const struct capture_field fields[] = {{.name = "arg0"}};
    static const struct capture_argument arguments[] = {{"int", 0}};
    struct error error;
    for (uint32_t i = 0; i < 2; i++) {
        struct capture_probe probe = {.id = 10 + i,
                                      .provider = "job",
                                      .name = i ? "end" : "begin",
                                      .arguments = arguments,
                                      .argument_count = 1,
                                      .fields = fields,
                                      .field_count = 1,
                                      .attach_time = scene->attach_time};
        assert_true(capture_writer_add_probe(writer, &probe, &error));
    }
}

static void add_round(struct capture_writer *writer, const struct scene *scene, uint64_t second)
{
    struct error error;
    for (uint64_t time = second * 1000; time < second * 1000 + 1000; time += 50) {
        uint32_t probe = time % 100 != 0;
        if (time == 50)
            continue;
        uint64_t job = (time - 150 * probe) / 100;
        struct capture_thread thread = {.incarnation = 1 + job % 2, .space = 1, .execname = "job"};
        capture_stream_append(capture_writer_stream(writer, probe), probe, AT(time),
                              capture_define_thread(writer, &thread), &job);
    }
    if (scene->loss.count > 0 && (scene->loss.from - START) / NS_PER_SECOND == second)
        capture_writer_add_loss(writer, &scene->loss);
    assert_true(capture_writer_end_round(writer, AT(second * 1000 + 1000) - (second < 3),
                                         NOON_IN_1970 + (second >= 2 ? scene->clock_step : 0),
                                         &error));
}

static void write_capture(int fd, const struct scene *scene)
{
    struct error error;
    struct capture_info info = {
        .cpu_count = 2, .start_time = START, .wall_offset = NOON_IN_1970, .edits = scene->edits};
    struct capture_writer *writer = capture_writer_open(&info, capture_sink_for_fd(&fd), &error);
    assert_non_null(writer);
    add_probes(writer, scene);
    for (uint64_t second = 0; second < 4; second++)
        add_round(writer, scene, second);
    if (scene->last_watermark)
        assert_true(capture_writer_end_round(writer, scene->last_watermark, NOON_IN_1970, &error));
    assert_true(capture_writer_finish(writer, "done", &error));
    capture_writer_close(writer);
}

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

static void run_program(struct replay_setup *setup, const struct scene *scene,
                        struct outcome *outcome)
{
    static const char *const quiet[] = {"quiet"};
    struct d_source source = {.flag = 'n', .name = "", .text = scene->program};
    struct d_request request = {.sources = &source, .source_count = 1, .options = {quiet, 1}};
    struct d_program *program = catalog_compile(setup->catalog, &request, &outcome->error);
    assert_non_null(program);
    setup->program = program;
    assert_true(!scene->from || moment_parse(scene->from, &setup->from, &outcome->error));
    assert_true(!scene->to || moment_parse(scene->to, &setup->to, &outcome->error));
    struct replay *replay = replay_open(setup, &outcome->error);
    outcome->ok = replay && replay_run(replay, &outcome->result, &outcome->error);
    replay_close(replay);
    d_program_free(program);
}

static void play(const struct scene *scene, struct outcome *outcome)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    write_capture(fileno(file), scene);
    assert_int_equal(lseek(fileno(file), 0, SEEK_SET), 0);
    struct catalog catalog;
    atomic_bool interrupted = scene->is_interrupted;
    struct replay_setup setup = {
        .catalog = &catalog,
        .feed = feed_open_fd(fileno(file), "scene", &outcome->error),
        .sink = {.write = keep_output, .context = &outcome->out},
        .notes = {keep_note, &outcome->notes},
        .interrupted = &interrupted,
    };
    assert_non_null(setup.feed);
    assert_true(catalog_open(&catalog, feed_reader(setup.feed), &outcome->error));
    run_program(&setup, scene, outcome);
    catalog_close(&catalog);
    feed_close(setup.feed);
    fclose(file);
}

static void expect(struct scene scene, const char *out, const char *notes)
{
    struct outcome outcome = {0};
    play(&scene, &outcome);
    assert_string_equal(outcome.ok ? "" : outcome.error.message, "");
    assert_string_equal(buffer_text(&outcome.out), out);
    assert_string_equal(buffer_text(&outcome.notes), notes);
    assert_int_equal(outcome.result.is_incomplete, notes[0] != '\0');
    buffer_free(&outcome.out);
    buffer_free(&outcome.notes);
}

static void expect_failure(struct scene scene, const char *part)
{
    struct outcome outcome = {0};
    play(&scene, &outcome);
    assert_false(outcome.ok);
    assert_non_null(strstr(outcome.error.message, part));
    buffer_free(&outcome.out);
    buffer_free(&outcome.notes);
}

#define COUNT "job:::begin { @ = count(); } END { printa(\"%@d\", @); }"
#define RATE "job:::begin { @ = count(); } tick-1s { printa(\"%@d \", @); clear(@); }"
#define PAIRS                                                                                \
    "job:::begin { self->t = timestamp; } job:::end /self->t/ { @ = count(); self->t = 0; }" \
    "END { printa(\"%@d\", @); }"

UNIT(ticks_cut_the_capture_into_equal_parts)
{
    expect((struct scene){.program = RATE}, "10 10 10 10 \n", "");
    expect((struct scene){.program = "tick-2s { printf(\"b\"); } tick-1s { printf(\"a\"); }"},
           "abaaba\n", "");
    expect((struct scene){.program = COUNT " tick-1500ms { exit(0); }"}, "15\n", "");
}

UNIT(adjacent_windows_add_up)
{
    expect((struct scene){.program = COUNT, .to = "1.2s"}, "12\n", "");
    expect((struct scene){.program = COUNT, .from = "1.2s", .to = "-1s"}, "18\n", "");
    expect((struct scene){.program = COUNT, .from = "-1s"}, "10\n", "");
    expect((struct scene){.program = RATE, .from = "1s", .to = "3s"}, "10 10 \n", "");
}

UNIT(a_request_that_straddles_the_edge_is_counted)
{
    expect((struct scene){.program = PAIRS, .from = "1.01s", .to = "1.06s"}, "1\n", "");
}

UNIT(wall_clock_times_follow_a_step)
{
    expect((struct scene){.program = COUNT, .from = "12:00:03"}, "10\n", "");
    expect((struct scene){.program = COUNT, .to = "12:00:03.5", .clock_step = NS_PER_SECOND},
           "25\n", "");
    expect((struct scene){.program = COUNT, .from = "12:01:03", .clock_step = 60 * NS_PER_SECOND},
           "10\n", "");
}

UNIT(a_window_outside_the_capture_is_refused)
{
    expect_failure((struct scene){.program = COUNT, .from = "5s"}, "after the end");
    expect_failure((struct scene){.program = COUNT, .from = "13:00"}, "after the end");
    expect_failure((struct scene){.program = COUNT, .to = "-5s"}, "before the start");
    expect_failure((struct scene){.program = COUNT, .from = "2s", .to = "1s"}, "must come before");
}

UNIT(loss_is_reported_where_it_matters)
{
    const struct capture_loss loss = {.cause = LOSS_RING_FULL, 1, 7, AT(1210), AT(1220)};
#define LOST                                                                                  \
    "7 events lost on CPU 1 between 1.210s and 1.220s: the ring was full (dtrec -b makes it " \
    "larger)\n"
    expect((struct scene){.program = COUNT, .loss = loss}, "40\n", LOST);
    expect((struct scene){.program = COUNT, .loss = loss, .to = "1s"}, "10\n", "");
    expect((struct scene){.program = COUNT, .loss = loss, .from = "2s"}, "20\n", "");
    expect((struct scene){.program = PAIRS, .loss = loss}, "39\n",
           LOST "line 1: 2 firings read self-> state from before a gap, which may be stale\n");

    struct capture_loss of_probes = loss;
    of_probes.probe_count = 1;
    expect((struct scene){.program = COUNT, .loss = of_probes}, "40\n", LOST);
    of_probes.first_probe = 1;
    expect((struct scene){.program = COUNT, .loss = of_probes}, "40\n", "");
    /* A range that the capture does not have confines nothing. */
    of_probes.probe_count = UINT32_MAX;
    expect((struct scene){.program = COUNT, .loss = of_probes}, "40\n", LOST);
}

UNIT(a_claim_of_centuries_is_not_ticked_through)
{
    expect_failure((struct scene){.program = RATE, .last_watermark = INT64_MAX},
                   "ticks would fire");
    expect((struct scene){.program = COUNT, .last_watermark = INT64_MAX}, "40\n", "");
}

UNIT(late_probes_and_cuts_are_named)
{
    static const char *const cuts[] = {"pid 12"};
    expect((struct scene){.program = COUNT, .attach_time = AT(500)}, "40\n",
           "results may undercount: job:::begin was attached late, at 0.500s\n");
    expect((struct scene){.program = COUNT, .attach_time = AT(500), .from = "1s"}, "30\n", "");
    expect((struct scene){.program = COUNT, .edits.processes = {cuts, 1}}, "40\n",
           "results may undercount: the capture was cut down to pid 12\n");
}

UNIT(redacted_data_is_not_compared_with_literals)
{
    static const char *const kept[] = {"job"};
    const struct capture_edits edits = {.redacted = REDACTED_COMMANDS, .kept = {kept, 1}};
    static const char *const refused[] = {
        "job:::begin /execname == \"sh\"/ {}",
        "job:::begin /strstr(execname, \"job\") != NULL/ {}",
        "string s; job:::end /\"SH\" != s/ {} job:::begin { this->s = toupper(execname); s = "
        "this->s; }",
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        expect_failure((struct scene){.program = refused[i], .edits = edits}, "redacted");
    expect(
        (struct scene){
            .program = "job:::begin /execname == \"job\" && probename == \"begin\" && arg0 == 3/"
                       "{ printf(\"%s\", execname); }",
            .edits = edits},
        "job\n", "");
}

UNIT(an_interrupted_replay_ends_and_says_so)
{
    expect((struct scene){.program = "job:::begin {} END { printf(\"end\"); }",
                          .is_interrupted = true},
           "end\n", "interrupted at 0.000s of 4.000s: the results cover only that part\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_cut_the_capture_into_equal_parts),
        cmocka_unit_test(adjacent_windows_add_up),
        cmocka_unit_test(a_request_that_straddles_the_edge_is_counted),
        cmocka_unit_test(wall_clock_times_follow_a_step),
        cmocka_unit_test(a_window_outside_the_capture_is_refused),
        cmocka_unit_test(loss_is_reported_where_it_matters),
        cmocka_unit_test(a_claim_of_centuries_is_not_ticked_through),
        cmocka_unit_test(late_probes_and_cuts_are_named),
        cmocka_unit_test(redacted_data_is_not_compared_with_literals),
        cmocka_unit_test(an_interrupted_replay_ends_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
