/*
 * The frames of a HotSpot JVM (see jvm.h). It attaches to a process's generated code.
 *
 * Reading another process can block, so the thread that drains the rings uses only kept answers.
 * Where one is missing, a thread of this JVM's own reads ahead through the rest of the Java frames,
 * and the step is tried again. What cannot be answered is left to frame pointers and perf maps.
 */
#include <elf.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/units.h"
#include "record/stacks/procfs.h"
#include "record/stacks/reach.h"
#include "record/stacks/runtimes/hotspot/jvm.h"
#include "record/stacks/runtimes/hotspot/memory.h"
#include "record/stacks/runtimes/perf_map.h"
#include "record/stacks/runtimes/runtime.h"

/* Once the process has gone nothing can be checked. Answers this much older than an event serve. */
#define LAST_GRACE NS_PER_SECOND
#define WATCH_PERIOD (50 * NS_PER_MS)
#define LIBRARY_NAME "libjvm.so"

enum {
    MAX_KEPT_SIZE = 32 << 20,
};

struct hotspot {
    uint32_t pid;
    bool is_known;
    struct embedded_file embedded;

    struct background *reader;
    sem_t wakeup;
    atomic_bool is_ending;
    bool is_reading; /* while set, the reader alone uses the rest */
    struct jvm jvm;
    struct frame_state frame;
    bool is_interrupted;
    struct stack_copy stack;
    struct buffer stack_bytes;
    uint64_t renewed_at;
    struct process_memory memory;
};

extern const struct runtime hotspot_runtime;

static bool take_library(void *context, const struct region *region)
{
    struct hotspot *hotspot = context;
    if (!strstr(region->path, "/" LIBRARY_NAME))
        return true;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/mem", procfs_living_thread(hotspot->pid));
    hotspot->memory.fd = open(path, O_RDONLY | O_CLOEXEC);
    struct elf_file *library = reach_mapped_file(region, region->path, hotspot->pid, 0, NULL);
    size_t count = 0;
    const struct elf_segment *segments = library ? elf_file_segments(library, &count) : NULL;
    for (size_t i = 0; i < count && !hotspot->is_known; i++) {
        uint64_t bias = region->start - region->offset + segments[i].offset - segments[i].address;
        hotspot->is_known = segments[i].executable && elf_file_machine(library) == EM_X86_64 &&
                            jvm_read_tables(&hotspot->jvm, library, bias);
    }
    elf_file_close(library);
    return false;
}

static void detach(void *state)
{
    struct hotspot *hotspot = state;
    hotspot->is_ending = true;
    sem_post(&hotspot->wakeup);
    background_join(hotspot->reader);
    sem_destroy(&hotspot->wakeup);
    if (hotspot->memory.fd >= 0)
        close(hotspot->memory.fd);
    jvm_forget(&hotspot->jvm);
    embedded_file_free(&hotspot->embedded);
    buffer_free(&hotspot->stack_bytes);
    free(hotspot);
}

/* The sooner an unloading is seen, the fewer events are in doubt. */
static void await_request(struct hotspot *hotspot)
{
    for (;;) {
        uint64_t end = clock_read(CLOCK_REALTIME) + WATCH_PERIOD;
        struct timespec until = {(time_t)(end / NS_PER_SECOND), (long)(end % NS_PER_SECOND)};
        if (sem_timedwait(&hotspot->wakeup, &until) == 0)
            return;
        jvm_last_unloading(&hotspot->jvm);
    }
}

/*
 * Makes all that is read next be later than the event. False if the process has gone, and finding
 * that out must not cost the answers that are kept.
 */
static bool renew(struct hotspot *hotspot)
{
    struct jvm *jvm = &hotspot->jvm;
    if (hotspot->renewed_at <= jvm->time) {
        process_memory_renew(&hotspot->memory);
        hotspot->renewed_at = MAX_OF(clock_read(CLOCK_MONOTONIC), jvm->time);
        jvm_last_unloading(jvm);
    }
    return jvm_number_afresh(jvm, jvm->facts[JVM_VERSION], 4) == jvm->version;
}

static void serve(void *context)
{
    struct hotspot *hotspot = context;
    struct jvm *jvm = &hotspot->jvm;
    while (!hotspot->is_ending) {
        uint64_t request = background_latest_request(hotspot->reader);
        if (jvm->kept_size > MAX_KEPT_SIZE)
            jvm_forget(jvm);
        if (renew(hotspot)) {
            jvm->now = hotspot->renewed_at;
            jvm_read_ahead(jvm, hotspot->frame, hotspot->is_interrupted);
            jvm->now = 0;
        }
        background_answer(hotspot->reader, request);
        await_request(hotspot);
    }
}

static bool attach(const struct image *image, uint32_t pid, void **state)
{
    if (!image->is_generated || pid == 0 || !processor_for_elf(EM_X86_64))
        return true;
    struct hotspot *hotspot = calloc(1, sizeof *hotspot);
    if (!hotspot)
        return false;
    hotspot->pid = pid;
    hotspot->is_reading = true;
    hotspot->memory.fd = -1;
    hotspot->jvm =
        (struct jvm){process_memory_read, process_memory_read_afresh, .context = &hotspot->memory};
    sem_init(&hotspot->wakeup, 0, 0);
    procfs_each_region(pid, take_library, hotspot);
    struct error ignored;
    if (hotspot->is_known && background_start(&hotspot->reader, serve, hotspot, &ignored))
        *state = hotspot;
    else
        detach(hotspot);
    return true;
}

/* Takes the JVM back from the reader, for the event at hand. */
static bool resume(struct hotspot *hotspot, const struct user_view *view)
{
    if (hotspot->is_reading && !background_await_file(hotspot->reader, view->patience, "a JVM"))
        return false;
    uint64_t time = view->event->time - (uint64_t)view->perf_maps->clock_offset;
    hotspot->is_reading = hotspot->jvm.has_missed = false;
    hotspot->jvm.time = hotspot->memory.is_gone ? time - MIN_OF(time, LAST_GRACE) : time;
    return true;
}

/* The reader may outlast the event, so it gets a copy of the stack. */
static bool read_ahead(struct hotspot *hotspot, const struct user_view *view,
                       const struct frame_state *frame, bool is_interrupted)
{
    struct buffer *bytes = &hotspot->stack_bytes;
    if (hotspot->memory.is_gone)
        return false;
    bytes->size = 0;
    buffer_add(bytes, frame->stack->bytes, frame->stack->size);
    hotspot->stack =
        (struct stack_copy){frame->stack->address, (uint8_t *)bytes->data, bytes->size};
    hotspot->frame = *frame;
    hotspot->frame.stack = &hotspot->stack;
    hotspot->frame.other_stack = NULL;
    hotspot->is_interrupted = is_interrupted;
    background_request(hotspot->reader);
    sem_post(&hotspot->wakeup);
    hotspot->is_reading = true;
    return resume(hotspot, view);
}

/* Unwinding */

static enum generated_step try_step(struct jvm *jvm, struct frame_state *frame, bool is_interrupted,
                                    struct java_step *java)
{
    uint64_t address = frame->registers[frame->processor->program_counter];
    const struct java_site *site = jvm_site(jvm, address, !is_interrupted);
    *java = (struct java_step){0};
    if (!site)
        return GENERATED_DECLINED;
    return jvm_step(jvm, site, frame, is_interrupted, java) ? GENERATED_STEPPED : GENERATED_FAILED;
}

static enum generated_step step(void *state, const struct user_view *view,
                                struct frame_state *frame, bool is_interrupted, struct trace *trace)
{
    struct hotspot *hotspot = state;
    struct frame_state caller = *frame;
    struct java_step java = {0};
    enum generated_step result = GENERATED_DECLINED;
    if (resume(hotspot, view)) {
        result = try_step(&hotspot->jvm, &caller, is_interrupted, &java);
        if (hotspot->jvm.has_missed && !hotspot->memory.is_gone) {
            caller = *frame;
            java = (struct java_step){0};
            result = read_ahead(hotspot, view, frame, is_interrupted)
                         ? try_step(&hotspot->jvm, &caller, is_interrupted, &java)
                         : GENERATED_DECLINED;
        }
    }
    if (result == GENERATED_FAILED && hotspot->jvm.has_missed)
        result = GENERATED_DECLINED;
    if (java.method)
        trace_add_interpreted(trace, java.method->name, java.method->path, java.line);
    if (result == GENERATED_DECLINED || (java.is_interpreted && !java.method))
        trace->interpreted_end = STACK_BROKEN;
    if (result == GENERATED_STEPPED)
        *frame = caller;
    return result;
}

/* Naming */

static const struct java_site *find_site(struct hotspot *hotspot, const struct user_view *view,
                                         const struct trace_frame *frame)
{
    if (!resume(hotspot, view))
        return NULL;
    const struct java_site *site =
        jvm_site(&hotspot->jvm, frame->address, frame->is_return_address);
    if (!hotspot->jvm.has_missed)
        return site;
    struct frame_state alone = {processor_for_elf(EM_X86_64), &(struct stack_copy){0}, .known = 0};
    alone.registers[alone.processor->program_counter] = frame->address;
    if (!read_ahead(hotspot, view, &alone, !frame->is_return_address))
        return NULL;
    return jvm_site(&hotspot->jvm, frame->address, frame->is_return_address);
}

static bool add_frames(void *state, const struct user_view *view, struct trace_frame frame,
                       struct trace *trace)
{
    const struct java_site *site = find_site(state, view, &frame);
    if (!site)
        return false;
    frame.kind = FRAME_GENERATED;
    frame.runtime = &hotspot_runtime;
    frame.detail = (uint32_t)site->identity;
    if (site->call_count == 0) {
        trace_add(trace, frame);
        return true;
    }
    const struct java_call *outer = &site->calls[site->call_count - 1];
    for (const struct java_call *call = site->calls; call < outer; call++)
        trace_add_interpreted(trace, site->text + call->name, site->text + call->path, call->line);
    trace_add_with_line(trace, frame, site->text + outer->path, outer->line);
    return true;
}

/* Each blob is a mapping of its own, laid over the one that a perf map would name. */
static struct capture_frame define_frame(void *state, const struct user_view *view,
                                         const struct mapping *mapping,
                                         const struct trace_frame *frame)
{
    struct hotspot *hotspot = state;
    const struct java_site *site = find_site(hotspot, view, frame);
    if (!site || (uint32_t)site->identity != frame->detail)
        return (struct capture_frame){0, frame->address};
    struct capture_file file = {
        .kind = FILE_JIT, .path = "java", .edition = hash_integer(hotspot->pid)};
    if (hotspot->embedded.since == 0)
        hotspot->embedded.since = view->event->time;
    if (!embedded_file_is_current(&hotspot->embedded, view->event))
        embed_file(&hotspot->embedded, &file, view->event);
    struct symbol symbol = {.start = site->start,
                            .size = site->end - site->start,
                            .name = site->text,
                            .name_length = (uint32_t)strlen(site->text)};
    embed_changing_symbol(&hotspot->embedded, &file, &symbol, view->event);
    struct capture_mapping blob = {.space = view->event->thread->space,
                                   .since = mapping->since,
                                   .start = site->start,
                                   .end = site->end,
                                   .offset = site->start};
    embed_mapping(&hotspot->embedded, blob, view->event);
    return (struct capture_frame){hotspot->embedded.id, frame->address};
}

const struct runtime hotspot_runtime = {attach,       detach,       add_frames,
                                        define_frame, .step = step, .reads_process = true};
