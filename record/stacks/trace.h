/*
 * A stack under construction. It is built in two passes. The first finds the frames, and tags each
 * with its kind. The second, which for a sleeping thread may come much later, defines them in the
 * capture. A frame therefore points to nothing that could be freed in between.
 */
#ifndef RECORD_STACKS_TRACE_H
#define RECORD_STACKS_TRACE_H

#include "format/model.h"

enum frame_kind {
    FRAME_NATIVE,      /* machine code from a file, or from memory that nothing is known of */
    FRAME_KERNEL,      /* the kernel, a module or a BPF program */
    FRAME_GENERATED,   /* machine code that a JIT compiler wrote */
    FRAME_INTERPRETED, /* a function that an interpreter runs, with no machine frame of its own */
};

struct trace_frame {
    uint64_t address;              /* for an interpreted frame, that of its interpreter's frame */
    const struct runtime *runtime; /* which found a generated or interpreted frame; else NULL */
    uint32_t detail;               /* whatever else that runtime needs to name the frame */
    enum frame_kind kind : 8;
    bool is_return_address;
};

struct trace {
    uint32_t depth;
    enum capture_stack_end end;
    struct trace_frame frames[CAPTURE_MAX_FRAMES]; /* innermost first */
};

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

#endif
