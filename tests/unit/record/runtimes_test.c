#include "record/stacks/runtimes/perf_map.h"
#include "record/stacks/runtimes/runtime.h"
#include "tests/support/scene.h"
#include "tests/support/unit.h"

/* The process maps an interpreter, whose loop is a part of its code, and some generated code. */
enum {
    INTERPRETER = 0x1000,
    LOOP = 0x1800,
    GENERATED = 0x2000,
    UNMAPPED = 0x3000,
    SCRIPT_FILE = 77,
};

static const struct runtime toy_runtime;

/* The state is the number of functions that the loop is running. */
static bool add_frames(void *state, const struct user_view *view, struct trace_frame frame,
                       struct trace *trace)
{
    (void)view;
    if (frame.address < LOOP)
        return false;
    for (uint32_t line = 1; line <= *(uint32_t *)state; line++)
        trace_add_interpreted(trace, "function", "script", line);
    frame.kind = FRAME_GENERATED;
    frame.runtime = &toy_runtime;
    frame.detail = *(uint32_t *)state;
    trace_add(trace, frame);
    return true;
}

static struct capture_frame define_frame(void *state, const struct user_view *view,
                                         const struct mapping *mapping,
                                         const struct trace_frame *frame)
{
    (void)state, (void)view, (void)mapping;
    return (struct capture_frame){SCRIPT_FILE, frame->detail};
}

static const struct runtime toy_runtime = {.add_frames = add_frames, .define_frame = define_frame};

struct process {
    uint32_t function_count;
    struct image interpreter, generated;
    struct space space;
    struct scene scene;
    struct capture_thread thread;
    struct finishing event;
    struct perf_maps perf_maps;
    struct user_view view;
    struct trace trace;
};

static int set_up(void **state)
{
    static char interpreter_path[] = "/bin/toy", generated_path[] = "/tmp/perf-1.map";
    struct process *p = *state = calloc(1, sizeof *p);
    p->interpreter.path = interpreter_path;
    p->generated = (struct image){.path = generated_path, .is_generated = true};
    assert_true(runtimes_attach(&p->interpreter, 0) && runtimes_attach(&p->generated, 0));
    assert_true(VECTOR_PUSH(&p->interpreter.runtimes,
                            (struct attached_runtime){&toy_runtime, &p->function_count}));
    struct mapping file = {INTERPRETER, GENERATED, .backing = &p->interpreter};
    struct mapping memory = {GENERATED, UNMAPPED, GENERATED, .backing = &p->generated};
    assert_true(space_map(&p->space, &file) && space_map(&p->space, &memory));
    scene_open(&p->scene);
    p->thread.space = 1;
    p->event = (struct finishing){.writer = p->scene.writer, .thread = &p->thread, .time = 1};
    p->view =
        (struct user_view){.space = &p->space, .event = &p->event, .perf_maps = &p->perf_maps};
    return 0;
}

static int tear_down(void **state)
{
    struct process *p = *state;
    scene_finish(&p->scene);
    scene_close(&p->scene);
    perf_maps_free(&p->perf_maps);
    space_free(&p->space);
    VECTOR_FREE(&p->interpreter.runtimes);
    runtimes_detach(&p->generated);
    embedded_file_free(&p->interpreter.embedded);
    embedded_file_free(&p->generated.embedded);
    buffer_free(&p->trace.text);
    free(p);
    return 0;
}

static void frames_are_tagged_in_order_and_defined_by_whoever_found_them(void **state)
{
    struct process *p = *state;
    p->function_count = 2;
    const uint64_t addresses[] = {GENERATED + 5, LOOP + 1, INTERPRETER + 9, UNMAPPED + 1};
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        user_add_frames(&p->view, (struct trace_frame){addresses[i], .is_return_address = i > 0},
                        &p->trace);
    const struct {
        enum frame_kind kind;
        struct capture_frame defined;
    } expected[] = {
        {FRAME_GENERATED, {1, GENERATED + 5}},
        {FRAME_GENERATED, {SCRIPT_FILE, 2}},
        {FRAME_NATIVE, {2, 9}},
        {FRAME_NATIVE, {0, UNMAPPED + 1}},
    };
    assert_int_equal(p->trace.depth, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct capture_frame defined = user_frame(&p->view, &p->trace.frames[i]);
        assert_int_equal(p->trace.frames[i].kind, expected[i].kind);
        assert_int_equal(defined.file, expected[i].defined.file);
        assert_int_equal(defined.offset, expected[i].defined.offset);
    }
    assert_int_equal(p->trace.interpreted_count, 2);
    for (uint32_t i = 0; i < 2; i++) {
        assert_int_equal(p->trace.interpreted[i].before, 1);
        assert_int_equal(p->trace.interpreted[i].line, i + 1);
        assert_string_equal(p->trace.text.data + p->trace.interpreted[i].path, "script");
    }
}

static void a_runtime_that_adds_too_many_frames_makes_the_stack_too_deep(void **state)
{
    struct process *p = *state;
    p->function_count = CAPTURE_MAX_FRAMES + 1;
    user_add_frames(&p->view, (struct trace_frame){.address = LOOP}, &p->trace);
    assert_int_equal(p->trace.interpreted_count, CAPTURE_MAX_FRAMES);
    assert_int_equal(p->trace.interpreted_end, STACK_TOO_DEEP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            frames_are_tagged_in_order_and_defined_by_whoever_found_them, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            a_runtime_that_adds_too_many_frames_makes_the_stack_too_deep, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
