/*
 * A stack under construction. It is built in two passes. The first finds the frames, and tags each
 * with its kind. The second, which for a sleeping thread may come much later, defines them in the
 * capture. A frame therefore points to nothing that could be freed in between.
 */
#ifndef RECORD_STACKS_TRACE_H
#define RECORD_STACKS_TRACE_H

#include "base/buffer.h"
#include "format/model.h"

enum frame_kind {
    FRAME_NATIVE,    /* machine code from a file, or from memory that nothing is known of */
    FRAME_KERNEL,    /* the kernel, a module or a BPF program */
    FRAME_GENERATED, /* machine code that a JIT compiler wrote */
};

struct trace_frame {
    uint64_t address;
    uint64_t stack_pointer; /* of a user frame: its memory reaches from here to the next frame's */
    const struct runtime *runtime; /* which found a generated frame; else NULL */
    uint32_t detail;               /* whatever else that runtime needs to name the frame */
    uint32_t line, path; /* in its source, or 0; the path is an offset in the trace's text */
    enum frame_kind kind : 8;
    bool is_return_address;
    bool is_in_interpreter; /* its image has one */
};

/* As struct capture_interpreted_frame, with the offsets of two strings in the trace's text. */
struct trace_interpreted_frame {
    uint32_t before, line;
    uint32_t name, path;
};

/* A zeroed trace is empty. Free its `text`. */
struct trace {
    uint32_t depth;
    enum capture_stack_end end;
    struct trace_frame frames[CAPTURE_MAX_FRAMES]; /* innermost first */
    uint32_t interpreted_count;
    enum capture_stack_end interpreted_end;
    struct trace_interpreted_frame interpreted[CAPTURE_MAX_FRAMES];
    struct buffer text;
};

static inline void trace_clear(struct trace *trace)
{
    trace->depth = trace->interpreted_count = 0;
    trace->end = trace->interpreted_end = STACK_WHOLE;
    trace->text.size = 0;
    trace->text.failed = false;
}

/* A return address may lie just past its function's end, so the call before it is looked up. */
static inline uint64_t trace_frame_instruction(const struct trace_frame *frame)
{
    return frame->address - frame->is_return_address;
}

/* Adds the next frame outwards. A trace that is full is marked as too deep instead. */
static inline void trace_add(struct trace *trace, struct trace_frame frame)
{
    if (trace->depth < CAPTURE_MAX_FRAMES)
        trace->frames[trace->depth++] = frame;
    else
        trace->end = STACK_TOO_DEEP;
}

/* The same for a frame whose place in its source is known. */
static inline void trace_add_with_line(struct trace *trace, struct trace_frame frame,
                                       const char *path, uint32_t line)
{
    frame.path = (uint32_t)trace->text.size;
    buffer_add(&trace->text, path, strlen(path) + 1);
    frame.line = trace->text.failed ? 0 : line;
    trace_add(trace, frame);
}

/* Adds the next interpreted frame outwards, just inside the machine frame that is added next. */
static inline void trace_add_interpreted(struct trace *trace, const char *name, const char *path,
                                         uint32_t line)
{
    struct trace_interpreted_frame frame = {trace->depth, line, .name = (uint32_t)trace->text.size};
    buffer_add(&trace->text, name, strlen(name) + 1);
    frame.path = (uint32_t)trace->text.size;
    buffer_add(&trace->text, path, strlen(path) + 1);
    if (trace->text.failed)
        trace->interpreted_end = STACK_BROKEN;
    else if (trace->interpreted_count < CAPTURE_MAX_FRAMES)
        trace->interpreted[trace->interpreted_count++] = frame;
    else
        trace->interpreted_end = STACK_TOO_DEEP;
}

#endif
