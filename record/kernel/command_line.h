/* A process's arguments as one line, as pr_psargs gives them. */
#ifndef RECORD_KERNEL_COMMAND_LINE_H
#define RECORD_KERNEL_COMMAND_LINE_H

#include <stdint.h>

#include "base/buffer.h"

enum {
    COMMAND_LINE_LIMIT = 1024
};

/* Appends NUL-separated words with spaces between them. */
void command_line_join(struct buffer *text, const char *words, size_t size);

/*
 * Appends the line from /proc, or the name if there is none, as with a kernel thread. False if
 * the thread is gone, or has another name by now and so may have called exec.
 */
bool command_line_look_up(struct buffer *text, uint32_t pid, uint32_t tid, const char *name);

#endif
