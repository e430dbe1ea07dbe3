#ifndef TOOLS_DTANALYZE_INTERRUPT_H
#define TOOLS_DTANALYZE_INTERRUPT_H

#include <stdatomic.h>
#include <stdbool.h>

const atomic_bool *interrupt_flag(void);

/*
 * From now on SIGINT and SIGTERM set that flag, and once it is set they kill.
 *
 * Ctrl-C reaches the recorder at the other end of a pipe too, and its last events are worth a
 * short wait. `pipe_fd` is that pipe, or -1.
 */
void interrupt_watch(int pipe_fd);

#endif
