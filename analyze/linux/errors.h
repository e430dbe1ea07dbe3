/* Linux's errors, whose numbers and texts are not those of every system that reads a capture. */
#ifndef ANALYZE_LINUX_ERRORS_H
#define ANALYZE_LINUX_ERRORS_H

#include <stdint.h>

/* From here up, the kernel restarts the call or gives EINTR, so no program sees these. */
enum {
    LINUX_FIRST_RESTART = 512
};

struct linux_error {
    const char *name, *text;
};

/* NULL if there is no such error. */
const struct linux_error *linux_error(uint64_t number);

#endif
