/*
 * A small capture made by hand, and programs run over it by the engine alone. Events are a
 * microsecond apart. Anything that fails while a scene is built aborts.
 */
#ifndef TESTS_SUPPORT_SCENE_H
#define TESTS_SUPPORT_SCENE_H

#include "analyze/engine/engine.h"
#include "base/buffer.h"
#include "format/writer.h"

/* The probes of every scene, and the values that their events take. */
enum scene_probe {
    SCENE_OPEN_ENTRY,  /* arg0, arg1, the path at arg1 */
    SCENE_OPEN_RETURN, /* arg0, errno */
    SCENE_WRITE_ENTRY, /* arg0, arg1, arg2, the bytes at arg1, fds[0], its fi_pathname */
    SCENE_PROFILE,     /* arg0, arg1, ustack */
    SCENE_KERNEL,      /* fbt::work:entry: arg0, the kernel memory at arg0 */
    SCENE_SAMPLE,      /* dtrace:::sample: an address, the kernel memory there */
};

struct scene {
    struct capture_writer *writer;
    struct buffer file;
    uint64_t time;
    uint32_t cpu;    /* of the events to come */
    uint32_t thread; /* likewise; an id of the current segment */
};

/* It starts as thread 1 of process 100, "app". */
void scene_open(struct scene *scene);
void scene_become(struct scene *scene, uint64_t incarnation, uint32_t pid, const char *execname);
uint64_t scene_text(struct scene *scene, const char *text);
uint64_t scene_bytes(struct scene *scene, const void *bytes, uint32_t size, bool truncated);
void scene_add(struct scene *scene, enum scene_probe probe, const uint64_t *values);
#define SCENE_FIRE(scene, probe, ...) scene_add(scene, probe, (const uint64_t[8]){__VA_ARGS__})
/* These end the round. After a new segment, call scene_become() again. */
void scene_lose_events(struct scene *scene);
void scene_next_segment(struct scene *scene);
void scene_finish(struct scene *scene);
void scene_close(struct scene *scene);

struct showing {
    /* Set these first, if at all. */
    uint64_t muted_until;
    size_t tick_count;   /* how often each tick fires, after the last event */
    size_t most_output;  /* 0 for any amount */
    const char *option;  /* in place of "quiet" */
    size_t program_size; /* 0 for "up to the NUL" */

    struct buffer output, notes, commands;
    struct engine_counts counts; /* over all clauses; `missing_fact` is copied to `missing` */
    char missing[64];
    int exit_status;
    struct error error;
};

/* False if the program does not compile or the engine fails. Free the showing either way. */
bool scene_show(const struct scene *scene, const char *program, struct showing *showing);
void showing_free(struct showing *showing);

#endif
