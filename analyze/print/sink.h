/* Where results go. */
#ifndef ANALYZE_PRINT_SINK_H
#define ANALYZE_PRINT_SINK_H

#include <stddef.h>

#include "base/error.h"

struct print_sink {
    bool (*write)(void *context, const void *bytes, size_t size, struct error *error);
    void *context;
    bool is_terminal; /* so control bytes in traced text are escaped */
};

/* A sink that writes to `*fd`. */
struct print_sink print_sink_for_fd(int *fd);

#endif
