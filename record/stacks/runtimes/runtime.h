/*
 * A runtime finds and names the frames that ELF symbols cannot: those of a JIT compiler or of an
 * interpreter. Each is one file or folder here, and one row in table.c.
 *
 * When an image is first mapped, every runtime may attach to it. The unwinder finds a stack's
 * machine frames, and each is offered to the runtimes that are attached to the image that it lies
 * in. The first to accept it adds the frames that it stands for, and is later asked to define them.
 * A machine frame that no runtime accepts is native.
 *
 * Calls that have no machine frame of their own are interpreted frames, which only jstack() shows.
 * A runtime that can tell them from a machine frame adds them along with that. One that keeps them
 * on the heap is an interpreter, and has them walked in the kernel: see interpreter.h.
 */
#ifndef RECORD_STACKS_RUNTIMES_RUNTIME_H
#define RECORD_STACKS_RUNTIMES_RUNTIME_H

#include "record/stacks/user.h"
#include "symbolize/unwind/unwind.h"

struct runtime {
    /*
     * Leaves `*state` NULL if the image is of no interest. `pid` is the first process to map it, or
     * 0 if descriptors are too scarce to open anything. False when memory runs out. These two run
     * in the background, and may block. The rest run on the thread that drains the rings, which
     * must not: they read files and other processes only through record/stacks/background.h.
     */
    bool (*attach)(const struct image *image, uint32_t pid, void **state);
    void (*detach)(void *state);

    /*
     * Optional. Adds a machine frame with trace_add(), after the calls that it stands for with
     * trace_add_interpreted(). To decline, it adds nothing and returns false. `frame` comes tagged
     * as native. The frames of a stack come innermost first.
     */
    bool (*add_frames)(void *state, const struct user_view *view, struct trace_frame frame,
                       struct trace *trace);

    /* Embeds what names one of its own frames. `mapping` holds the frame's address. */
    struct capture_frame (*define_frame)(void *state, const struct user_view *view,
                                         const struct mapping *mapping,
                                         const struct trace_frame *frame);

    bool is_interpreter; /* its state starts with a struct interpreter */

    /*
     * Optional. Leaves a frame that has no unwind rule, as struct code_map describes. It may add
     * the calls that only the frame's memory tells of; add_frames() is offered the frame
     * afterwards.
     */
    enum generated_step (*step)(void *state, const struct user_view *view,
                                struct frame_state *frame, bool is_interrupted,
                                struct trace *trace);

    bool reads_process; /* its frames can be named only while their process lives */
};

/* Offers a new image to every runtime, as attach() describes. False when memory runs out. */
bool runtimes_attach(struct image *image, uint32_t pid);
void runtimes_detach(struct image *image);

#endif
