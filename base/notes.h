/* How library code tells the user something that is not an error. tools/ prints it on stderr. */
#ifndef BASE_NOTES_H
#define BASE_NOTES_H

#include "base/macros.h"

struct notes {
    void (*write)(void *context, const char *text); /* NULL discards; no final newline */
    void *context;
};

void note(const struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
