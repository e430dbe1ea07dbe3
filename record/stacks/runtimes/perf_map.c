/*
 * Names a process's generated code from the perf-PID.map in its own /tmp, which Node and other JIT
 * compilers write on request. The directory is held open from the start, because the map may appear
 * only later, and may have to be read after the process and its container have gone.
 *
 * Addresses that the map does not name yet are remembered until the process is gone. Their names
 * are then defined for a late file, which readers apply to the frames before it.
 */
#include "record/stacks/runtimes/perf_map.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/hash.h"
#include "record/stacks/procfs.h"
#include "record/stacks/runtimes/map_growth.h"
#include "record/stacks/runtimes/runtime.h"
#include "symbolize/root.h"

enum {
    CLOCK_SLACK_SECONDS = 2,
    MAX_UNNAMED = 1 << 18,
};

/* By the name of the process. The last row is for any other. */
static const struct advice {
    const char *process, *remedy;
} advice[] = {
    {"node*", "run it with --perf-basic-prof --interpreted-frames-native-stack"},
    {"deno", "run it with --v8-flags=--perf-basic-prof,--interpreted-frames-native-stack"},
    {"java*",
     "only HotSpot 17 and 21 on x86-64 need no map, and not in their last moments; "
     "run it with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"},
    {"dotnet", "run it with DOTNET_PerfMapEnabled=1"},
    {"ruby*", "run it with --yjit-perf"},
    {"beam*", "run it with +JPperf true"},
    {"*", "have its runtime write /tmp/perf-PID.map"},
};

struct unnamed {
    uint64_t address, time, edition;
};

struct perf_map {
    int directory; /* -1 if the process was out of reach */
    struct process_status status;
    time_t started;
    uint64_t read_in_poll; /* the map is read at most once for each poll */

    struct background *reading; /* while set, it alone uses the next three */
    struct map_growth *growth;  /* NULL until there is a map */
    struct jit_map map;
    bool has_news; /* for the unnamed addresses */

    VECTOR(struct unnamed) unnamed;
    struct map seen; /* the same, as a set; empty unless the image is waiting */
    uint32_t pid;
    char process[16];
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

/* Anyone can write to /tmp, and earlier processes with this pid leave their maps behind. */
static bool is_its_own(const struct perf_map *source, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_uid == source->status.uid || status.st_uid == 0) &&
           status.st_mtime + CLOCK_SLACK_SECONDS >= source->started;
}

/* A map that has been deleted is still read. */
static void find_map(struct perf_map *source)
{
    char name[32];
    snprintf(name, sizeof name, "perf-%u.map", source->status.own_pid);
    int fd = source->directory >= 0 ? root_open_file(source->directory, name) : -1;
    if (fd < 0)
        return;
    if (map_growth_watches(source->growth, fd) || !is_its_own(source, fd)) {
        close(fd);
        return;
    }
    map_growth_close(source->growth);
    source->growth = map_growth_open(fd);
}

static bool attach(const struct image *image, uint32_t pid, void **state)
{
    if (!image->is_generated)
        return true;
    struct perf_map *source = calloc(1, sizeof *source);
    if (!source)
        return false;
    source->directory = open_directory(source, pid);
    find_map(source);
    *state = source;
    return true;
}

static void detach(void *state)
{
    struct perf_map *source = state;
    background_join(source->reading);
    map_growth_close(source->growth);
    if (source->directory >= 0)
        close(source->directory);
    jit_map_free(&source->map);
    VECTOR_FREE(&source->unnamed);
    map_free(&source->seen);
    free(source);
}

static void refresh(void *context)
{
    struct perf_map *source = context;
    find_map(source);
    source->has_news |= source->growth && map_growth_read(source->growth, &source->map);
}

static void start_reading(struct perf_map *source)
{
    struct error ignored;
    if (source->directory >= 0 && !source->reading)
        background_start(&source->reading, refresh, source, &ignored);
}

static bool await_reading(struct perf_map *source, const struct image *image,
                          const struct patience *patience)
{
    if (source->reading && !background_await_file(source->reading, patience, image->path))
        return false;
    background_join(source->reading);
    source->reading = NULL;
    return true;
}

static const struct symbol *find_symbol(struct perf_map *source, const struct image *image,
                                        struct unnamed place, const struct user_view *view,
                                        struct symbol *found)
{
    if (source->read_in_poll != view->poll)
        start_reading(source);
    source->read_in_poll = view->poll;
    if (!await_reading(source, image, view->patience))
        return NULL;
    jit_map_settle(&source->map,
                   source->unnamed.count > 0 ? source->unnamed.items->time : place.time);
    return jit_map_find(&source->map, place.address, place.time, found);
}

static void remember(struct perf_map *source, struct image *image, struct unnamed place,
                     const struct user_view *view)
{
    uint64_t key = hash_integer(place.edition) ^ place.address;
    if (source->seen.count == MAX_UNNAMED || map_find(&source->seen, key) ||
        !VECTOR_RESERVE(&source->unnamed, source->unnamed.count + 1) ||
        !VECTOR_RESERVE(&view->perf_maps->waiting, view->perf_maps->waiting.count + 1) ||
        !map_insert(&source->seen, key))
        return;
    source->unnamed.items[source->unnamed.count++] = place;
    if (source->seen.count > 1)
        return;
    const struct capture_thread *thread = view->event->thread;
    view->perf_maps->waiting.items[view->perf_maps->waiting.count++] = image;
    source->pid = thread->pid;
    snprintf(source->process, sizeof source->process, "%s",
             thread->procname ? thread->procname : "");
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
    struct capture_file definition = image_describe(image);
    struct unnamed place = {trace_frame_instruction(frame),
                            view->event->time - (uint64_t)view->perf_maps->clock_offset,
                            definition.edition + image->embedded.since};
    struct symbol symbol;
    if (find_symbol(state, image, place, view, &symbol))
        embed_changing_symbol(&image->embedded, &definition, &symbol, view->event);
    else
        remember(state, image, place, view);
    return user_mapped_frame(view, mapping, frame->address);
}

static struct perf_map *source_of(const struct image *image)
{
    const struct attached_runtime *attached = image->runtimes.items;
    while (attached->runtime != &perf_map_runtime)
        attached++;
    return attached->state;
}

/* A round can hold only so much, so some news may be left for the next visit. */
static void define_late_names(struct perf_map *source, const struct image *image,
                              struct capture_writer *writer)
{
    struct capture_file file = image_describe(image);
    file.is_late = true;
    size_t kept = 0;
    source->has_news = false;
    VECTOR_EACH(place, &source->unnamed) {
        struct symbol symbol;
        source->has_news |= capture_writer_definition_weight(writer) > CAPTURE_ROUND_WEIGHT;
        if (source->has_news || !jit_map_find(&source->map, place->address, place->time, &symbol)) {
            source->unnamed.items[kept++] = *place;
            continue;
        }
        file.edition = place->edition;
        embed_symbol_of(capture_define_file(writer, &file), &symbol, symbol.start, writer);
    }
    source->unnamed.count = kept;
}

static void advise(struct perf_maps *maps, const struct perf_map *source, const struct notes *notes)
{
    size_t row = 0;
    while (!glob_matches(advice[row].process, source->process))
        row++;
    if (!(maps->advised >> row & 1))
        note(notes,
             "the generated code of %s (pid %u) has no names: %s, or give a map to dtanalyze "
             "--perf-map",
             source->process, source->pid, advice[row].remedy);
    maps->advised |= 1U << row;
}

/* False when the image has waited enough. Its last reading starts after its process has gone. */
static bool revisit(struct perf_maps *maps, struct image *image, struct capture_writer *writer,
                    const struct patience *patience, bool is_ending)
{
    struct perf_map *source = source_of(image);
    bool is_last =
        !source->reading && (is_ending || (kill((pid_t)source->pid, 0) != 0 && errno == ESRCH));
    start_reading(source);
    if (!await_reading(source, image, patience))
        return true;
    if (source->has_news)
        define_late_names(source, image, writer);
    if (source->unnamed.count > 0 && (!is_last || source->has_news))
        return true;
    if (!source->growth)
        advise(maps, source, patience->notes);
    VECTOR_FREE(&source->unnamed);
    map_free(&source->seen);
    return false;
}

void perf_maps_revisit(struct perf_maps *maps, struct capture_writer *writer,
                       const struct patience *patience, bool is_ending)
{
    size_t kept = 0;
    VECTOR_EACH(image, &maps->waiting) {
        if (!revisit(maps, *image, writer, patience, is_ending))
            continue;
        image_mark(*image);
        maps->waiting.items[kept++] = *image;
    }
    maps->waiting.count = kept;
}

void perf_maps_free(struct perf_maps *maps)
{
    VECTOR_FREE(&maps->waiting);
}

const struct runtime perf_map_runtime = {attach, detach, add_frames, define_frame,
                                         .is_interpreter = false};
