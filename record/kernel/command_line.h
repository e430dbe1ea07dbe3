/* A process's arguments as one line, as pr_psargs gives them. */
#ifndef RECORD_KERNEL_COMMAND_LINE_H
#define RECORD_KERNEL_COMMAND_LINE_H

#include <stdint.h>

#include "base/buffer.h"
#include "format/model.h"

/* Appends NUL-separated words with spaces between them. */
void command_line_join(struct buffer *text, const char *words, size_t size);

/*
 * Appends the line from /proc, or the name if there is none, as with a kernel thread. False if
 * the thread is gone, or has another name by now and so may have called exec. `*is_cut` says
 * whether the line went on past CAPTURE_MAX_PSARGS.
 */
bool command_line_look_up(struct buffer *text, uint32_t pid, uint32_t tid, const char *name,
                          bool *is_cut);

/* Whether the process is there, and has not called exec since its fork. */
bool command_line_is_inherited(uint32_t pid);

#endif
