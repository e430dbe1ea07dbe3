/*
 * Names a process's generated code from the perf-PID.map in its own /tmp, which Node and other JIT
 * compilers write on request. The directory is held open from the start, because the map may appear
 * only later, and may have to be read after the process and its container have gone.
 */
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "record/stacks/procfs.h"
#include "record/stacks/runtimes/runtime.h"
#include "symbolize/jit_map.h"
#include "symbolize/root.h"

enum {
    CLOCK_SLACK_SECONDS = 2
};

struct perf_map {
    int directory; /* -1 if the process was out of reach */
    struct process_status status;
    time_t started;
    uint64_t read_in_poll;      /* the map is read at most once for each poll */
    struct background *reading; /* while set, it alone uses the map */
    struct jit_map map;
};

extern const struct runtime perf_map_runtime;

static int open_directory(struct perf_map *source, uint32_t pid)
{
    int root = procfs_open_root(pid), directory = -1;
    if (root < 0)
        return -1;
    if (procfs_read_status(pid, &source->status) && procfs_read_start(pid, &source->started))
        directory = root_open_directory(root, "/tmp");
    close(root);
    return directory;
}

static bool attach(const struct image *image, uint32_t pid, void **state)
{
    if (!image->is_generated)
        return true;
    struct perf_map *source = calloc(1, sizeof *source);
    if (!source)
        return false;
    source->directory = open_directory(source, pid);
    *state = source;
    return true;
}

static void detach(void *state)
{
    struct perf_map *source = state;
    background_join(source->reading);
    if (source->directory >= 0)
        close(source->directory);
    jit_map_free(&source->map);
    free(source);
}

/* Anyone can write to /tmp, and earlier processes with this pid leave their maps behind. */
static bool is_its_own(const struct perf_map *source, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_uid == source->status.uid || status.st_uid == 0) &&
           status.st_mtime + CLOCK_SLACK_SECONDS >= source->started;
}

static void refresh(void *context)
{
    struct perf_map *source = context;
    char name[32];
    snprintf(name, sizeof name, "perf-%u.map", source->status.own_pid);
    int fd = root_open_file(source->directory, name);
    if (fd < 0)
        return;
    if (is_its_own(source, fd))
        jit_map_update(&source->map, fd);
    close(fd);
}

static const struct symbol *find_symbol(struct perf_map *source, const struct image *image,
                                        uint64_t address, const struct user_view *view)
{
    struct error ignored;
    if (source->directory >= 0 && source->read_in_poll != view->poll && !source->reading)
        background_start(&source->reading, refresh, source, &ignored);
    source->read_in_poll = view->poll;
    if (source->reading && !background_await_file(source->reading, view->patience, image->path))
        return NULL;
    background_join(source->reading);
    source->reading = NULL;
    return jit_map_find(&source->map, address);
}

static bool add_frames(void *state, const struct user_view *view, struct trace_frame frame,
                       struct trace *trace)
{
    (void)state;
    (void)view;
    frame.kind = FRAME_GENERATED;
    frame.runtime = &perf_map_runtime;
    trace_add(trace, frame);
    return true;
}

static struct capture_frame define_frame(void *state, const struct user_view *view,
                                         const struct mapping *mapping,
                                         const struct trace_frame *frame)
{
    struct image *image = mapping->backing;
    image_embed(image, view->event);
    const struct symbol *symbol = find_symbol(state, image, trace_frame_instruction(frame), view);
    if (symbol) {
        struct capture_file definition = image_describe(image);
        embed_changing_symbol(&image->embedded, &definition, symbol, view->event);
    }
    return user_mapped_frame(view, mapping, frame->address);
}

const struct runtime perf_map_runtime = {attach, detach, add_frames, define_frame};
