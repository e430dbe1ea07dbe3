/* The analyzer through its one header, over a capture that exists only in memory. */
#include "analyze/analyze.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "format/writer.h"
#include "tests/support/unit.h"

#define START (100 * NS_PER_SECOND)
#define COUNT "job:::begin { @ = count(); } END { printa(\"%@d\", @); }"

static unsigned threads_asked_for;

/* The test is linked so that this takes every call. No thread starts, as in a browser. */
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    (void)thread, (void)attributes, (void)run, (void)argument;
    threads_asked_for++;
    return ENOSYS;
}

static bool keep_bytes(void *buffer, const void *bytes, size_t size, struct error *error)
{
    (void)error;
    buffer_add(buffer, bytes, size);
    return true;
}

/* For 4 s, job:::begin fires `rate` times a second, and arg0 counts from 1. */
static struct buffer make_capture(uint64_t rate)
{
    static const struct capture_field fields[] = {{.name = "arg0"}};
    static const struct capture_argument arguments[] = {{"int", 0}};
    const struct capture_probe probe = {.id = 10,
                                        .provider = "job",
                                        .name = "begin",
                                        .arguments = arguments,
                                        .argument_count = 1,
                                        .fields = fields,
                                        .field_count = 1};
    const struct capture_thread thread = {.incarnation = 1, .space = 1, .execname = "job"};
    struct buffer bytes = {0};
    struct error error;
    struct capture_writer *writer =
        capture_writer_open(&(struct capture_info){.cpu_count = 1, .start_time = START},
                            (struct capture_sink){keep_bytes, &bytes}, &error);
    assert_non_null(writer);
    assert_true(capture_writer_add_probe(writer, &probe, &error));
    for (uint64_t second = 0, job = 1; second < 4; second++) {
        uint64_t time = START + second * NS_PER_SECOND;
        for (uint64_t i = 1; i <= rate; i++, job++)
            capture_stream_append(capture_writer_stream(writer, 0), 0, time + i * NS_PER_MS,
                                  capture_define_thread(writer, &thread), &job);
        assert_true(capture_writer_end_round(writer, time + NS_PER_SECOND, 0, &error));
    }
    assert_true(capture_writer_finish(writer, "done", &error));
    capture_writer_close(writer);
    return bytes;
}

struct bench {
    struct buffer bytes, out;
    struct analyze_capture *capture;
    struct analyze_options options;
    struct analyze_result result;
    struct d_source program;
    struct error error;
};

static void open_bench(struct bench *bench, uint64_t rate)
{
    *bench = (struct bench){
        .bytes = make_capture(rate),
        .options = {.tuning.thread_count = 1, .output.sink = {keep_bytes, &bench->out}},
    };
    const struct analyze_source source = {ANALYZE_MEMORY, "jobs.dtr", .bytes = bench->bytes.data,
                                          .size = bench->bytes.size};
    assert_non_null(bench->capture = analyze_open(&source, &bench->error));
}

static void close_bench(struct bench *bench)
{
    analyze_close(bench->capture);
    buffer_free(&bench->bytes);
    buffer_free(&bench->out);
    assert_int_equal(threads_asked_for, 0);
}

static struct analyze_query *compile(struct bench *bench, const char *text)
{
    static const char *const quiet[] = {"quiet"};
    bench->program = (struct d_source){.flag = 'n', .name = "", .text = text};
    const struct d_request request = {&bench->program, 1, .options = {quiet, 1}};
    return analyze_compile(bench->capture, &request, &bench->options, &bench->error);
}

/* Runs and closes the query. Gives its output, or the error. */
static const char *run(struct bench *bench, struct analyze_query *query)
{
    bench->out.size = 0;
    bool ok = query && analyze_run(query, &bench->result, &bench->error);
    analyze_query_close(query);
    return ok ? buffer_text(&bench->out) : bench->error.message;
}

static const char *ask(struct bench *bench, const char *text)
{
    return run(bench, compile(bench, text));
}

static void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in: %s", part, text);
}

UNIT(one_capture_answers_many_queries)
{
    struct bench bench;
    open_bench(&bench, 10);
    assert_string_equal(ask(&bench, COUNT), "40\n");
    assert_string_equal(ask(&bench, "job:::begin /arg0 == 7/ { trace(execname); exit(4); }"),
                        "job\n");
    assert_int_equal(bench.result.exit_status, 4);
    assert_holds(ask(&bench, "job:::end {}"), "job:::end");
    assert_holds(bench.error.detail, "dtrec -x quiet -n");
    assert_true(moment_parse("3s", &bench.options.from, &bench.error));
    assert_string_equal(ask(&bench, COUNT), "10\n");
    bench.options.format = analyze_format_find("folded", &bench.error);
    assert_string_equal(ask(&bench, "job:::begin { @[execname] = sum(arg0); }"), "job 355\n");
    close_bench(&bench);
}

UNIT(queries_may_be_open_together_and_each_runs_once)
{
    struct bench bench;
    open_bench(&bench, 10);
    struct analyze_query *first = compile(&bench, COUNT), *second = compile(&bench, COUNT);
    assert_string_equal(run(&bench, second), "40\n");
    assert_true(analyze_run(first, &bench.result, &bench.error));
    assert_holds(run(&bench, first), "only once");
    close_bench(&bench);
}

UNIT(a_pipe_answers_one_query)
{
    struct bench bench;
    int ends[2];
    open_bench(&bench, 10);
    analyze_close(bench.capture);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], bench.bytes.data, bench.bytes.size), bench.bytes.size);
    close(ends[1]);
    bench.capture =
        analyze_open(&(struct analyze_source){ANALYZE_PIPE, .fd = ends[0]}, &bench.error);
    assert_non_null(bench.capture);
    assert_string_equal(ask(&bench, COUNT), "40\n");
    assert_holds(ask(&bench, COUNT), "only one query");
    close_bench(&bench);
    close(ends[0]);
}

UNIT(captures_in_memory_are_compared)
{
    struct bench before, after;
    open_bench(&before, 10);
    open_bench(&after, 30);
    after.options.format = analyze_format_find("folded", &after.error);
    struct analyze_query *query = compile(&after, "job:::begin { @[execname] = count(); }");
    assert_true(analyze_compare(query, before.capture, true, &after.result, &after.error));
    assert_string_equal(buffer_text(&after.out), "job 40 120\n");
    analyze_query_close(query);
    close_bench(&before);
    close_bench(&after);
}

UNIT(a_capture_in_memory_has_an_overview)
{
    struct bench bench;
    struct buffer page = {0};
    open_bench(&bench, 10);
    assert_string_equal(ask(&bench, COUNT), "40\n");
    assert_true(analyze_overview(bench.capture, &bench.options, &page, &bench.out, &bench.result,
                                 &bench.error));
    assert_holds(buffer_text(&page), "<title>jobs.dtr");
    assert_holds(buffer_text(&bench.out), "job begin");
    buffer_free(&page);
    close_bench(&bench);
}

UNIT(probes_and_fields_are_completed)
{
    static const char *const cases[][2] = {{"job:::b", "begin "},
                                           {"job:::begin { args", "args[0]"}};
    struct bench bench;
    open_bench(&bench, 10);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct analyze_completion completion = analyze_completion_open(cases[i][0]);
        analyze_complete(&completion, bench.capture, cases[i][0]);
        assert_true(completion.choices.entries.count > 0);
        assert_string_equal(completion.choices.entries.items[0].bytes, cases[i][1]);
        analyze_completion_close(&completion);
    }
    close_bench(&bench);
}

UNIT(bytes_that_are_no_capture_are_refused)
{
    static const char text[] = "a shopping list, and long enough to hold a header";
    struct error error;
    assert_null(analyze_open(
        &(struct analyze_source){ANALYZE_MEMORY, .bytes = text, .size = sizeof text}, &error));
    assert_holds(error.message, "not a capture");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_capture_answers_many_queries),
        cmocka_unit_test(queries_may_be_open_together_and_each_runs_once),
        cmocka_unit_test(a_pipe_answers_one_query),
        cmocka_unit_test(captures_in_memory_are_compared),
        cmocka_unit_test(a_capture_in_memory_has_an_overview),
        cmocka_unit_test(probes_and_fields_are_completed),
        cmocka_unit_test(bytes_that_are_no_capture_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
