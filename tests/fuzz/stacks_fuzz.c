/*
 * The bytes are a process's life: it maps code, writes to its perf map and leaves stacks of any
 * content, while segments come and go. Whatever is made of them, the capture must read back.
 */
/* options: -max_len=4096 -len_control=0 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "format/reader.h"
#include "record/stacks/copy.h"
#include "record/stacks/recall.h"
#include "record/stacks/runtimes/perf_map.h"
#include "record/stacks/runtimes/runtime.h"
#include "tests/support/scene.h"

enum {
    CODE = 0x10000,
    CODE_SIZE = 0x10000,
    STACK = 0x70000000,
    STACK_WORDS = 32,
};

struct process {
    const uint8_t *at, *end;
    struct image file, generated;
    int map_fd;
    struct space space;
    struct scene scene;
    struct capture_thread thread;
    struct finishing event;
    struct haste haste;
    struct notes notes;
    struct patience patience;
    struct perf_maps perf_maps;
    struct map noted;
    struct user_view view;
    struct recall recall;
    struct trace trace;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static uint64_t take(struct process *p, size_t size)
{
    uint64_t number = 0;
    for (; size > 0 && p->at < p->end; size--)
        number = number << 8 | *p->at++;
    return number;
}

/* Mostly an address in the code or in the stack, since other words end a walk at once. */
static uint64_t take_word(struct process *p)
{
    uint64_t choice = take(p, 1);
    if (choice % 4 == 3)
        return take(p, choice / 4 % 9);
    return choice % 4 == 2 ? STACK + choice / 4 * 8 : CODE + take(p, 2);
}

static void map_code(struct process *p)
{
    struct image *image = take(p, 1) % 2 ? &p->file : &p->generated;
    struct mapping mapping = {.start = take_word(p), .since = p->event.time, .backing = image};
    mapping.end = mapping.start + take(p, 2);
    mapping.offset = image->is_generated ? mapping.start : take(p, 3);
    require(space_map(&p->space, &mapping));
}

static void write_map(struct process *p)
{
    uint64_t start = take_word(p), size = take(p, 2), name = take(p, 1);
    if (name == 0)
        require(ftruncate(p->map_fd, 0) == 0);
    dprintf(p->map_fd, "%llx %llx f%d%s", (long long)start, (long long)size, (int)name,
            name == 1 ? "" : "\n");
    p->view.poll++;
}

static void add_event(struct process *p)
{
    struct capture_frame frames[CAPTURE_MAX_FRAMES];
    for (uint32_t i = 0; i < p->trace.depth; i++)
        frames[i] = user_frame(&p->view, &p->trace.frames[i]);
    struct capture_stack stack = {frames, p->trace.depth, .end = p->trace.end};
    SCENE_FIRE(&p->scene, SCENE_PROFILE, 0, 0, capture_define_stack(p->scene.writer, &stack));
}

static void take_stack(struct process *p)
{
    size_t size = sizeof(struct user_copy) + take(p, 1) % STACK_WORDS * 8;
    uint64_t *words = calloc(1, size);
    struct user_copy *copy = (void *)words;
    require(words != NULL);
    for (size_t i = 0; i < size / 8; i++)
        words[i] = take_word(p);
    copy->address = STACK;
    copy->copied %= size - sizeof *copy + 2;
    copy->go.other_size %= size;
    trace_clear(&p->trace);
    user_unwind(&p->view, &(struct taken){.bytes = copy, .size = (uint32_t)size}, 16, &p->trace);
    free(words);
    require(p->trace.depth <= 16);
    recall_store(&p->recall, &p->thread, &p->trace);
    add_event(p);
}

static void wake(struct process *p)
{
    if (recall_take(&p->recall, &p->thread, &p->trace))
        add_event(p);
}

static void next_segment(struct process *p)
{
    perf_maps_revisit(&p->perf_maps, p->scene.writer, &p->patience, take(p, 1) == 0);
    scene_next_segment(&p->scene);
    scene_become(&p->scene, 1, 100, "app");
}

/* The file is this program, which has every kind of rule. It is loaded once. */
static struct binary *own_binary(void)
{
    static struct binary *binary;
    struct error error;
    if (!binary)
        binary = binary_open(elf_file_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), &error));
    return binary;
}

static void start(struct process *p)
{
    static char file_path[] = "/bin/app", map_path[32];
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    p->map_fd = open(map_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    p->file = (struct image){.path = file_path, .binary = own_binary(), .is_loaded = true};
    p->generated = (struct image){.path = map_path, .is_generated = true};
    require(p->map_fd >= 0 && runtimes_attach(&p->generated, (uint32_t)getpid()));
    unlink(map_path);
    scene_open(&p->scene);
    p->thread = (struct capture_thread){.space = 1, .pid = (uint32_t)getpid()};
    p->event = (struct finishing){.writer = p->scene.writer, .thread = &p->thread};
    p->patience = (struct patience){.haste = &p->haste, .notes = &p->notes};
    p->view = (struct user_view){&p->space, &p->event, 1, &p->patience, &p->perf_maps, &p->noted};
    require(space_map(&p->space,
                      &(struct mapping){CODE, CODE + CODE_SIZE, CODE, .backing = &p->generated}));
}

static void read_back(const struct buffer *file)
{
    struct error error;
    struct capture_reader *reader =
        capture_reader_open_memory(file->data, file->size, NULL, &error);
    require(reader != NULL);
    for (const struct capture_round *round; capture_reader_next(reader, &round, &error) && round;)
        capture_round_release(round);
    require(capture_reader_status(reader)->damage_count == 0);
    capture_reader_close(reader);
}

static void stop(struct process *p)
{
    perf_maps_revisit(&p->perf_maps, p->scene.writer, &p->patience, true);
    scene_finish(&p->scene);
    read_back(&p->scene.file);
    scene_close(&p->scene);
    runtimes_detach(&p->generated);
    embedded_file_free(&p->file.embedded);
    embedded_file_free(&p->generated.embedded);
    perf_maps_free(&p->perf_maps);
    map_free(&p->noted);
    recall_free(&p->recall);
    space_free(&p->space);
    buffer_free(&p->trace.text);
    close(p->map_fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static void (*const steps[])(struct process *) = {take_stack, map_code, write_map, wake,
                                                      next_segment};
    struct process *p = calloc(1, sizeof *p);
    require(p != NULL);
    p->at = bytes;
    p->end = bytes + size;
    start(p);
    for (int i = 0; i < 64 && p->at < p->end; i++) {
        p->event.time = p->scene.time;
        steps[take(p, 1) % COUNT_OF(steps)](p);
    }
    stop(p);
    free(p);
    return 0;
}
