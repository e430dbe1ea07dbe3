/* Threads that stay ready to share out a loop. */
#ifndef BASE_CREW_H
#define BASE_CREW_H

#include <stddef.h>

struct crew;

/* Starts up to `helpers` threads. NULL, or fewer threads, only makes crew_run() slower. */
struct crew *crew_open(size_t helpers);
void crew_close(struct crew *crew);

/* Calls job() for each index below `count`, on this thread too, and returns when all are done. */
void crew_run(struct crew *crew, size_t count, void (*job)(void *context, size_t index),
              void *context);

#endif
