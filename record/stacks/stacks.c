#include "record/stacks/stacks.h"

#include "base/units.h"
#include "format/probes.h"
#include "record/stacks/copy.h"
#include "record/stacks/recall.h"
#include "record/stacks/runtimes/perf_map.h"
#include "record/stacks/updates.h"
#include "record/stacks/user.h"

#define SWEEP_PERIOD (500 * NS_PER_MS)

enum {
    READINGS_PER_LIFE = 128
};

/* Which stack a fact takes. It is kept in the fact's `slot`. */
enum side {
    SIDE_KERNEL,
    SIDE_USER,
    SIDE_COUNT,
};

struct stacks {
    struct updates updates;
    struct perf_maps perf_maps;
    struct recall asleep[SIDE_COUNT];
    uint64_t poll_count, swept_at;
    struct trace trace;
    struct capture_frame frames[CAPTURE_MAX_FRAMES];
    struct capture_interpreted_frame interpreted[CAPTURE_MAX_FRAMES];
    struct capture_line lines[CAPTURE_MAX_FRAMES];
    struct map noted_images;
};

static struct user_view view_at(struct finishing *event)
{
    struct stacks *stacks = event->stacks;
    updates_advance(&stacks->updates, event->time);
    return (struct user_view){spaces_find(&stacks->updates.spaces, event->thread->pid),
                              event,
                              stacks->poll_count,
                              &stacks->updates.patience,
                              &stacks->perf_maps,
                              &stacks->noted_images};
}

static void take_trace(const struct fact *fact, const struct taken *taken,
                       const struct user_view *view)
{
    struct stacks *stacks = view->event->stacks;
    trace_clear(&stacks->trace);
    if (fact->slot == SIDE_USER)
        user_unwind(view, taken, fact->field.limit, &stacks->trace);
    else
        kernel_unwind(stacks->updates.kernel, taken, fact->field.limit, view->event->time,
                      &stacks->trace);
}

static struct capture_frame define_frame(const struct user_view *view,
                                         const struct trace_frame *frame)
{
    if (frame->kind == FRAME_KERNEL)
        return kernel_frame(view->event->stacks->updates.kernel, frame, view->event);
    return user_frame(view, frame);
}

/* Those outside the last machine frame of a stack that was cut would seem to follow it directly. */
static void define_interpreted(struct capture_stack *stack, struct finishing *event)
{
    const struct trace *trace = &event->stacks->trace;
    struct capture_interpreted_frame *defined = event->stacks->interpreted;
    stack->interpreted = defined;
    for (uint32_t i = 0; i < trace->interpreted_count; i++) {
        const struct trace_interpreted_frame *frame = &trace->interpreted[i];
        if (stack->end == STACK_TOO_DEEP && frame->before >= stack->depth)
            return;
        struct capture_function function = {trace->text.data + frame->name,
                                            trace->text.data + frame->path};
        defined[stack->interpreted_count++] = (struct capture_interpreted_frame){
            frame->before, capture_define_function(event->writer, &function), frame->line};
    }
    stack->interpreted_end = trace->interpreted_end;
}

static void define_lines(struct capture_stack *stack, struct finishing *event)
{
    const struct trace *trace = &event->stacks->trace;
    struct capture_line *lines = event->stacks->lines;
    stack->lines = lines;
    for (uint32_t i = 0; i < stack->depth; i++) {
        lines[i] = (struct capture_line){.line = trace->frames[i].line};
        if (lines[i].line == 0)
            continue;
        struct capture_function source = {"", trace->text.data + trace->frames[i].path};
        lines[i].function = capture_define_function(event->writer, &source);
        stack->line_count = i + 1;
    }
}

static uint64_t define_trace(const struct fact *fact, const struct user_view *view)
{
    struct stacks *stacks = view->event->stacks;
    const struct trace *trace = &stacks->trace;
    struct capture_stack stack = {stacks->frames, MIN_OF(trace->depth, fact->field.limit),
                                  .end = trace->depth > fact->field.limit ? STACK_TOO_DEEP
                                                                          : trace->end};
    for (uint32_t i = 0; i < stack.depth; i++)
        stacks->frames[i] = define_frame(view, &trace->frames[i]);
    define_interpreted(&stack, view->event);
    define_lines(&stack, view->event);
    return capture_define_stack(view->event->writer, &stack);
}

static uint64_t finish_stack(const struct fact *fact, const struct taken *taken,
                             struct finishing *event)
{
    struct user_view view = view_at(event);
    take_trace(fact, taken, &view);
    return define_trace(fact, &view);
}

static uint64_t finish_and_remember(const struct fact *fact, const struct taken *taken,
                                    struct finishing *event)
{
    uint64_t id = finish_stack(fact, taken, event);
    recall_store(&event->stacks->asleep[fact->slot], event->thread, &event->stacks->trace);
    return id;
}

/* The code that a sleeping thread will return to is still mapped, so its frames can be named now.
 */
static uint64_t finish_recalled(const struct fact *fact, const struct taken *taken,
                                struct finishing *event)
{
    (void)taken;
    if (!recall_take(&event->stacks->asleep[fact->slot], event->thread, &event->stacks->trace))
        return FACT_NOT_TAKEN;
    struct user_view view = view_at(event);
    return define_trace(fact, &view);
}

static struct fact stack_fact(enum side side, const char *name, uint32_t frames)
{
    uint32_t limit = MIN_OF(MAX_OF(frames, 1U), (uint32_t)CAPTURE_MAX_FRAMES);
    return (struct fact){.field = {.name = name, .kind = FIELD_STACK, .limit = limit},
                         .finish = finish_stack,
                         .needs_stacks = true,
                         .slot = side};
}

struct fact stacks_kernel_fact(uint32_t frames)
{
    struct fact fact = stack_fact(SIDE_KERNEL, FIELD_NAME_STACK, frames);
    fact.emit = stacks_emit_kernel_copy;
    fact.room = stacks_kernel_room(fact.field.limit);
    return fact;
}

struct fact stacks_user_fact(uint32_t frames)
{
    struct fact fact = stack_fact(SIDE_USER, FIELD_NAME_USER_STACK, frames);
    fact.emit = stacks_emit_user_copy;
    fact.room = stacks_user_room(fact.field.limit);
    return fact;
}

struct fact stacks_remembering_fact(struct fact stack)
{
    stack.finish = finish_and_remember;
    return stack;
}

static void emit_empty_payload(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_constant(e, R0, 0);
}

struct fact stacks_recalling_fact(struct fact stack)
{
    stack.emit = emit_empty_payload;
    stack.room = sizeof(uint64_t);
    stack.finish = finish_recalled;
    return stack;
}

uint64_t stacks_finish_kernel_address(const struct fact *fact, const struct taken *taken,
                                      struct finishing *event)
{
    (void)fact;
    updates_advance(&event->stacks->updates, event->time);
    struct trace_frame frame = {.kind = FRAME_KERNEL, .address = taken->value};
    if (taken->value != 0)
        kernel_frame(event->stacks->updates.kernel, &frame, event);
    return taken->value;
}

uint64_t stacks_finish_user_address(const struct fact *fact, const struct taken *taken,
                                    struct finishing *event)
{
    (void)fact;
    struct user_view view = view_at(event);
    struct trace *trace = &event->stacks->trace;
    trace_clear(trace);
    if (taken->value != 0)
        user_add_frames(&view, (struct trace_frame){.address = taken->value}, trace);
    for (uint32_t i = 0; i < trace->depth; i++)
        user_frame(&view, &trace->frames[i]);
    return taken->value;
}

struct stacks *stacks_open(struct machine *machine, const struct patience *patience,
                           struct error *error)
{
    struct stacks *stacks = calloc(1, sizeof *stacks);
    if (!stacks) {
        error_begin_no_memory(error);
        return NULL;
    }
    stacks->perf_maps.clock_offset = machine->identity.clock_offset;
    if (updates_open(&stacks->updates, machine, patience, error))
        return stacks;
    stacks_close(stacks);
    return NULL;
}

bool stacks_close(struct stacks *stacks)
{
    if (!stacks)
        return true;
    if (!updates_close(&stacks->updates))
        return false;
    for (size_t side = 0; side < SIDE_COUNT; side++)
        recall_free(&stacks->asleep[side]);
    perf_maps_free(&stacks->perf_maps);
    buffer_free(&stacks->trace.text);
    map_free(&stacks->noted_images);
    free(stacks);
    return true;
}

void stacks_expect(struct stacks *stacks, const struct fact *fact)
{
    if (fact->emit == stacks_emit_kernel_copy || fact->finish == stacks_finish_kernel_address)
        kernel_code_preload(stacks->updates.kernel);
}

void stacks_await(struct stacks *stacks)
{
    kernel_code_await(stacks->updates.kernel);
}

bool stacks_poll(struct stacks *stacks, struct error *error)
{
    stacks->poll_count++;
    return updates_poll(&stacks->updates, error);
}

/* What comes after the last reading is lost, and this keeps that to a small share of any life. */
uint64_t stacks_deadline(const struct stacks *stacks, uint64_t last_read)
{
    uint64_t since = watcher_perishable_since(stacks->updates.watcher);
    if (since == 0)
        return UINT64_MAX;
    return last_read + (last_read - MIN_OF(since, last_read)) / READINGS_PER_LIFE;
}

int stacks_fd(const struct stacks *stacks)
{
    return watcher_perishable_fd(stacks->updates.watcher);
}

void stacks_flush(struct stacks *stacks, struct capture_writer *writer, bool is_ending)
{
    perf_maps_revisit(&stacks->perf_maps, writer, &stacks->updates.patience, is_ending);
}

void stacks_retire(struct stacks *stacks, uint64_t time, struct capture_writer *writer)
{
    updates_advance(&stacks->updates, time);
    if (time < stacks->swept_at + SWEEP_PERIOD)
        return;
    stacks->swept_at = time;
    uint64_t now = identity_now(&stacks->updates.machine->identity);
    stacks_flush(stacks, writer, false);
    updates_sweep(&stacks->updates, time, now);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        recall_sweep(&stacks->asleep[side], time, now);
}
