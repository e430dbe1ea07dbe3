/* How library code tells the user something that is not an error. tools/ prints it on stderr. */
#ifndef BASE_NOTES_H
#define BASE_NOTES_H

#include <stdint.h>

#include "base/macros.h"

struct notes {
    void (*write)(void *context, const char *text); /* NULL discards; no final newline */
    void *context;
};

void note(const struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);

/* How far a long job has come. A `total` of 0 is unknown. */
struct progress {
    void (*show)(void *context, uint64_t done, uint64_t total); /* NULL discards */
    void *context;
};

void progress_show(const struct progress *progress, uint64_t done, uint64_t total);

#endif
