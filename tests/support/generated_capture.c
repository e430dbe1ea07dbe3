#include "tests/support/generated.h"

#include <stdio.h>

#include "base/units.h"
#include "tests/support/synthetic.h"

#define START (50 * NS_PER_SECOND)
#define ROUND_LENGTH (250 * NS_PER_MS)
#define CODE_START UINT64_C(0x400000)

enum {
    ROUND_COUNT = 12,
    THREAD_COUNT = 6,
    MOST_THREADS = 1500, /* in a crowd */
    PROBE_COUNT = 4,
    FUNCTION_SIZE = 64,
};

struct actor {
    uint64_t incarnation;
    uint32_t cpu, name;
};

struct scene {
    struct capture_writer *writer;
    uint64_t random, next_incarnation;
    uint32_t cpu_count, file;
    uint64_t oddity; /* one event in so many has something wrong with it */
    struct actor actors[MOST_THREADS];
};

static uint64_t below(struct scene *scene, uint64_t bound)
{
    return synthetic_random(&scene->random) % bound;
}

static void require(bool ok, const struct error *error)
{
    if (ok)
        return;
    fprintf(stderr, "%s\n", error->message);
    abort();
}

static void add_probes(struct scene *scene)
{
    static const struct capture_field fields[] = {
        {.name = "arg0"},
        {.name = "arg1"},
        {.name = "arg2"},
        {.name = "errno"},
        {"copyinstr(arg2)", FIELD_USER_MEMORY, FIELD_IS_TEXT, 2, 256},
        {.name = "ustack", .kind = FIELD_STACK, .limit = 100},
        {.name = "fds[0]"},
        {.name = "fds[0].fi_pathname", .kind = FIELD_STRING},
    };
    static const struct capture_argument arguments[] = {{"int", 0}, {"long", 1}, {"char *", 2}};
    struct error error;

    for (uint32_t i = 0; i < PROBE_COUNT; i++) {
        struct capture_probe probe = {.id = 10 + i,
                                      .provider = "app",
                                      .function = i / 2 ? "write" : "read",
                                      .name = i % 2 ? "return" : "entry",
                                      .arguments = arguments,
                                      .argument_count = COUNT_OF(arguments),
                                      .fields = fields,
                                      .field_count = COUNT_OF(fields)};
        require(capture_writer_add_probe(scene->writer, &probe, &error), &error);
    }
}

static void define_code(struct scene *scene)
{
    static const char *const names[] = {"main", "parse", "send"};

    scene->file = capture_define_file(scene->writer, &(struct capture_file){.path = "/bin/app"});
    for (uint64_t i = 0; i < COUNT_OF(names); i++)
        capture_define_symbol(
            scene->writer,
            &(struct capture_symbol){scene->file, i * FUNCTION_SIZE, FUNCTION_SIZE, names[i]});
    capture_define_mapping(
        scene->writer, &(struct capture_mapping){1, 0, CODE_START, 2 * CODE_START, 0, scene->file});
}

static uint32_t define_thread(struct scene *scene, const struct actor *actor)
{
    static const char *const names[] = {"cat", "dog", "postgres"};
    struct capture_thread thread = {.incarnation = actor->incarnation,
                                    .space = 1,
                                    .pid = 100 + (uint32_t)actor->incarnation % 3,
                                    .tid = 200 + (uint32_t)(actor - scene->actors),
                                    .uid = actor->name,
                                    .execname = names[actor->name],
                                    .cwd = actor->incarnation == 9 ? NULL : "/srv/www"};

    return capture_define_thread(scene->writer, &thread);
}

static uint64_t define_path(struct scene *scene)
{
    static const char *const paths[] = {"/etc/passwd", "/tmp/a", "a", "", "/usr/lib/libc.so"};
    const char *path = paths[below(scene, COUNT_OF(paths))];

    if (below(scene, scene->oddity) == 0)
        return below(scene, FACT_FIRST_ID);
    return capture_define_blob(
        scene->writer,
        &(struct capture_blob){path, (uint32_t)strlen(path), below(scene, scene->oddity) == 0});
}

static uint64_t define_stack(struct scene *scene)
{
    struct capture_frame frames[3];
    struct capture_stack stack = {frames, (uint32_t)below(scene, COUNT_OF(frames) + 1),
                                  .end = below(scene, 8) ? STACK_WHOLE : STACK_BROKEN};

    if (below(scene, scene->oddity) == 0)
        return below(scene, FACT_FIRST_ID);
    if (below(scene, scene->oddity) == 0)
        stack.end = STACK_TOO_DEEP;
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        frames[i] = (struct capture_frame){scene->file, below(scene, 4) * FUNCTION_SIZE + 8};
    struct capture_function function = {"main", "/srv/app.py"};
    struct capture_interpreted_frame call = {(uint32_t)below(scene, stack.depth + 1),
                                             capture_define_function(scene->writer, &function),
                                             (uint32_t)below(scene, 3)};
    stack.interpreted = &call;
    stack.interpreted_count = (uint32_t)below(scene, 2);
    if (below(scene, scene->oddity) == 0)
        stack.interpreted_end = below(scene, 2) ? STACK_TOO_DEEP : STACK_BROKEN;
    return capture_define_stack(scene->writer, &stack);
}

static void add_event(struct scene *scene, struct actor *actor, uint64_t time)
{
    uint64_t descriptor = below(scene, 8);
    uint64_t wild = (uint64_t)((int64_t)synthetic_random(&scene->random) >> below(scene, 64));
    uint64_t values[8] = {descriptor, below(scene, 50) ? wild : UINT64_C(1) << 63};

    values[2] = CODE_START + below(scene, 256);
    values[3] = below(scene, 4) ? 0 : 2;
    values[4] = define_path(scene);
    values[5] = define_stack(scene);
    values[6] = descriptor + (below(scene, scene->oddity) == 0);
    values[7] = define_path(scene);
    if (below(scene, 60) == 0)
        actor->cpu = (uint32_t)below(scene, scene->cpu_count);
    if (below(scene, 400) == 0)
        actor->name = (uint32_t)below(scene, 3);
    if (below(scene, 900) == 0)
        actor->incarnation = scene->next_incarnation++;
    capture_stream_append(capture_writer_stream(scene->writer, actor->cpu),
                          (uint32_t)below(scene, PROBE_COUNT), time, define_thread(scene, actor),
                          values);
}

/* One round is long enough for a probe's batch to span several vectors, and some are empty. */
static void add_round(struct scene *scene, uint64_t round)
{
    uint64_t start = START + round * ROUND_LENGTH, time = start;
    uint64_t count = round == 5 ? 2500 : below(scene, 5) * below(scene, 80);
    struct actor *actor = scene->actors;
    struct error error;

    define_code(scene);
    for (uint64_t i = 0; i < count; i++) {
        if (below(scene, round == 5 ? 700 : 5) == 0)
            actor = &scene->actors[below(scene, THREAD_COUNT)];
        time += below(scene, 20) ? below(scene, ROUND_LENGTH / count) : 0;
        add_event(scene, actor, time + 1);
    }
    if (scene->cpu_count == 3 && below(scene, 6) == 0)
        capture_writer_add_loss(
            scene->writer,
            &(struct capture_loss){
                .cause = LOSS_RING_FULL, 0, 7, start + 9, start + ROUND_LENGTH * 3 / 2});
    require(
        capture_writer_end_round(scene->writer, start + ROUND_LENGTH, (int64_t)round / 4, &error),
        &error);
    if (below(scene, 3) == 0)
        capture_writer_end_segment(scene->writer);
}

/* Threads change at every event, and times are often equal. */
static void add_crowded_round(struct scene *scene, uint64_t round, uint32_t thread_count)
{
    uint64_t start = START + round * ROUND_LENGTH, time = start, count = 1000 + 6 * thread_count;
    struct error error;

    define_code(scene);
    for (uint64_t i = 0; i < count; i++) {
        struct actor *actor = &scene->actors[below(scene, thread_count)];
        if (below(scene, 4) == 0)
            actor->cpu = (uint32_t)below(scene, scene->cpu_count);
        time += below(scene, 2) * below(scene, ROUND_LENGTH / count);
        add_event(scene, actor, time + 1);
    }
    require(capture_writer_end_round(scene->writer, start + ROUND_LENGTH, 0, &error), &error);
}

static void open_scene(struct scene *scene, uint32_t thread_count, int *fd)
{
    struct capture_info info = {.cpu_count = scene->cpu_count, .start_time = START};
    struct error error;

    scene->writer = capture_writer_open(&info, capture_sink_for_fd(fd), &error);
    require(scene->writer, &error);
    add_probes(scene);
    for (uint32_t i = 0; i < thread_count; i++)
        scene->actors[i] = (struct actor){++scene->next_incarnation, i % scene->cpu_count, i % 3};
    scene->next_incarnation++;
}

static void close_scene(struct scene *scene)
{
    struct error error;

    require(capture_writer_finish(scene->writer, "done", &error), &error);
    capture_writer_close(scene->writer);
}

void generate_capture(uint64_t seed, int fd)
{
    struct scene scene = {.random = seed,
                          .cpu_count = 1 + (uint32_t)(seed % 5),
                          .oddity = seed % 2 ? 4000 : UINT64_MAX};

    open_scene(&scene, THREAD_COUNT, &fd);
    for (uint64_t round = 0; round < ROUND_COUNT; round++)
        add_round(&scene, round);
    close_scene(&scene);
}

void generate_crowded_capture(uint32_t cpu_count, int fd)
{
    static const uint32_t thread_counts[] = {2, 7, 60, MOST_THREADS, 3};
    struct scene scene = {.cpu_count = cpu_count, .oddity = UINT64_MAX};

    open_scene(&scene, MOST_THREADS, &fd);
    for (uint64_t round = 0; round < COUNT_OF(thread_counts); round++)
        add_crowded_round(&scene, round, thread_counts[round]);
    close_scene(&scene);
}
