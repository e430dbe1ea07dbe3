/* Threads that stay ready to share out a loop. */
#ifndef BASE_THREAD_POOL_H
#define BASE_THREAD_POOL_H

#include <stddef.h>

struct thread_pool;

/* Starts up to `helpers` threads. NULL, or fewer threads, only makes thread_pool_run() slower. */
struct thread_pool *thread_pool_open(size_t helpers);
void thread_pool_close(struct thread_pool *pool);

/* Calls job() for each index below `count`, on this thread too, and returns when all are done. */
void thread_pool_run(struct thread_pool *pool, size_t count,
                     void (*job)(void *context, size_t index), void *context);

#endif
