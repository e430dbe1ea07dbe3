#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* Starts a thread with all signals blocked, so that they go to the thread that expects them. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *error);

/*
 * The same, on another core than the caller's, from which it is then free to move. Linux often puts
 * a new thread beside its parent, and takes milliseconds to part them.
 */
bool thread_start_apart(pthread_t *thread, void *(*run)(void *), void *context,
                        struct error *error);

#endif
