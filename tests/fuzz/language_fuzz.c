/* Compiles the input as D, and runs it over a capture that has every kind of fact. */
/* seeds: tests/language**.d */
/* options: -max_len=2048 */
#include "tests/support/scene.h"

#define USER_ADDRESS UINT64_C(0x7f0000001000)
#define KERNEL_ADDRESS UINT64_C(0xffff888000001000)

static void add_stack(struct scene *scene)
{
    struct capture_writer *writer = scene->writer;
    uint32_t file = capture_define_file(writer, &(struct capture_file){.path = "/bin/app"});
    capture_define_symbol(writer, &(struct capture_symbol){file, 0x100, 0x100, "main"});
    capture_define_mapping(writer, &(struct capture_mapping){1, 0, 0x400000, 0x401000, 0, file});
    const struct capture_frame frames[] = {{file, 0x110}, {file, 0x180}, {0, 0x1234}};
    uint32_t stack =
        capture_define_stack(writer, &(struct capture_stack){frames, 3, .end = STACK_WHOLE});
    SCENE_FIRE(scene, SCENE_PROFILE, 0, 0x400110, stack);
    SCENE_FIRE(scene, SCENE_PROFILE, KERNEL_ADDRESS, 0, FACT_UNREADABLE);
}

static void build(struct scene *scene)
{
    static const char bytes[] = "\x01\x02text\0{\"a\":[1,2]}\xff\xff\xff";
    scene_open(scene);
    uint64_t blob = scene_bytes(scene, bytes, sizeof(bytes), false);
    SCENE_FIRE(scene, SCENE_SAMPLE, KERNEL_ADDRESS, blob);
    SCENE_FIRE(scene, SCENE_KERNEL, KERNEL_ADDRESS, blob);
    SCENE_FIRE(scene, SCENE_OPEN_ENTRY, 3, USER_ADDRESS, scene_text(scene, "/etc/../passwd"));
    SCENE_FIRE(scene, SCENE_WRITE_ENTRY, 1, USER_ADDRESS, sizeof(bytes), blob, 1,
               scene_text(scene, "/log"));
    add_stack(scene);
    scene_lose_events(scene);
    scene_next_segment(scene);
    scene_become(scene, 1, 100, "renamed");
    SCENE_FIRE(scene, SCENE_OPEN_RETURN, UINT64_MAX, 2);
    scene_become(scene, 2, 200, "other");
    SCENE_FIRE(scene, SCENE_OPEN_ENTRY, 3, 8, FACT_UNREADABLE);
    SCENE_FIRE(scene, SCENE_WRITE_ENTRY, 2, USER_ADDRESS, 9000, scene_bytes(scene, "cut", 3, true),
               2, FACT_NOT_TAKEN);
    scene_finish(scene);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct scene scene;
    if (!scene.writer)
        build(&scene);
    if (size == 0)
        return 0;
    struct showing showing = {
        .tick_count = 4,
        .most_output = 1 << 20,
        /* Most of a run goes into compiling the standard library, so most runs leave it out. */
        .option = size % 16 == 0 ? "errtags" : "nolibs",
        .program_size = size,
    };
    scene_show(&scene, (const char *)data, &showing);
    showing_free(&showing);
    return 0;
}
