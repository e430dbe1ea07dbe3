/* What is printed of recorded events: stacks, symbols, flow and time. */
#include <stdio.h>

#include "base/units.h"
#include "format/writer.h"
#include "tests/support/running.h"
#include "tests/support/unit.h"

enum {
    CALL,
    RETURN,
    SYSTEM_CALL,
    SYSTEM_RETURN,
};

struct sample {
    uint32_t probe, process;
    enum capture_stack_end end;
};

static void add_probes(struct capture_writer *writer)
{
    static const struct capture_field fields[] = {{.name = "arg0"},
                                                  {"ustack", FIELD_STACK, 0, 0, 100}};
    static const struct capture_argument arguments[] = {{"long", 0}};
    struct error error;

    for (uint32_t i = CALL; i <= SYSTEM_RETURN; i++) {
        struct capture_probe probe = {.id = 10 + i,
                                      .provider = i / 2 ? "syscall" : "app",
                                      .function = i / 2 ? "write" : "work",
                                      .name = i % 2 ? "return" : "entry",
                                      .arguments = arguments,
                                      .argument_count = 1,
                                      .fields = fields,
                                      .field_count = 2};
        assert_true(capture_writer_add_probe(writer, &probe, &error));
    }
}

/* Each process has the binary at an address and under a path of its own. */
static void add_sample(struct capture_writer *writer, const struct sample *sample, uint64_t time)
{
    uint64_t base = (uint64_t)sample->process << 20;
    struct capture_file binary = {.path = sample->process == 1 ? "/bin/app" : "/opt/app"};
    uint32_t file = capture_define_file(writer, &binary);
    const struct capture_frame frames[] = {{file, 0x110}, {file, 0x100}, {file, 0x900}, {0, 0xabc}};
    struct capture_thread thread = {.incarnation = sample->process, .space = sample->process};

    capture_define_symbol(writer, &(struct capture_symbol){file, 0, 0x100, "main"});
    capture_define_symbol(writer, &(struct capture_symbol){file, 0x100, 0x100, "two\nlines"});
    capture_define_mapping(writer,
                           &(struct capture_mapping){thread.space, 0, base, base + 4096, 0, file});

    const uint64_t values[] = {
        base + 0x20,
        capture_define_stack(writer, &(struct capture_stack){frames, 4, .end = sample->end})};
    capture_stream_append(capture_writer_stream(writer, 0), sample->probe, time,
                          capture_define_thread(writer, &thread), values);
}

/* Each sample gets a segment to itself, so no id means the same twice. */
static void assert_prints(const struct sample *samples, size_t count, const char *program,
                          const char *expected)
{
    FILE *file = tmpfile();
    int fd = fileno(file);
    struct capture_info info = {.cpu_count = 1,
                                .wall_offset = (int64_t)(NS_PER_SECOND * 86400 * 365),
                                .utc_offset = -3600,
                                .time_zone = "AZOT"};
    struct error error;
    struct capture_writer *writer = capture_writer_open(&info, capture_sink_for_fd(&fd), &error);
    struct run_outcome outcome;

    add_probes(writer);
    for (size_t i = 0; i < count; i++) {
        add_sample(writer, &samples[i], i + 1);
        assert_true(capture_writer_end_round(writer, i + 1, info.wall_offset, &error));
        capture_writer_end_segment(writer);
    }
    assert_true(capture_writer_finish(writer, "done", &error));
    capture_writer_close(writer);
    run_over_capture(&(struct run_request){.fd = fd, .program = program}, &outcome);
    assert_string_equal(outcome.ok ? buffer_text(&outcome.out) : outcome.error.message, expected);
    run_outcome_free(&outcome);
    fclose(file);
}

static const struct sample three_calls[] = {
    {CALL, 1, STACK_WHOLE}, {CALL, 2, STACK_WHOLE}, {CALL, 1, STACK_BROKEN}};

UNIT(equal_stacks_are_one_key_and_broken_ones_are_marked)
{
    assert_prints(three_calls, 3, "app::: { @[ustack()] = count(); }",
                  "\n\n"
                  "              app`two\\nlines+0x10\n"
                  "              app`main+0x100\n"
                  "              app`0x900\n"
                  "              0xabc\n"
                  "              [incomplete]\n"
                  "                1\n"
                  "\n"
                  "              app`two\\nlines+0x10\n"
                  "              app`main+0x100\n"
                  "              app`0x900\n"
                  "              0xabc\n"
                  "                2\n");
}

UNIT(a_short_stack_is_whole_if_it_has_all_that_was_asked_for)
{
    assert_prints(three_calls, 3,
                  "#pragma D option quiet\napp::: { @[ustack(1)] = count(); } END { "
                  "printa(\"%-2k%@d\", @); }",
                  "\n  app`two\\nlines+0x10\n3\n");
}

UNIT(symbols_are_one_key_wherever_they_were_mapped)
{
    assert_prints(three_calls, 3,
                  "#pragma D option quiet\n"
                  "app::: { @[umod(arg0), ufunc(arg0), uaddr(arg0), ufunc(5)] = count(); }"
                  "END { printa(\"%A %A %A %A %@d\", @); }",
                  "app app`main app`main+0x20 0x5 3\n");
}

UNIT(times_are_in_the_recorded_zone)
{
    assert_prints(three_calls, 1,
                  "app:::entry { printf(\"%Y, %T, %A\", walltimestamp, walltimestamp, arg0); }",
                  "CPU     ID                    FUNCTION:NAME\n"
                  "  0     10                       work:entry "
                  "1970 Dec 31 23:00:00, Thu, 31 Dec 1970 23:00:00 AZOT, app`main+0x20\n\n");
}

UNIT(flow_is_indented_for_each_thread)
{
    static const struct sample samples[] = {
        {CALL, 1, 0},   {SYSTEM_CALL, 1, 0}, {CALL, 2, 0},  {SYSTEM_RETURN, 1, 0},
        {RETURN, 2, 0}, {RETURN, 2, 0},      {RETURN, 1, 0}};

    assert_prints(samples, COUNT_OF(samples),
                  "#pragma D option flowindent\n#pragma D option quiet\n"
                  "app:::, syscall::: { trace(\"a\"); } syscall::: { trace(\"b\"); }",
                  "CPU FUNCTION                                 \n"
                  "  0  -> work                                  a\n"
                  "  0    => write                               a\n"
                  "  0      | write:entry                        b\n"
                  "  0  -> work                                  a\n"
                  "  0      | write:return                       a\n"
                  "  0    <= write                               b\n"
                  "  0  <- work                                  a\n"
                  "  0  <- work                                  a\n"
                  "  0  <- work                                  a\n\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_are_one_key_and_broken_ones_are_marked),
        cmocka_unit_test(a_short_stack_is_whole_if_it_has_all_that_was_asked_for),
        cmocka_unit_test(symbols_are_one_key_wherever_they_were_mapped),
        cmocka_unit_test(times_are_in_the_recorded_zone),
        cmocka_unit_test(flow_is_indented_for_each_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
