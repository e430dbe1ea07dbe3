/* Kernel stacks and addresses, from raw bytes to frames with names. */
#ifndef RECORD_STACKS_KERNEL_H
#define RECORD_STACKS_KERNEL_H

#include "record/bpf/probe.h"
#include "record/stacks/background.h"
#include "record/stacks/trace.h"

struct kernel_code;

/* Reads nothing yet. NULL when memory runs out. */
struct kernel_code *kernel_code_open(const struct patience *patience);
void kernel_code_close(struct kernel_code *code);

/* Starts to read the kernel's symbols on another thread. */
void kernel_code_preload(struct kernel_code *code);
/* Waits for that, if it has started. */
void kernel_code_await(struct kernel_code *code);

/* Notes that a BPF program was loaded at these addresses. The name "" means that it was unloaded.
 */
void kernel_code_add_program(struct kernel_code *code, uint64_t start, uint64_t end,
                             const char *name);

void kernel_unwind(struct kernel_code *code, const struct taken *taken, uint32_t limit,
                   uint64_t time, struct trace *trace);

/* Embeds what names a frame of the kind FRAME_KERNEL. */
struct capture_frame kernel_frame(struct kernel_code *code, const struct trace_frame *frame,
                                  struct finishing *event);

#endif
